export interface Size {
  /** As the toolchain names it, such as `app`, `flash`, `ram` or `iram`. */
  region: string;
  /** What the firmware takes. */
  used_bytes: number;
  /** The size of the region. */
  available_bytes: number;
}

const UNITS: Record<string, number> = { B: 1, KB: 2 ** 10, MB: 2 ** 20, GB: 2 ** 30 };

const FORMATS: [RegExp, (match: string[]) => [region: string | undefined, used: number, available: number]][] = [
  // ESP-IDF
  [
    /binary size (0x[\da-f]+) bytes\. Smallest (\w+) partition is (0x[\da-f]+) bytes/,
    ([, used, region, available]) => [region, Number(used), Number(available)],
  ],
  [
    /^Bootloader binary size (0x[\da-f]+) bytes\. (0x[\da-f]+) bytes \(\d+%\) free/,
    ([, used, free]) => ["bootloader", Number(used), Number(used) + Number(free)],
  ],
  // PlatformIO
  [
    /^(RAM|Flash): .*\(used (\d+) bytes from (\d+) bytes\)/,
    ([, region, used, available]) => [region, Number(used), Number(available)],
  ],
  // Arduino
  [
    /^(Sketch|Global variables) uses? (\d+) bytes .* Maximum is (\d+) bytes/,
    ([, what, used, available]) => [what === "Sketch" ? "flash" : "ram", Number(used), Number(available)],
  ],
  // The linker's --print-memory-usage, which Zephyr turns on.
  [
    /^ *(\w+): +(\d+) ([KMG]?B) +(\d+) ([KMG]?B) +[\d.]+%$/,
    ([, region, used, usedUnit, available, unit]) => [region, bytes(used, usedUnit), bytes(available, unit)],
  ],
];

function bytes(count: string | undefined, unit = "B"): number {
  return Number(count) * (UNITS[unit] ?? 1);
}

export function sizeIn(line: string): Size | undefined {
  if (!line.includes("bytes") && !line.endsWith("%")) return undefined;
  for (const [pattern, read] of FORMATS) {
    const match = pattern.exec(line);
    if (!match) continue;
    const [region = "", used, available] = read(match);
    return { region: region.toLowerCase(), used_bytes: used, available_bytes: available };
  }
  return undefined;
}
