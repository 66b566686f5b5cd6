import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { MICROBIT_FIRMWARE, MICROPYTHON, SYSTEM_PYTHON } from "../rigs/table.mjs";
import { startServer } from "../support/client.ts";
import { requireRig, tempDir } from "../support/rigs.ts";
import { startShellBoard } from "../support/shell-board.ts";
import { sample } from "../unit/transfer/wire.ts";

/** With `-serial stdio`, QEMU leaves its terminal's signal keys on, so a Ctrl-C among the bytes could end it. */
const MICROBIT =
  `qemu-system-arm -M microbit -nic none -display none -monitor none -serial stdio -device loader,file=${MICROBIT_FIRMWARE}`.split(
    " ",
  );
/** The Unix port exits at Ctrl-D, so a loop plays the soft reset. */
const UNIX_PORT = [
  "sh",
  "-c",
  `trap : INT; while :; do [ -f main.py ] && ${MICROPYTHON} main.py; ${MICROPYTHON}; done`,
];
const CLASS = `class Counter:
    def __init__(self):
        self.n = 0

    def add(self, step):
        self.n += step
        return self

${"# a long comment with a ' and a \\ in it\n".repeat(20)}print("é" * 2, """a
  b""")
Counter().add(40).add(2).n
`;

function write(folder, files) {
  for (const [name, data] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), data);
  }
}

async function spawned(command) {
  const [server, folder] = [await startServer(), tempDir()];
  await server.call("spawn", { command: command.join(" "), cwd: folder, env: { HOME: folder } });
  await server.call("read", { until: ">>> ", timeout_ms: 30_000 });
  return { ...server, folder };
}

async function opened(command, guard = undefined) {
  const board = await startShellBoard(command, { env: { HOME: tempDir() } });
  onTestFinished(board.stop);
  const project = tempDir();
  if (guard) write(project, { "benchwire.toml": `[[guard]]\nport = "${board.port}"\napproval = "token"\n${guard}` });
  const server = await startServer({ project });
  await server.call("open", { port: board.port });
  await server.call("read", { until: ">>> ", timeout_ms: 30_000 });
  return { ...server, folder: board.folder };
}

async function checkBlocks({ call }) {
  const ran = await call("exec", { command: CLASS });
  expect(ran).toMatchObject({ stop: "prompt", text: expect.stringMatching(/^.*\néé a\n {2}b\n42\n>>> $/) });
  expect([ran.exception, ran.skipped_text, ran.events]).toEqual([undefined, undefined, undefined]);

  const died = await call("exec", { command: "x = 1\nx // 0\nx = 2" });
  expect(died.exception).toMatch(/^Traceback.*\n {2}File "<\w+>", line 2, in <module>\nZeroDivisionError: .*$/);
  expect([died.stop, died.crash]).toEqual(["prompt", undefined]);
  expect((await call("exec", { command: "x, '_bw' in globals()" })).text).toContain("(1, False)");
  expect((await call("exec", { command: "x = 3\nif if" })).exception).toMatch(/line 2.*SyntaxError/s);
  expect((await call("exec", { command: "nothing" })).exception).toMatch(/NameError/);

  expect((await call("exec", { command: "name = input('Name? ')\nprint(name * 2)" })).stop).toBe("input");
  expect((await call("exec", { command: "ab" })).text).toContain("abab\n");
}

