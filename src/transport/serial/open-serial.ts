import { unsupported } from "../../base/errors.ts";
import type { LineSettings, Transport, TransportSink } from "../transport.ts";
import { openPosixPort } from "./posix-port.ts";
import { checkBaud } from "./settings.ts";
import { DARWIN, LINUX } from "./terminal-abi.ts";

/** Architectures whose Linux numbers its terminal ioctls differently. */
const OTHER_LINUX_ABIS = ["mips", "mipsel", "ppc", "ppc64"];

export async function openSerial(path: string, settings: LineSettings, sink: TransportSink): Promise<Transport> {
  checkBaud(settings.baud);
  const { platform, arch } = process;
  if (platform === "linux" && !OTHER_LINUX_ABIS.includes(arch)) return openPosixPort(path, settings, sink, LINUX);
  if (platform === "darwin") return openPosixPort(path, settings, sink, DARWIN);
  if (platform === "win32") return (await import("./windows-port.ts")).openWindowsPort(path, settings, sink);
  throw unsupported(
    `Serial ports are not supported on ${platform} ${arch}.`,
    "Serve the port with ser2net and open it as rfc2217://HOST:PORT.",
  );
}
