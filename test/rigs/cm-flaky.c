// Usage: arm-none-eabi-gcc -mcpu=cortex-m3 -mthumb -Os -nostdlib -T cm-demo.ld cm-flaky.c, for QEMU's mps2-an385.
// It prints BANNER and "ready". With -DEVERY=n it prints "sensor timeout" instead in every nth boot, and with
// -DONE_IN=n in one of n at random. With -DLOCKUP those boots lock the core up, and with -DREBOOT they restart it
// between two Unity results.
#include <stdint.h>
#define REG(address) (*(volatile uint32_t *)(address))
#ifndef BANNER
#define BANNER "boot"
#endif

// RAM keeps these over a reset, and is zero in a new QEMU.
__attribute__((section(".noinit"))) static uint32_t boots, noise;

static void print(const char *text) {
  for (; *text; text++) {
    while (REG(0x40004004) & 1) {}
    REG(0x40004000) = *text;
  }
}

static int is_unlucky(void) {
  // The FPGA's 25 MHz counter follows the host's clock, so it differs from boot to boot.
  noise = (noise + REG(0x40028018) + 1) * 0x9e3779b1;
  noise = (noise ^ noise >> 15) * 0x85ebca6b;
  noise ^= noise >> 13;
  boots++;
#if defined(EVERY)
  return boots % EVERY == 0;
#elif defined(ONE_IN)
  return noise % ONE_IN == 0;
#else
  return 0;
#endif
}

__attribute__((noipa)) static void read_sensor(void) {
#if defined(LOCKUP)
  __asm volatile("cpsid f; udf #0");
#elif defined(REBOOT)
  print("main.c:1:test_first:PASS\n");
  REG(0xe000ed0c) = 0x05fa0004;
#else
  print("sensor timeout\n");
#endif
}

void Reset_Handler(void) {
  REG(0x40004010) = 16, REG(0x40004008) = 3;
  print(BANNER "\n");
  if (is_unlucky()) read_sensor();
  else print("ready\n");
  for (;;) __asm volatile("wfi");
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = { (void *)0x20002000, Reset_Handler };
