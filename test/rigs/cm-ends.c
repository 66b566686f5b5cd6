// Usage: arm-none-eabi-gcc -mcpu=cortex-m3 -mthumb -Os -nostdlib -T cm-demo.ld cm-ends.c, for QEMU's mps2-an385.
// It prints and exits with 7 by semihosting, or with -DWATCHDOG prints a line and lets the watchdog expire.
#include <stdint.h>
#define REG(address) (*(volatile uint32_t *)(address))
#ifndef STACK
#define STACK 0x20002000
#endif

static inline void semihost(int operation, const void *argument) {
  register int r0 __asm("r0") = operation;
  register const void *r1 __asm("r1") = argument;
  __asm volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void NMI_Handler(void) { for (;;) __asm volatile("wfi"); }

void Reset_Handler(void) {
#ifdef WATCHDOG
  REG(0x40004010) = 16, REG(0x40004008) = 3, REG(0x40004000) = '\n';
  REG(0x40008000) = 100000, REG(0x40008008) = 3;
#else
  static const uint32_t exit_status[] = { 0x20026, 7 };
  semihost(0x04, "semihosted\n");
  semihost(0x20, exit_status);
#endif
  for (;;) __asm volatile("wfi");
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = { (void *)STACK, Reset_Handler, NMI_Handler };
