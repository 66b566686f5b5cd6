/** What the system says of a port. */
export interface PortFacts {
  /** The path, or `COMn`. */
  port: string;
  /** A link that keeps its name across replugs, where the system makes one. */
  stable_path?: string;
  /** The bus that it is on. */
  transport: "usb" | "pci" | "bluetooth" | "unknown";
  vid?: number;
  pid?: number;
  /** The USB serial number. */
  serial_number?: string;
  /** The USB manufacturer string. */
  manufacturer?: string;
  /** The USB product string. */
  product?: string;
  /** The USB interface number, for a device with several ports. */
  interface?: number;
  /** Tells apart the ports of one device that `interface` does not. Absent for the first. */
  channel?: number;
  /** The USB socket, shared by all ports of one device. Its spelling depends on the system. */
  location?: string;
}

export interface PortInfo extends PortFacts {
  /** A text that a profile can select by. */
  description: string;
  hardware_id?: string;
  /** The board, bridge or probe that the USB IDs belong to. */
  board?: string;
  /** An Espressif chip, or a bridge that is common on ESP boards. */
  is_known_esp: boolean;
  /** The USB IDs are those of a known board, bridge or probe. Other ports still open by path. */
  likely_board: boolean;
}
