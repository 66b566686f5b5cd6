import type { Connection } from "../connection/connection.ts";
import type { Artifacts } from "../firmware/toolchain.ts";
import { sha256Of } from "../symbols/elf.ts";

/** A token is bound to the firmware that was built, so that an edit after the preview needs a new one. */
export async function admitFlash(
  { gate }: Connection,
  directory: string,
  { image, elf }: Artifacts,
  anyDevice: boolean,
): Promise<void> {
  const files = gate.rules || anyDevice ? [image, elf].filter((file) => file !== undefined) : [];
  const digests = await Promise.all(
    files.map(async (file) => `${file} SHA-256 ${await sha256Of(file).catch(() => "unknown")}`),
  );
  gate.admit({ type: "flash", detail: digests.join(", ") || directory, anyDevice });
}
