import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import type { Artifacts } from "./toolchain.ts";
import { readJson, readText } from "./toolchains/project-files.ts";

/** Options without their CONFIG_ prefix. A boolean that is off is left out. */
type Options = ReadonlyMap<string, string>;

/** What each ESP-IDF option makes the bootloader or the app burn when it first boots, from ESP-IDF's Kconfig files. */
const BURNS: [option: string, effect: string, unless?: string][] = [
  [
    "SECURE_BOOT",
    "turn on secure boot: the chip then only ever runs images signed with this key",
    "SECURE_BOOT_REQUIRE_ALREADY_ENABLED",
  ],
  [
    "SECURE_FLASH_ENC_ENABLED",
    "turn on flash encryption, with a key that can never be read or changed",
    "SECURE_FLASH_REQUIRE_ALREADY_ENABLED",
  ],
  ["SECURE_FLASH_ENCRYPTION_MODE_RELEASE", "end all flashing of plain images over the serial port"],
  ["SECURE_DISABLE_ROM_DL_MODE", "turn off the ROM loader, so that esptool never reaches the chip again"],
  ["SECURE_ENABLE_SECURE_ROM_DL_MODE", "limit the ROM loader to secure download mode"],
  ["NVS_SEC_KEY_PROTECT_USING_HMAC", "fill a key block with the key for NVS encryption"],
  ["BOOT_ROM_LOG_ALWAYS_OFF", "turn off the ROM's boot messages"],
  ["BOOT_ROM_LOG_ON_GPIO_HIGH", "make the ROM's boot messages depend on a high pin"],
  ["BOOT_ROM_LOG_ON_GPIO_LOW", "make the ROM's boot messages depend on a low pin"],
  ["ESP32_DISABLE_BASIC_ROM_CONSOLE", "turn off the ROM's BASIC console"],
  ["ESP_CRYPTO_FORCE_ECC_CONSTANT_TIME_POINT_MUL", "force constant-time ECC"],
];

function burnsOf(options: Options): string[] {
  if (options.has("EFUSE_VIRTUAL")) return [];
  const burns = BURNS.filter(([option, , unless = ""]) => options.has(option) && !options.has(unless));
  const version = Number(options.get("BOOTLOADER_APP_SECURE_VERSION") ?? 0);
  const antiRollback =
    options.has("BOOTLOADER_APP_ANTI_ROLLBACK") && !options.has("BOOTLOADER_EFUSE_SECURE_VERSION_EMULATE");
  if (antiRollback && version > 0)
    burns.push(["BOOTLOADER_APP_ANTI_ROLLBACK", `refuse every app with a secure version below ${version}`]);
  return burns.map(
    ([option, effect]) => `When it boots, this firmware burns eFuses that ${effect} (CONFIG_${option}).`,
  );
}

function fromSdkconfig(path: string): Options {
  const settings = [...readText(path).matchAll(/^[ \t]*CONFIG_(\w+)=(\S+)/gm)];
  return new Map(settings.flatMap(([, name = "", value = ""]) => (value === "n" ? [] : [[name, value]])));
}

function fromBuild(buildFolder: string): Options {
  const built = readJson(join(buildFolder, "config", "sdkconfig.json"), z.record(z.string(), z.unknown())) ?? {};
  return new Map(Object.entries(built).flatMap(([name, value]) => (value === false ? [] : [[name, String(value)]])));
}

/**
 * What an ESP-IDF build burns for good, a sentence each, whichever tool drives the build. Both what was built and the
 * project's sdkconfig count, since a flash command may build again. PlatformIO names that file after its environment.
 */
export function efusesBurntBy(directory: string, { elf, target }: Artifacts): string[] {
  const names = existsSync(join(directory, "platformio.ini"))
    ? [`sdkconfig.${target}`]
    : ["sdkconfig", "sdkconfig.defaults"];
  const sdkconfig = names.map((name) => join(directory, name)).find((path) => existsSync(path));
  const built = burnsOf(fromBuild(elf ? dirname(elf) : join(directory, "build")));
  return [...new Set([...built, ...(sdkconfig ? burnsOf(fromSdkconfig(sdkconfig)) : [])])];
}
