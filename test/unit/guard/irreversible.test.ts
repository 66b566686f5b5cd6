import fc from "fast-check";
import { expect, test } from "vitest";
import { irreversibleInCommand, irreversibleInLine } from "../../../src/guard/irreversible/commands.ts";
import { InputLine } from "../../../src/guard/irreversible/input-line.ts";

const lines = (text) => text.trim().split("\n");

const IRREVERSIBLE = lines(String.raw`
espefuse.py --port /dev/ttyUSB0 burn_efuse JTAG_DISABLE 1
espefuse -p COM3 --do-not-confirm burn-key BLOCK_KEY0 key.bin XTS_AES_128_KEY
espefuse summary burn-bit BLOCK3 7
espefuse write_protect_efuse WR_DIS
espefuse read-protect-efuse BLOCK2
espefuse set_flash_voltage 3.3V
espefuse burn_custom_mac 48:63:92:15:72:16
espefuse check-error --recovery
espefuse.py execute_scripts burn.py
python3 -m espefuse burn_key_digest key.pem
sudo -E ESPTOOL_PORT=/dev/ttyUSB0 "$IDF_PATH/components/esptool_py/esptool/espefuse.py" burn_block_data BLOCK3 a.bin
C:\Espressif\Scripts\ESPEFUSE.EXE burn-efuse DIS_USB_JTAG 1
uvx --from esptool espefuse burn-efuse DIS_USB_JTAG 1
$ESPEFUSE burn_efuse DIS_USB_JTAG 1
cd fw && echo BURN | espefuse burn_efuse DIS_USB_JTAG 1 2>&1 | tee log
espefuse --virt summary; espefuse burn_efuse DIS_USB_JTAG 1
espefuse burn_efuse DIS_USB_JTAG 1 # not --virt
ssh pi@bench "sh -c 'espefuse burn_efuse DIS_USB_JTAG 1'"
echo "$(espefuse burn_efuse DIS_USB_JTAG 1)"
subprocess.run(["espefuse.py", "burn_efuse", "DIS_USB_JTAG", "1"])
os.system("espefuse burn_efuse DIS_USB_JTAG 1")
idf.py -p /dev/ttyUSB0 efuse-burn DIS_USB_JTAG 1
idf.py efuse-burn-key BLOCK_KEY0 key.bin HMAC_UP
idf.py efuse-write-protect WR_DIS
fuse prog -y 0 6 0x2
fus prog 0 6 2
mmc dev 1; fuse writebuff 0x82000000
setenv close 'fuse prog -y 0 6 2'
printf 'version\nfuse prog -y 0 6 2\n' > /dev/ttyUSB0
stm32key fuse -y 0xc0000000
stm32key close
ahab_close
mtd otplock nor0 0 256
mmc hwpartition user enh 0 1024 wrrel on complete
mmc rst-function 0 1
mmc rpmb key 0x82000000
mmc bkops-enable 0
sudo mmc hwreset enable /dev/mmcblk0
mmc enh_area set -y 0 1024 /dev/mmcblk0
otp program otp@0 -y 0 0xaa
stm32f1x lock 0
monitor stm32l4x option_write 0 0x20 0xCC 0xFF
openocd -f board.cfg -c "init; reset halt; stm32f2x lock 0; exit"
openocd -f board.cfg -c init --command="stm32f2x otp 1 enable"
gdb-multiarch -ex "monitor stm32f2x options_write 0 0x2c" app.elf
echo "stm32f1x lock 0" | nc localhost 4444
at91samd set-security enable
atsamv gpnvm set 0
efm32 debuglock 0
em357 lock 0
rsl10 lock 1 2 3 4
sim3x lock
str9xpec options_write 0
kinetis fcf_source write
lpc2900 secure_jtag 0
ambiqmicro program_otp 0 0 1
stboard -y 1264 1 A 0 1
$TOOL set_flash_voltage 1.8V
flash fillw 0x10001208 0xffffff00 1
STM32_Programmer_CLI -c port=SWD -ob RDP=0xCC
STM32_Programmer_CLI -c port=SWD -d app.hex -ob displ -ob nBOOT0=0
STM32_Programmer_CLI -c port=usb1 -otp write word=52 value=0x1
STM32_Programmer_CLI -c port=SWD -w32 0x1FFF7800 0x12345678
st-flash --area=option write 0xfffff8cc
st-flash --area otp write id.bin 0x1fff7000
st-flash write options.bin 0x1FFFC000
nrfjprog -f nrf52 --rbp ALL
nrfjprog --memwr 0x10001208 --val 0
nrfutil device protection-set All --serial-number 1050
pyocd cmd -t nrf52840 -c "write32 0x10001208 0"
w4 10001208 0
JFlash -openprj p.jflash -securechip -exit
DevPro -operation WriteOptionBytes -if SWD
picotool otp set OTP_DATA_CRIT1.SECURE_BOOT_ENABLE 1
picotool otp load otp.json
stm32flash -j /dev/ttyUSB0
bossac -e -w -s app.bin
blhost -p COM3 -- efuse-program-once 6 00000010
commander device lock --debug enable
commander security lock --device EFR32MG21A010F1024
commander security disabledeviceerase --noprompt
dfu-util -a 1 -s 0x1FFFC000:16 -D options.bin
avrdude -c usbasp -p m328p -U hfuse:w:0x5E:m
avrdude -c usbasp -p atmega2560 -Uhfuse:w:0xF8:m
avrdude -c usbasp -p t85 -U lfuse:w:0x60:m
avrdude -c usbasp -p t13 -U hfuse:w:0xFE:m
avrdude -c usbasp -p m328p -U lock:w:0x3C:m
avrdude -c usbasp -p m328p -U hfuse:w:fuses.hex
avrdude -c serialupdi -p t1614 -U fuse5:w:0xC8:m
avrdude -c usbasp -p t85 -T "config rstdisbl=0"
`);

