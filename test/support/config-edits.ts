import { join } from "node:path";
import { expect } from "vitest";

export const BROKEN = "\n[firmwear]\n";
export const MISTAKE = { code: "invalid_config", message: expect.stringContaining("line 2: unknown key firmwear") };

export const fileOf = ({ project }) => join(project, "benchwire.toml");
export const guardOn = ({ path }, deny = "^ERASE") =>
  `[[guard]]\nport = ${JSON.stringify(path)}\ndeny = ['${deny}']\nallow = ['.*']\n`;

/** Everything that the device has received, once a last line shows that nothing else is on its way. */
export async function wireOf(device, { call }) {
  await call("send", { data: "END\n" });
  await device.sees("END\n");
  return device.received().toString();
}
