interface KnownFailure {
  pattern: RegExp;
  /** For a warning: the fatal lines of esptool's that it is the reason for. */
  explains?: RegExp;
  cause: string;
  hint: string;
}

const ENTER_ESP_LOADER = "ask the user to hold BOOT, tap RESET (EN) and release BOOT, then flash again.";

/** Known failures, most specific first, because a flasher often follows the real cause with vaguer messages. */
export const KNOWN_FAILURES: readonly KnownFailure[] = [
  {
    pattern: /^skipping flash since running on linux/,
    cause: "Nothing was flashed: the target is `linux`.",
    hint: "Set `target` to the board's chip.",
  },
  {
    pattern: /Failed to communicate with the flash chip/,
    explains:
      /transfer stopped|stream stopped|stopped responding|Timed out|No (?:serial|more) data|head of packet|MD5|Failed to (?!connect|write to target RAM).*(?:flash|erase)|flash chip|Detecting flash size|region is empty/i,
    cause: "The ESP cannot reach its flash chip.",
    hint: "Free the flash pins and the strapping pins (GPIO12 on an ESP32), and take the board out of any breadboard. If nothing is wired to them, suspect the module or its soldering.",
  },
  {
    pattern: /^(?=.*\.(?:hex|bin|elf|uf2)\b).*(?:No such file|error opening)|can't open input file/i,
    cause: "The image to flash does not exist.",
    hint: "Check that the build makes the file that the flash command names.",
  },
  {
    pattern:
      /LIBUSB_ERROR_ACCESS|insufficient permissions|Cannot open DFU device|Could not open USB device|found but could not access|cannot (?:open|query).*USB.*(?:Permission denied|not permitted)|picotool was unable to connect/i,
    cause: "The flasher may not open the USB device.",
    hint: "On Linux, ask the user to install the flasher's udev rules and plug the device in again. On Windows, it needs the WinUSB driver.",
  },
  {
    // esptool 5 calls such a port "not readable", in a box that may break the line anywhere after "Path".
    pattern:
      /(?:could not open|(?:can't|cannot|unable to) open (?:device|port)).*Permission denied|Invalid value for '--port' \/ '-p': Path/i,
    cause: "This user may not open the port.",
    hint: "On Linux, ask the user to join the port's group (`sudo usermod -aG dialout $USER`; `uucp` on Arch) and log in again.",
  },
  {
    pattern: /Could not exclusively lock port|(?:open|port).*(?:resource busy|Access is denied)/i,
    cause: "Another program holds the port.",
    hint: "Ask the user to close any serial monitor or IDE that uses it; `list_ports` names the holder.",
  },
  {
    pattern:
      /(?:could not open port|(?:can't|cannot|unable to) open (?:device|port)).*(?:No such file|cannot find the file)/i,
    cause: "The port does not exist.",
    hint: "Check the cable, and look in `list_ports` for the board's present path.",
  },
  {
    pattern: /(?:could not open port|(?:cannot|unable to) connect).*Connection refused/i,
    cause: "Nothing listens on that network port.",
    hint: "Start the serial server, and check the host and port number.",
  },
  {
    pattern: /This chip is .* not .*Wrong|This chip is \S+ not |is not an? ESP\S+ image|Unexpected chip id in image/i,
    cause: "The firmware was built for another chip than the one on the board.",
    hint: "Flash again with `target` set to the chip that the flasher found (see `tail`), or choose the other board's port.",
  },
  {
    pattern: /requires chip revision/,
    cause: "The firmware was built for another revision of this chip.",
    hint: "Set the minimum revision (CONFIG_<CHIP>_REV_MIN_* in sdkconfig) to that of this chip, and flash again. Do not force it: the image would not start.",
  },
  {
    pattern: /Failed to autodetect chip type|Unexpected (?:chip|CHIP) (?:magic|ID) value/,
    cause: "This esptool does not know the chip.",
    hint: "Update esptool, or the SDK or core that brings it.",
  },
  {
    pattern:
      /Secure Boot.* detected|Detected flash encryption|Active security features|(?:not available|not supported) in secure download mode\.(?! *Set --no)|UART download mode disabled/i,
    cause: "The chip's security settings forbid this write.",
    hint: "Do not force it: that can leave the chip unable to start for good. Ask the user how this board is meant to be updated.",
  },
  {
    pattern:
      /readback protection|(?:ap-|access )protection is enabled|APPROTECT|device is locked|Target is locked|Flash memory is write protected|Read ?out protection is (?:activated|enabled)|RDP level [12]/i,
    cause: "The chip's flash is protected.",
    hint: "Unlocking it erases the whole chip, so ask the user first.",
  },
  {
    pattern: /Invalid device signature|Device signature = (?:0x)?(?:00 ?00 ?00|ff ?ff ?ff)/i,
    cause: "The chip gives no valid signature.",
    hint: "Check its power and the programmer's wires. A chip with a slow clock needs a slower programmer (avrdude -B 32), and one fused for a crystal needs that crystal.",
  },
  {
    pattern: /Expected signature for/i,
    cause: "The chip's signature is not that of the part the firmware is for.",
    hint: "Choose the `target` (or avrdude's -p) that matches the board.",
  },
  {
    pattern: /Wrong boot mode detected/,
    cause: "The chip restarted into its application, not its bootloader: automatic reset does not work on this board.",
    hint: `Check that nothing holds the boot pin, or ${ENTER_ESP_LOADER}`,
  },
  {
    pattern: /getting no sync reply/,
    cause: "The chip is in its bootloader but does not hear this computer.",
    hint: "Check the wire from the adapter's TX to the chip's RX, and that nothing else drives that pin.",
  },
  {
    pattern: /Unable to verify flash chip connection|Failed to set baud rate/,
    cause: "The link failed when esptool raised the baud rate.",
    hint: "Lower the flashing speed (ESPBAUD=115200 for ESP-IDF, `upload_speed` for PlatformIO). If that does not help, check that nothing is wired to the flash pins.",
  },
  {
    pattern: /Failed to (?:write to target RAM|start stub|(?:enter|leave) RAM download mode)/,
    cause: "esptool could not load its helper program into the chip's RAM.",
    hint: "Check the power supply, use a short cable with no hub, and update the USB adapter's driver or try another adapter. esptool's --no-stub does without the helper.",
  },
  {
    pattern: /Failed to connect.*Timed out waiting for packet header|No serial data received/,
    cause: "Nothing answered on the port.",
    hint: `Check that this is the board's port and that it has power. If so, ${ENTER_ESP_LOADER}`,
  },
  {
    pattern:
      /Invalid head of packet|Serial data stream stopped|Packet content transfer stopped|chip stopped responding|Timed out waiting for packet|Invalid SLIP escape|No more data to read|Corrupt data|Failed to write (?:compressed data )?to (?:target )?flash after/i,
    cause: "The link to the chip is noisy or broke off.",
    hint: "Try a shorter cable, a better power supply or a lower flashing speed (ESPBAUD=115200 for ESP-IDF). Check that no other program reads the port.",
  },
  {
    pattern:
      /will not fit in \d+ bytes of flash|exceeds the size of the flash|file operation exceeds flash size|address 0x[\da-f]+ out of range/i,
    cause: "The image does not fit in the chip's flash.",
    hint: "Check the target and its flash size, or make the firmware smaller.",
  },
  {
    pattern:
      /MD5 of file does not match|written flash region is empty|Verif(?:y|ication(?: of flash)?) failed|verification (?:error|mismatch)/i,
    cause: "What was read back differs from what was written.",
    hint: "Flash again. If it repeats, check the power supply and that nothing is wired to the flash pins.",
  },
  {
    pattern:
      /butterfly_\w+\(\).*(?:not responding|failed)|No device found on |Couldn't find a board on the selected port|Failed to init device/,
    cause: "The board's bootloader did not start.",
    hint: "Ask the user to start it just before the flash: double-tap RESET on a board with native USB, or hold BOOT0 during a reset on an STM32.",
  },
  {
    pattern: /No DFU capable USB device|No accessible RP\S+ devices in BOOTSEL|No drive to deploy/,
    cause: "No board is in its USB bootloader.",
    hint: "Ask the user to hold BOOT (BOOTSEL, BOOT0) while plugging the board in, or to double-tap RESET, then flash again.",
  },
  {
    pattern:
      /not in sync|programmer is not responding|stk500v2_\w+\(\).*timeout|timeout communicating with programmer|error: timeout$/i,
    cause: "The bootloader did not answer.",
    hint: "Check the port and the board type (older Nanos flash at 57600 baud), and free pins 0 and 1. Without automatic reset, ask the user to press RESET as flashing starts.",
  },
  {
    pattern: /protocol expects (?:OK|sync) byte/,
    cause: "The bootloader's answers were out of step.",
    hint: "Flash again. If it repeats, check that no other program reads the port and nothing else is wired to pins 0 and 1.",
  },
  {
    pattern:
      /(?:cannot|could not|did not) find (?:any )?USB device|Couldn't find any ST-Link|No (?:debug probe|debuggers?|ST-?LINK) (?:were |was )?(?:detected|discovered)|No connected (?:debug )?probes?|Connecting to J-Link .*FAILED|Cannot connect to J-Link|unable to find a matching CMSIS-DAP|No J-Link device found|^Error: open failed/i,
    cause: "The programmer or debug probe was not found.",
    hint: "Plug it in with a data cable, and check that the project is set up for this kind. `benchwire doctor` lists the probes.",
  },
  {
    pattern:
      /target does(?:n't| not) answer|UPDI (?:link )?initiali[sz]ation failed|(?:Cannot|Can not|Could not|Failed to|unable to) connect to (?:the )?target|No STM32 target found|Error connecting DP|scan chain interrogation failed|No ACK received|target voltage may be too low/i,
    cause: "The programmer works, but the chip does not answer it.",
    hint: "Check the board's power and the programming wires, and try a slower clock. Firmware that sleeps or reuses the debug pins needs a connection under reset.",
  },
  {
    pattern:
      /device reports readiness to read but returned no data|Input\/output error|Device not configured|\[Errno 71\] Protocol error|Write timeout|ClearCommError failed/,
    cause: "The port went away during the flash.",
    hint: "Check the cable and the power supply, and that no other program reads the port. If the firmware disturbs its own USB port, ask the user to start the bootloader by hand.",
  },
  {
    pattern:
      /Could not open .*(?:busy or|the port) doesn't exist|could not open port|(?:can't|cannot|unable to) open (?:device|port)/i,
    cause: "The flasher could not open the port.",
    hint: "Look in `list_ports` for the board's present path and for a program that holds it.",
  },
];
