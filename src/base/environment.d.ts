// The environment variables that Benchwire reads. The reference lists them from here, and fails if one is missing.
declare namespace NodeJS {
  interface ProcessEnv {
    /** Where toolchains, debug servers and spawned programs are looked for. */
    PATH?: string;
    /** The folder in which `benchwire` holds each project's state. */
    XDG_STATE_HOME?: string;
    /** The folder in which `benchwire` holds `profiles.toml`. */
    XDG_CONFIG_HOME?: string;
    /** Replaces `/sys` for finding ports and probes, in a container that mounts it elsewhere. */
    BENCHWIRE_SYSFS?: string;
    /** Replaces `/dev` in the same way. */
    BENCHWIRE_DEV?: string;
    /** The port of an ESP-IDF project's board, when a call names none and none is open. */
    ESPPORT?: string;
    /** The ESP-IDF to use. */
    IDF_PATH?: string;
    /** Where ESP-IDF's tools are. Default: `~/.espressif`. */
    IDF_TOOLS_PATH?: string;
    /** The Python environment of an activated ESP-IDF. */
    IDF_PYTHON_ENV_PATH?: string;
    /** The version of an activated ESP-IDF, if its folder does not say. */
    ESP_IDF_VERSION?: string;
    /** The chip of an ESP-IDF project that has none configured. */
    IDF_TARGET?: string;
    /** With `clang`, ESP-IDF's GCC for the chip is not required. */
    IDF_TOOLCHAIN?: string;
    /** OpenOCD's arguments for an ESP-IDF project, in place of the build's. */
    OPENOCD_COMMANDS?: string;
    /** PlatformIO's own folder. The other `PLATFORMIO_*` variables adjust `platformio.ini`, as they do for `pio`. */
    PLATFORMIO_CORE_DIR?: string;
    /** The Zephyr to use for a project outside a west workspace. */
    ZEPHYR_BASE?: string;
    /** Where `bin/cargo` is, if it is not on `PATH`. Default: `~/.cargo`. */
    CARGO_HOME?: string;
    /** CMake's toolchain file, in place of those found in the project. */
    CMAKE_TOOLCHAIN_FILE?: string;
    /** CMake's generator. Default: Ninja, if it is installed. */
    CMAKE_GENERATOR?: string;
    /** The shell of the `expty` dialect's sessions. Default: `bash`. */
    SHELL?: string;
    /** Windows: stands for `XDG_STATE_HOME` if that is not set. */
    LOCALAPPDATA?: string;
    /** Windows: stands for `XDG_CONFIG_HOME` if that is not set. */
    APPDATA?: string;
    /** Windows: the program that runs batch files. Default: `cmd.exe`. */
    ComSpec?: string;
    /** Windows: the system's own folder. */
    SystemRoot?: string;
    /** Windows: where J-Link's software is looked for. */
    ProgramFiles?: string;
    /** Windows: where older J-Link software is looked for. */
    "ProgramFiles(x86)"?: string;
  }
}
