import { execFileSync } from "node:child_process";
import { homedir } from "node:os";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { BenchError } from "../../../src/base/errors.ts";
import { batchInvocation, inShell, splitCommand } from "../../../src/base/shell-words.ts";

const split = (text) => splitCommand(text, "linux");

describe("splitCommand", () => {
  it
    .skipIf(process.platform === "win32")
    .each([
      `a 'b c' "d e" f\\ g`,
      `a '' "" x""y`,
      String.raw`a "\" \\ \$ \n" '\n' \n`,
      `a '|' ">" \\; "it's"`,
      "a b\\\nc \\\n d",
      `a ~ ~/x "~/x" x~/y ""~/z`,
    ])("agrees with sh on %j", (text) => {
    const words = execFileSync("sh", ["-c", `printf '%s\\0' ${text}`], { encoding: "utf8" }).split("\0");
    expect(split(text)).toEqual(words.slice(0, -1));
  });

  it("expands nothing else, and ignores blank lines around the command", () => {
    expect(split("\ufeff\r\n ls $HOME *.c \\\r\n -l\r\n\r\n")).toEqual(["ls", "$HOME", "*.c", "-l"]);
  });

  it("keeps backslashes on Windows", () => {
    const words = splitCommand(String.raw`"C:\Program Files\a.exe" \\host\b "c\" ~\d`, "win32");
    expect(words).toEqual(["C:\\Program Files\\a.exe", "\\\\host\\b", "c\\", `${homedir()}\\d`]);
  });

  it.each(["a | b", "a>b", "a && b", "a; b", "a <b", "a &", "a $(b)", "a `b`", "a\nb"])(
    "offers a shell for %j",
    (text) => {
      expect(() => split(text)).toThrow(expect.objectContaining({ hint: expect.stringContaining(`sh -c '${text}'`) }));
    },
  );

  it.each(["", "  ", "''", "a 'b", 'a "b\\"'])("refuses %j", (text) => {
    expect(() => split(text)).toThrow(BenchError);
  });

  it("gives back any quoted words", () => {
    fc.assert(
      fc.property(fc.array(fc.string({ unit: "binary-ascii" })), (words) => {
        const text = words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
        expect(split(`run ${text}`)).toEqual(["run", ...words]);
      }),
    );
  });
});

it.each(["linux", "win32"])("a script that is offered to the shell of %s reaches it whole", (platform) => {
  fc.assert(
    fc.property(fc.string({ unit: "binary-ascii" }), (script) => {
      const shell = platform === "win32" ? ["cmd", "/c"] : ["sh", "-c"];
      expect(splitCommand(inShell(script, platform), platform)).toEqual([...shell, script]);
    }),
  );
});

describe("batchInvocation", () => {
  it("gives cmd /c its script as written", () => {
    const { commandLine } = batchInvocation("C:\\Windows\\CMD.EXE", ["/c", 'find "a b" x | more'], "win32");
    expect(commandLine).toBe('/s /c "find "a b" x | more"');
  });

  it("quotes what cmd would act on", () => {
    const { commandLine } = batchInvocation("C:\\a b\\x.CMD", ["-v", "", "a&b", 'c"d', "%E%", "f g\\"], "win32");
    expect(commandLine).toBe(
      String.raw`/d /e:on /v:off /s /c ""C:\a b\x.CMD" -v "" "a&b" "c""d" "%%cd:~,%E%%cd:~,%" "f g\\""`,
    );
  });

  it("refuses a line break, and leaves other programs alone", () => {
    expect(() => batchInvocation("x.bat", ["a\nb"], "win32")).toThrow(/line break/);
    expect(batchInvocation("x.exe", [], "win32")).toBeUndefined();
    expect(batchInvocation("x.bat", [], "linux")).toBeUndefined();
  });
});
