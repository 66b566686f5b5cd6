// Usage: riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 -mcmodel=medany -Os -ffreestanding -nostdlib -Wl,-N,-Ttext=0x80000000 rv-demo.c
// For QEMU's virt machine, or with -DSIFIVE_E and -Ttext=0x20400000 for sifive_e. It echoes each byte but these:
// 0xf0 prints FLOOD_BYTES without waiting for the UART, and 0xf1 hangs.
// On virt, -DFINISH ends it after its banner: 0x5555 passes, 0x33333 fails with code 3, and 0x7777 resets.
#include <stdint.h>
#define FLOOD_BYTES 200000
#define FINISHER (*(volatile uint32_t *)0x100000)

#ifdef SIFIVE_E
#define UART ((volatile int32_t *)0x10013000)
static int get(void) { return UART[1]; }
#else
#define UART ((volatile uint8_t *)0x10000000)
static int get(void) { return UART[5] & 1 ? UART[0] : -1; }
#endif

__attribute__((used)) static void run(void) {
  for (const char *c = "rv boot\r\n"; *c; c++) UART[0] = *c;
#ifdef FINISH
  FINISHER = FINISH;
#endif
  for (;;) {
    int c = get();
    if (c == 0xf0) for (int i = 0; i < FLOOD_BYTES; i++) UART[0] = i % 100 == 99 ? '\n' : '0' + i % 10;
    else if (c == 0xf1) for (UART[0] = '!';;) __asm volatile("wfi");
    else if (c >= 0) UART[0] = c;
  }
}

// The linker puts .text.startup first, where virt starts.
__attribute__((naked, section(".text.startup"))) void _start(void) { __asm volatile("li sp, 0x80004\nslli sp, sp, 12\nj run"); }
