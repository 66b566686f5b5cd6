// Every real program that the tests run against: how to tell that it is here, and which packages bring it.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { WINDOWS_ENV, WINDOWS_SETUP } from "./windows-node.mjs";

/** Debian's Python modules are visible to this interpreter only, whatever `python3` is on PATH. */
export const SYSTEM_PYTHON = "/usr/bin/python3";
/** The conda or venv environment with the Python tools that Debian lacks. */
export const TOOLS_ENV = fileURLToPath(new URL("../../.rigs/tools", import.meta.url));
/** Where npm packages that only the tests run are installed, apart from the project's own. */
export const NPM_ENV = fileURLToPath(new URL("../../.rigs/npm", import.meta.url));
/** The conda environment with a newer Node, for those packages. */
export const NODE_ENV = fileURLToPath(new URL("../../.rigs/node", import.meta.url));
const [major, minor] = process.versions.node.split(".").map(Number);
export const NEWER_NODE = major > 22 || (major === 22 && minor >= 19) ? process.execPath : join(NODE_ENV, "bin/node");
/** The conda environment with MicroPython's Unix port, which Debian lacks. */
export const MICROPYTHON_ENV = fileURLToPath(new URL("../../.rigs/micropython", import.meta.url));
export const MICROPYTHON = join(MICROPYTHON_ENV, "bin/micropython");
export const MICROBIT_FIRMWARE = "/usr/share/firmware-microbit-micropython/firmware.hex";
/** The kernel and initial disk of the guest that has the USB drivers. */
export const USB_GUEST = fileURLToPath(new URL("../../.rigs/usb-guest", import.meta.url));
export const OPTIBOOT = "/usr/share/arduino/hardware/arduino/avr/bootloaders/optiboot/optiboot_atmega328.hex";
export const U_BOOT = "/usr/lib/u-boot/qemu_arm64/u-boot.bin";
export const OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"];
export const OWN_NETWORK = ["unshare", "--map-root-user", "--net"];
export const CODEX = join(NPM_ENV, "node_modules/@openai/codex/bin/codex.js");
export const CLAUDE_CODE = join(NPM_ENV, `node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`);

/**
 * `programs` are looked up on PATH, `files` by path and `modules` in the system's Python. `apt` names Debian
 * packages, `tools` names packages for TOOLS_ENV with their versions, `npm` for NPM_ENV, `node` and `micropython` give
 * the version for their environments, and `needs` names other rigs.
 * `permits` is a command that the system must let succeed. `setup` is a command that builds
 * the rig once its packages are there. Only the long tier installs a rig that is marked `long`.
 */
