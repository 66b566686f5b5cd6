import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Secrets } from "../../../src/text/secrets.ts";

function masking(...passwords) {
  let passedOn = "";
  const secrets = new Secrets((bytes) => {
    passedOn += bytes;
  });
  for (const password of passwords) secrets.add(Buffer.from(password));
  return { secrets, passedOn: () => passedOn };
}

test("every occurrence is masked and nothing else, wherever the output is cut", () => {
  const text = (minLength) => fc.string({ unit: fc.constantFrom("a", "b"), minLength, maxLength: 7 });
  fc.assert(
    fc.property(fc.array(text(4), { minLength: 1, maxLength: 3 }), fc.array(text(1)), (passwords, chunks) => {
      const { secrets, passedOn } = masking(...passwords);
      for (const chunk of [...chunks, "\n"]) secrets.receive(Buffer.from(chunk));
      const output = `${chunks.join("")}\n`;
      const expected = [...output];
      for (const password of passwords)
        for (let at = 0; at < output.length; at++)
          if (output.startsWith(password, at)) expected.fill("*", at, at + password.length);
      expect(passedOn()).toBe(expected.join(""));
    }),
  );
});

test("a short secret's two seconds begin when it is sent, however long it had to wait", () => {
  const now = vi.spyOn(performance, "now").mockReturnValue(0);
  onTestFinished(() => now.mockRestore());
  const { secrets, passedOn } = masking("123");
  now.mockReturnValue(60_000);
  secrets.receive(Buffer.from("t=123\n"));
  expect(String(secrets.send(Buffer.from("123\r")))).toBe("***\r");
  secrets.receive(Buffer.from("123\n"));
  now.mockReturnValue(62_001);
  secrets.receive(Buffer.from("t=123\n"));
  expect(passedOn()).toBe("t=123\n***\nt=123\n");
});

test("an echo that stalls is masked on both sides of the stall", () => {
  const { secrets, passedOn } = masking("hunter22");
  secrets.receive(Buffer.from("> hunt"));
  secrets.flush();
  expect(passedOn()).toBe("> ****");
  secrets.receive(Buffer.from("er22\n"));
  expect(passedOn()).toBe("> ********\n");
});

test.each([" \r", "\r\n", "\r\r\n", " \b"])("the echo of a command is masked across the wrap %j", (wrap) => {
  const command = "sshpass -p QZX7-JKV9 ssh box";
  for (let at = 1; at < command.length; at++) {
    const { secrets, passedOn } = masking();
    secrets.addCredentialsOf(command);
    secrets.send(Buffer.from(command));
    for (const byte of `${command.slice(0, at)}${wrap}${command.slice(at)}\n`) secrets.receive(Buffer.from(byte));
    expect(passedOn()).toMatch(/^[^A-Z\d]*\*[^A-Z\d]*\n$/);
  }
});

test("a credential that is a common word is masked only after its option", () => {
  const { secrets, passedOn } = masking();
  secrets.addCredentialsOf("sshpass -p root ssh root@box");
  for (const byte of "sshpass -p root ssh root@box\nroot@box:~# ") secrets.receive(Buffer.from(byte));
  expect(passedOn()).toBe("sshpass -p **** ssh root@box\nroot@box:~# ");
});

test("a plain word or number after an everyday name stays readable elsewhere", () => {
  const { secrets, passedOn } = masking();
  secrets.addCredentialsOf("run token=next PASS=1500 WIFI_PASS=sunshine TOKEN=k9Qz");
  secrets.receive(Buffer.from("token=next PASS=1500\nnext: 1500 rpm, sunshine, k9Qz\n"));
  expect(passedOn()).toBe("token=**** PASS=****\nnext: 1500 rpm, ********, ****\n");
});

test("a secret is masked through the colours inside it, which stay, wherever the output is cut", () => {
  const colour = fc.constantFrom("", "", "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K", "\x1b[38:2::255:0:0m");
  const colours = fc.array(colour, { minLength: 8, maxLength: 8 });
  fc.assert(
    fc.property(colours, fc.integer({ min: 1, max: 60 }), (codes, chunkBytes) => {
      const line = (word) => `psk=${[...word].map((letter, at) => letter + codes[at]).join("")} h\x1b[0mut\n`;
      const { secrets, passedOn } = masking("hunter31");
      const output = Buffer.from(line("hunter31"));
      for (let at = 0; at < output.length; at += chunkBytes) secrets.receive(output.subarray(at, at + chunkBytes));
      expect(passedOn()).toBe(line("********"));
    }),
  );
});

test.each([
  ["hunter22", ["\x1b[32msh\x1b[0m"]],
  ["hunter22", ["sh\x1b[38:2::255:0:0m"]],
  ["hunter22", ["sh\x1b[01;"]],
  ["mysecret1", ["Continue? \x1b[1my\x1b[0m"]],
  ["Kiwi2024", ["\x1b[01;31m\x1b[Ki\x1b[m\x1b[K"]],
  ["hunter22", ["hu\x1b[3", "1m"], "**\x1b[31m"],
  ["Л2024god!", ["Л2024g"], "*******"],
  ["a\x1bbcdefgh", ["a\x1bbcdefg"], "********"],
])("at a pause, only the start of the secret %j is masked in %j", (secret, chunks, shown = chunks.join("")) => {
  const { secrets, passedOn } = masking(secret);
  for (const chunk of chunks) {
    secrets.receive(Buffer.from(chunk));
    secrets.flush();
  }
  expect(passedOn()).toBe(shown);
});
