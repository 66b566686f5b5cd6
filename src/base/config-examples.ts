/** A connection's name may have dots, so it is quoted. */
export const powerTable = (connection: string): string =>
  `[power]\n"${connection}" = ["uhubctl", "-l", "1-1", "-p", "2", "-a", "cycle"]`;

/** A valid example of each table of benchwire.toml. It has several lines, so it ends a hint. */
export const EXAMPLE_TABLES = {
  firmware: '[firmware]\nbuild = "make"\nflash = "make flash PORT={port}"\nelf = "build/app.elf"',
  probe: '[probe]\nconfig = ["interface/stlink.cfg", "target/stm32f1x.cfg"]',
  qemu: '[qemu]\nargs = ["-m", "128M"]',
  power: powerTable("serial"),
  guard: '[[guard]]\nport = "/dev/ttyACM0"\n[guard.setpoints.temp]\nmin = 20\nmax = 60\nline = "TEMP={value}"',
  crash: "[[crash]]\npattern = '^FATAL: (?<reason>.*) at (?<pc>0x\\w+)'",
  spawn: '[spawn]\nallow = ["ssh pi@bench"]',
  protocols: '[protocols.mine]\ntype = "length_prefixed"\nprefix_size = 2\nchecksum = "crc16_modbus"',
};

/** Words for a hint that give one line to add, and where. */
export function lineUnder(table: keyof typeof EXAMPLE_TABLES, line: string): string {
  return `\`${line}\` under [${table}] in benchwire.toml`;
}

/** The lines that hints ask for, with example values. */
export const EXAMPLE_LINES = {
  elf: lineUnder("firmware", 'elf = "build/app.elf"'),
  image: lineUnder("firmware", 'image = "build/app.hex"'),
  svd: lineUnder("firmware", 'svd = "STM32F103.svd"'),
  addr2line: lineUnder("firmware", 'addr2line = "/path/to/addr2line"'),
  target: lineUnder("firmware", 'target = "NAME"'),
  clean: lineUnder("firmware", 'clean = "make clean"'),
  flash: lineUnder("firmware", 'flash = "make flash PORT={port}"'),
  flashByProbe: lineUnder("firmware", 'flash = "PROGRAM --serial {serial_number} {elf}"'),
  reset: lineUnder("firmware", 'reset = "st-flash reset"'),
  flashTimeout: lineUnder("firmware", "flash_timeout_ms = 1200000"),
  openocdFiles: lineUnder("probe", 'config = ["interface/stlink.cfg", "target/stm32f1x.cfg"]'),
  openocdServer: lineUnder("probe", 'server = "openocd"'),
  serialNumber: lineUnder("probe", 'serial_number = "066BFF49"'),
  gdb: lineUnder("probe", 'gdb = "/path/to/gdb"'),
  openocd: lineUnder("probe", 'program = "/path/to/openocd"'),
  jlink: lineUnder("probe", 'program = "/path/to/JLinkGDBServerCLExe"'),
  pyocd: lineUnder("probe", 'program = "/path/to/pyocd"'),
  jlinkChip: lineUnder("probe", 'chip = "nRF52840_xxAA"'),
  pyocdChip: lineUnder("probe", 'chip = "nrf52840"'),
  qemu: lineUnder("qemu", 'program = "/path/to/qemu-system-ARCH"'),
};