async function checkTransfers({ call, refused, project }, check, size) {
  write(project, { source: sample(size) });
  const remote_path = "it's é.bin";
  for (const round of [1, 2]) {
    const sent = await call("transfer", { direction: "send", path: "source", remote_path, wait_ms: 100_000 });
    expect(sent, `round ${round}`).toMatchObject({ method: "micropython", bytes: size, verified: true, check });
  }
  await call("transfer", { direction: "receive", path: "copy", remote_path, wait_ms: 100_000 });
  expect(readFileSync(join(project, "copy")).equals(sample(size))).toBe(true);
  expect((await refused("transfer", { direction: "receive", path: "absent" })).message).toContain("OSError");
  expect((await call("exec", { command: "import os; os.listdir()" })).text).toMatch(/\n\["it's [^,]*\]\n>>> $/);
  expect((await call("log", { lines: 1000 })).text).not.toMatch(/[\w+/]{60}/);
}

test.skipIf(!requireRig("python3"))("CPython gets whole blocks", async () => {
  const server = await spawned([SYSTEM_PYTHON, "-q"]);
  await checkBlocks(server);
  const caught = "import traceback\ntry:\n    1 / 0\nexcept Exception:\n    traceback.print_exc()";
  expect((await server.call("exec", { command: caught })).exception).toBeUndefined();
});

describe.skipIf(!requireRig("micropython"))("MicroPython with raw-paste", () => {
  test("runs blocks and copies files", async () => {
    const server = await spawned([MICROPYTHON]);
    await checkBlocks(server);
    const endless = await server.call("exec", { command: "while True:\n    pass", timeout_ms: 300, interrupt: true });
    expect(endless).toMatchObject({ prompt_recovered: true, exception: expect.stringContaining("KeyboardInterrupt") });
    await checkTransfers(server, "sha256", 20_001);
  });

  test("a block with a secret runs, and the secret is in no reply and no file", async () => {
    const { call, home, project } = await spawned([MICROPYTHON]);
    const command =
      "def size(key):\n    n = len(key)\n\n    return n\nWIFI_PASSWORD='hunter2-hunter2'\nsize(WIFI_PASSWORD) * 3";
    const reply = await call("exec", { command });
    expect([reply.exception, reply.text]).toEqual([undefined, expect.stringMatching(/\n45\n>>> $/)]);
    const files = [home, project]
      .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
      .filter((entry) => entry.isFile());
    const stored = files.map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1")).join("");
    expect(stored).toContain("WIFI_PASSWORD");
    expect(stored + JSON.stringify(reply)).not.toContain("hunter2");
  });

  test("flash interrupts the program, copies what changed and only the project, and deletes nothing", async () => {
    const { call, project, folder } = await opened(UNIX_PORT);
    const main = "import time\nfrom pkg.words import word\nprint(word)\nwhile True:\n    time.sleep(0.1)\n";
    write(folder, { "data.txt": "the board's own" });
    write(project, { "main.py": main, "pkg/words.py": "word = 'one'", ".git/HEAD": "", "run.log": "" });
    write(project, { "tools/pyvenv.cfg": "", "tools/lib/x.py": "", "__pycache__/main.pyc": "", ".env": "" });
    const first = await call("flash", { until: "one", settle_ms: 0 });
    expect(first).toMatchObject({
      ok: true,
      toolchain: "micropython",
      notes: ["Copied 2 of 2 files: pkg/words.py, main.py"],
    });
    write(project, { "pkg/words.py": "word = 'two'" });
    const second = await call("flash", { until: "two", settle_ms: 0 });
    expect(second).toMatchObject({ ok: true, notes: ["Copied 1 of 2 files: pkg/words.py"] });
    expect(readdirSync(folder, { recursive: true }).sort()).toEqual(["data.txt", "main.py", "pkg", "pkg/words.py"]);
  });

  test("a guard previews a block and a flash, and binds the token to the files", async () => {
    const { call, raw, refused, project, folder } = await opened(UNIX_PORT, 'deny = ["^erase"]');
    const block = { command: "for n in (1, 2):\n    print(n * 7)" };
    const preview = await call("exec", block);
    expect(JSON.stringify(preview)).toMatch(/transfer.*for n in/);
    expect((await call("exec", { ...block, token: preview.token })).text).toContain("7\n14\n");

    write(project, { "main.py": "print('one')" });
    const stale = await call("flash", {});
    write(project, { "main.py": "print('two')" });
    await raw("flash", { token: stale.token });
    expect(readdirSync(folder)).toEqual([]);
    const flash = { until: "two", settle_ms: 0 };
    expect((await call("flash", { ...flash, token: (await call("flash", flash)).token })).ok).toBe(true);
    write(project, { "main.py": "erase()" });
    expect((await refused("flash", {})).code).toBe("denied");
  });
});

describe.skipIf(!requireRig("microbit"))("MicroPython 1.9 on a micro:bit", () => {
  test("runs blocks and copies files, and Ctrl-C does not end a spawned QEMU", async () => {
    const server = await spawned(MICROBIT);
    await checkBlocks(server);
    await checkTransfers(server, "adler32", 1501);
    write(server.project, { large: "x".repeat(16_000) });
    const full = await server.raw("transfer", {
      direction: "send",
      path: "large",
      remote_path: "it's é.bin",
      wait_ms: 100_000,
    });
    expect(full.structuredContent.error.message).toMatch(/no space left|ENOSPC/);
    expect((await server.call("exec", { command: "[os.size(name) for name in os.listdir()]" })).text).toContain(
      "[1501]",
    );
  });

  test("a main.py that dies is a crash, and the next flash mends it", async () => {
    const { call, project } = await opened(
      MICROBIT.join(" ").replace("-serial stdio", "-chardev stdio,id=u,signal=off -serial chardev:u").split(" "),
    );
    write(project, { "main.py": "import part\npart.run()\n", "part.py": "def run():\n    1 // 0\n" });
    const died = await call("flash", { wait_ms: 100_000 });
    expect(died).toMatchObject({ ok: false, stage: "boot", crash: { kind: "exception" } });
    expect(JSON.stringify(died.crash)).toMatch(/part\.py\D+2/);
    write(project, { "part.py": "def run():\n    print('mended')\n" });
    expect(await call("flash", { until: "mended", settle_ms: 0, wait_ms: 100_000 })).toMatchObject({ ok: true });
  });
});