const HARMLESS = lines(`
espefuse summary
espefuse.py -p /dev/ttyUSB0 dump --file_name burn_key.bin
espefuse check-error
espefuse burn_efuse --help
espefuse --chip esp32c3 --virt burn-efuse DIS_USB_JTAG 1
idf.py efuse-summary
idf.py efuse-burn --virt DIS_USB_JTAG 1
idf.py efuse-common-table build flash
esptool write-flash 0x10000 efuse.bin
grep -rn burn_efuse .
sudo grep -rn "espefuse burn_efuse" docs | head
echo espefuse burn_efuse is permanent
git commit -m "Run espefuse burn_efuse at the factory"
print("fuse prog 0 0 1")
# fuse prog 0 0 1
man espefuse burn-efuse
help fuse prog 0
mkdir burn_key
$ADB reboot --recovery
fuse read 0 6
fuse sense 0 6
fuse override 0 6 2
modprobe fuse
mmc hwpartition user enh 0 1024 check
mmc write 0x82000000 0 1
mmc rpmb counter
mmc enh_area set -n 0 1024 /dev/mmcblk0
stm32key read
stboard
ahab_status
mtd otpread nor0 u 0 16
otp read otp@0 0 4
stm32f1x unlock 0
stm32f2x options_read 0
stm32f2x otp 1 show
openocd -f target/stm32f1x.cfg -c "program app.elf verify reset exit"
mdw 0x1FFF7800
mww 0x20000000 0x1FFF7800
STM32_Programmer_CLI -c port=SWD -ob displ
STM32_Programmer_CLI -c port=SWD -w app.bin 0x08000000 -v -rst
st-flash --opt write app.bin 0x08000000
st-flash --area=option read
nrfjprog --recover
stm32flash -k /dev/ttyUSB0
bossac -e -w -v -R app.bin
blhost -p COM3 -- efuse-read-once 6
commander device lock --debug disable
commander security status
dfu-util -d 0483:df11 -a 1 -s 0x1FFFC000 -U options.bin
dfu-util -a 0 -s 0x08000000:leave -D app.bin
nrfjprog --memrd 0x10001208
nrfjprog --memwr 0x10001208 --val 0x5A
nrfutil device protection-get
picotool otp get OTP_DATA_CRIT1
picotool help otp set
picotool load app.uf2
avrdude -c arduino -p m328p -U flash:w:app.hex:i
avrdude -c usbasp -p m328p -U hfuse:r:-:h
avrdude -c usbasp -p atmega328p -e -Ulock:w:0x3F:m -Uefuse:w:0xFD:m -Uhfuse:w:0xDE:m -Ulfuse:w:0xFF:m
avrdude -c usbasp -p m2560 -U hfuse:w:0x99:m -U lock:w:0x0F:m
avrdude -c usbasp -p t13 -U hfuse:w:0xFF:m -U lfuse:w:0x6A:m
avrdude -c serialupdi -p t1614 -U fuse5:w:0xC4:m
avrdude -n -c usbasp -p m328p -U hfuse:w:0x5E:m
flock /tmp/lock make -j4
`);

