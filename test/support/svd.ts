export const tag = (name: string, content: string | number, derivedFrom?: string): string =>
  `<${name}${derivedFrom ? ` derivedFrom="${derivedFrom}"` : ""}>${content}</${name}>`;

type Properties = Record<string, string | number | undefined>;

const WRAPPERS: Record<string, string> = { device: "peripherals", peripheral: "registers", register: "fields" };

const element =
  (kind: string) =>
  ({ derivedFrom, ...properties }: Properties, ...members: string[]): string => {
    const own = Object.entries(properties).flatMap(([key, value]) => (value === undefined ? [] : tag(key, value)));
    const inner = members.length > 0 && WRAPPERS[kind] ? tag(WRAPPERS[kind], members.join("\n")) : members.join("\n");
    return tag(kind, own.join("") + inner, derivedFrom as string);
  };

export const [device, peripheral, cluster, register, field, values, value] = [
  "device",
  "peripheral",
  "cluster",
  "register",
  "field",
  "enumeratedValues",
  "enumeratedValue",
].map(element);

/** The parts of an STM32F100 that the rigs use. */
export const RIG_SVD = device(
  { name: "Rig", size: 32 },
  peripheral(
    { name: "USART1", baseAddress: "0x40013800" },
    register(
      { name: "SR", addressOffset: 0 },
      field({ name: "RXNE", bitRange: "[5:5]" }),
      field({ name: "TXE", bitRange: "[7:7]" }),
    ),
    register({ name: "DR", addressOffset: 4 }),
    register(
      { name: "BRR", addressOffset: 8 },
      field({ name: "FRACTION", lsb: 0, msb: 3 }),
      field({ name: "MANTISSA", lsb: 4, msb: 15 }),
    ),
    register(
      { name: "CR1", addressOffset: "0xC" },
      field({ name: "RE", bitOffset: 2, bitWidth: 1 }),
      field(
        { name: "PS", bitOffset: 9, bitWidth: 1 },
        values({}, value({ name: "Even", value: 0 }), value({ name: "Odd", value: 1 })),
      ),
      field({ name: "UE", bitOffset: 13, bitWidth: 1 }),
    ),
  ),
  peripheral({ name: "CONFIG", baseAddress: "0x40013808" }, register({ name: "LIMIT", addressOffset: 0 })),
  peripheral({ name: "STK", baseAddress: "0xE000E010" }, register({ name: "LOAD", addressOffset: 4 })),
  peripheral({ name: "OB", baseAddress: "0x1FFFF800" }, register({ name: "RDP", addressOffset: 0, size: 16 })),
);