export const RIGS = {
  cc: { programs: ["cc"], files: ["/usr/include/stdio.h"], apt: ["gcc", "libc6-dev"] },
  python3: { programs: ["python3"], files: [SYSTEM_PYTHON], apt: ["python3"] },
  pty: { linuxOnly: true, needs: ["cc", "python3"] },
  "avr-gcc": { programs: ["avr-gcc", "avr-objcopy", "make"], apt: ["gcc-avr", "avr-libc", "make"] },
  uno: {
    needs: ["pty", "avr-gcc"],
    programs: ["arduino-builder", "avrdude"],
    files: [OPTIBOOT],
    apt: ["arduino-builder", "arduino-core-avr", "avrdude"],
  },
  "u-boot": {
    needs: ["pty"],
    programs: ["qemu-system-aarch64"],
    files: [U_BOOT],
    apt: ["qemu-system-arm", "u-boot-qemu"],
  },
  probe: {
    needs: ["pty"],
    programs: ["openocd", "qemu-system-arm", "arm-none-eabi-gcc", "gdb-multiarch"],
    apt: ["openocd", "qemu-system-arm", "gcc-arm-none-eabi", "gdb-multiarch"],
  },
  qemu: {
    programs: [
      "qemu-system-arm",
      "qemu-system-riscv32",
      "qemu-system-riscv64",
      "arm-none-eabi-gcc",
      "riscv64-unknown-elf-gcc",
      "make",
      "ps",
    ],
    apt: ["qemu-system-arm", "qemu-system-misc", "gcc-arm-none-eabi", "gcc-riscv64-unknown-elf", "make", "procps"],
  },
  panics: { needs: ["pty", "qemu"], programs: ["gdb-multiarch"], apt: ["gdb-multiarch"] },
  "build-systems": {
    needs: ["cc"],
    programs: ["make", "cmake", "ninja", "arm-none-eabi-gcc"],
    apt: ["make", "cmake", "ninja-build", "gcc-arm-none-eabi"],
  },
  cargo: { needs: ["build-systems"], programs: ["cargo"], apt: ["cargo"] },
  "test-frameworks": {
    programs: ["g++", "prove"],
    files: ["/usr/include/CppUTest/TestHarness.h", "/usr/include/gtest/gtest.h"],
    apt: ["g++", "libcpputest-dev", "libgtest-dev", "perl"],
  },
  newlib: { needs: ["qemu"], files: ["/usr/include/newlib/assert.h"], apt: ["libnewlib-arm-none-eabi"] },
  shells: { linuxOnly: true, programs: ["busybox", "dash", "bash"], apt: ["busybox", "dash", "bash"] },
  microbit: {
    programs: ["qemu-system-arm"],
    files: [MICROBIT_FIRMWARE],
    apt: ["qemu-system-arm", "firmware-microbit-micropython"],
  },
  micropython: { files: [MICROPYTHON], micropython: "1.29.0" },
  lrzsz: { programs: ["sx", "sb", "rx", "rb"], apt: ["lrzsz"] },
  ssh: { programs: ["ssh", "ssh-keygen"], files: ["/usr/sbin/sshd"], apt: ["openssh-client", "openssh-server"] },
  passwords: {
    needs: ["ssh", "terminal"],
    programs: ["sshpass", "gpg", "pinentry-curses", "openssl"],
    apt: ["sshpass", "gpg", "gpg-agent", "pinentry-curses", "openssl"],
  },
  terminal: {
    needs: ["python3"],
    programs: ["bash", "gdb", "less", "top", "vi"],
    apt: ["bash", "gdb", "less", "procps", "vim-tiny"],
  },
  vim: { needs: ["terminal"], programs: ["vim"], apt: ["vim"] },
  ser2net: { needs: ["pty"], files: ["/usr/sbin/ser2net"], apt: ["ser2net"] },
  pyelftools: { needs: ["python3", "probe"], modules: ["elftools"], apt: ["python3-pyelftools"] },
  pyserial: { needs: ["python3"], modules: ["serial"], apt: ["python3-serial"] },
  socat: { programs: ["socat"], apt: ["socat"] },
  modbus: {
    needs: ["pyserial", "socat"],
    programs: ["mbpoll"],
    modules: ["pymodbus", "serial_asyncio"],
    apt: ["python3-pymodbus", "python3-serial-asyncio", "mbpoll"],
  },
  gpsdecode: { programs: ["gpsdecode"], apt: ["gpsd-clients"] },
  "cross-compilers": {
    programs: ["riscv64-unknown-elf-gcc", "xtensa-lx106-elf-gcc"],
    apt: ["gcc-riscv64-unknown-elf", "gcc-xtensa-lx106"],
  },
  esptool: { needs: ["pty"], files: [join(TOOLS_ENV, "bin/esptool")], tools: { esptool: "5.1.0" } },
  "usb-guest": {
    long: true,
    needs: ["esptool"],
    programs: ["qemu-system-x86_64", "setpriv"],
    files: [join(USB_GUEST, "initrd")],
    apt: ["qemu-system-x86", "util-linux"],
    setup: ["bash", fileURLToPath(new URL("usb-guest-build.sh", import.meta.url)), USB_GUEST],
  },
  platformio: {
    needs: ["uno"],
    files: [join(TOOLS_ENV, "bin/pio"), join(TOOLS_ENV, "bin/scons")],
    tools: { platformio: "6.1.19", scons: "4.10.1" },
  },
  faketime: { linuxOnly: true, programs: ["faketime"], apt: ["faketime"] },
  tmpfs: {
    linuxOnly: true,
    programs: ["unshare", "nsenter", "mount"],
    permits: [...OWN_MOUNTS, "mount", "-t", "tmpfs", "none", tmpdir()],
    apt: ["util-linux", "mount"],
  },
  wine: {
    long: true,
    needs: ["pty"],
    programs: ["setpriv"],
    files: ["/usr/lib/wine/wine64", "/usr/lib/wine/wineserver", WINDOWS_ENV],
    apt: ["wine", "wine64", "util-linux"],
    setup: WINDOWS_SETUP,
  },
  git: { programs: ["git"], apt: ["git"] },
  chromium: { programs: ["chromium"], apt: ["chromium"] },
  "node-22": { files: [NEWER_NODE], node: "22.22.3" },
  conformance: { needs: ["node-22"], npm: { "@modelcontextprotocol/conformance": "0.2.0-alpha.12" } },
  inspector: { needs: ["node-22"], npm: { "@modelcontextprotocol/inspector": "2.12.0" } },
  offline: {
    long: true,
    linuxOnly: true,
    programs: ["unshare"],
    permits: [...OWN_NETWORK, "/bin/ip", "link", "set", "lo", "up"],
    apt: ["util-linux", "iproute2"],
  },
  codex: { long: true, needs: ["offline"], npm: { "@openai/codex": "0.177.4" } },
  "claude-code": { long: true, needs: ["offline"], npm: { "@anthropic-ai/claude-code": "2.1.358" } },
};

export function onPath(program) {
  const file = process.platform === "win32" ? `${program}.exe` : program;
  return (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, file)));
}

function hasModule(name) {
  const probe = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))";
  return spawnSync(SYSTEM_PYTHON, ["-c", probe, name]).status === 0;
}

/** The pinned npm packages of a rig that NPM_ENV lacks, or has in another version. */
export function lackingPackages({ npm = {} }) {
  return Object.entries(npm)
    .filter(([name, version]) => {
      const manifest = join(NPM_ENV, "node_modules", name, "package.json");
      return !existsSync(manifest) || JSON.parse(readFileSync(manifest, "utf8")).version !== version;
    })
    .map(([name, version]) => `${name}@${version}`);
}

/** What this machine lacks for a rig. Empty when the rig is ready. */
export function lacking(name) {
  if (!Object.hasOwn(RIGS, name)) throw new Error(`No rig is named ${name}. Rigs: ${Object.keys(RIGS).join(", ")}.`);
  const { linuxOnly, needs = [], programs = [], files = [], modules = [], permits } = RIGS[name];
  if (linuxOnly && process.platform !== "linux") return ["Linux"];
  return [
    ...new Set([
      ...needs.flatMap(lacking),
      ...programs.filter((program) => !onPath(program)),
      ...files.filter((file) => !existsSync(file)),
      ...modules.filter((module) => !hasModule(module)).map((module) => `Python module ${module}`),
      ...lackingPackages(RIGS[name]),
      ...(permits && spawnSync(permits[0], permits.slice(1)).status !== 0 ? [`leave to run ${permits.join(" ")}`] : []),
    ]),
  ];
}