test("what each tool's documentation calls permanent is recognised, and its harmless relatives are not", () => {
  expect(IRREVERSIBLE.filter((line) => irreversibleInLine(line).length === 0)).toEqual([]);
  expect(HARMLESS.filter((line) => irreversibleInLine(line).length > 0)).toEqual([]);
});

test("a program's arguments are read as a command too", () => {
  expect(irreversibleInCommand(["sh", "-c", "make && espefuse -p {port} burn-efuse A 1"])[0].effect).toMatch(/eFuses/);
  expect(irreversibleInCommand(["grep", "-r", "espefuse burn-efuse", "."])).toEqual([]);
});

/** The index of the first write that would enter something irreversible. */
function firstStopped(writes, screen = "") {
  const input = new InputLine(() => screen);
  return writes.findIndex((text) => {
    const bytes = Buffer.from(text);
    if (input.irreversibleIn([bytes]).length > 0) return true;
    input.sent(bytes);
    return false;
  });
}

test("however a command is split over writes, the write that ends it is stopped, and no earlier one", () => {
  fc.assert(
    fc.property(
      fc.constantFrom(...IRREVERSIBLE),
      fc.constantFrom("\r", "\n"),
      fc.array(fc.nat(), { maxLength: 6 }),
      (line, ending, cuts) => {
        const text = `version${ending}${line}${ending}`;
        const ends = [...new Set([...cuts.map((cut) => cut % text.length), text.length])].sort((a, b) => a - b);
        const writes = ends.map((end, at) => text.slice(ends[at - 1] ?? 0, end));
        expect(firstStopped(writes)).toBe(writes.length - 1);
      },
    ),
  );
});

test.each([
  ["backspaces", ["fuse read\x7f\x7f\x7f\x7fprog 0 6 2\r"], 0],
  ["a paste", ["\x1b[200~fuse\tprog 0 6 2\x1b[201~\r"], 0],
  ["a continued line", ["espefuse -p COM3 \\\r", "  burn_efuse A 1\r"], 1],
  ["a key that a pager took", ["q", "fuse prog 0 6 2\r"], 1],
  ["a line dropped with Ctrl-C", ["fuse prog 0 6 2", "\x03", "\r"], -1],
  ["a line dropped with Ctrl-U", ["fuse prog 0 6 2", "\x15version\r"], -1],
])("editing is followed: %s", (_name, writes, stopped) => {
  expect(firstStopped(writes)).toBe(stopped);
});

test("a command that is recalled from history is read from the screen", () => {
  expect(firstStopped(["\x1b[A", "\r"], "root@board:~# fuse prog 0 6 2")).toBe(1);
  expect(firstStopped(["\x1b[A", "\r"], "root@board:~# fuse read 0 6")).toBe(-1);
});

test("any text is read without an error", () => {
  const piece = fc.constantFrom("fuse", " ", "'", '"', "\\", "$(", "|", "#", "avrdude", "-U", "-p", "\r", "\x1b", "é");
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 40 }), (pieces) => {
      expect(firstStopped([pieces.join(""), "\r"])).toBe(-1);
    }),
  );
});
