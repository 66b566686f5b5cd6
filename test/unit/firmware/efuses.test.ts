import { join } from "node:path";
import { expect, test } from "vitest";
import { efusesBurntBy } from "../../../src/firmware/efuses.ts";
import { folderWith } from "../../support/stand-ins.ts";

const SECURE = "CONFIG_SECURE_BOOT=y\n";
const ROLLBACK = "CONFIG_BOOTLOADER_APP_ANTI_ROLLBACK=y\nCONFIG_BOOTLOADER_APP_SECURE_VERSION=";

test.each([
  [
    "signed apps without secure boot",
    {
      sdkconfig:
        "# CONFIG_SECURE_BOOT is not set\nCONFIG_SECURE_BOOT_V2_PREFERRED=y\nCONFIG_SECURE_SIGNED_APPS_NO_SECURE_BOOT=y\n",
    },
    [],
  ],
  ["a BOM and CRLF", { sdkconfig: "\ufeffCONFIG_SECURE_FLASH_ENC_ENABLED=y\r\n" }, ["SECURE_FLASH_ENC_ENABLED"]],
  ["virtual eFuses", { sdkconfig: `${SECURE}CONFIG_EFUSE_VIRTUAL=y\n` }, []],
  ["a bootloader that turns nothing on", { sdkconfig: `${SECURE}CONFIG_SECURE_BOOT_REQUIRE_ALREADY_ENABLED=y\n` }, []],
  ["defaults that sdkconfig overrides", { sdkconfig: "", "sdkconfig.defaults": SECURE }, []],
  ["defaults alone", { "sdkconfig.defaults": SECURE }, ["SECURE_BOOT"]],
  ["secure version 0", { sdkconfig: `${ROLLBACK}0\n` }, []],
  ["secure version 2", { sdkconfig: `${ROLLBACK}2\n` }, ["BOOTLOADER_APP_ANTI_ROLLBACK"]],
  [
    "a build from another file",
    { sdkconfig: "", "out/config/sdkconfig.json": '{"SECURE_BOOT":true,"EFUSE_VIRTUAL":false}' },
    ["SECURE_BOOT"],
  ],
  ["PlatformIO's environment", { "platformio.ini": "", "sdkconfig.dev": SECURE }, ["SECURE_BOOT"]],
  ["another environment of PlatformIO", { "platformio.ini": "", "sdkconfig.dev": "", "sdkconfig.factory": SECURE }, []],
])("what a build burns, with %s", (_name, files, options) => {
  const project = folderWith(files);
  const burns = efusesBurntBy(project, { elf: join(project, "out/app.elf"), target: "dev" });
  expect(burns.map((sentence) => /CONFIG_(\w+)/.exec(sentence)[1])).toEqual(options);
});
