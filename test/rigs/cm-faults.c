// Usage: as cm-demo.c, for any Cortex-M. Add -DSTM32 for stm32vldiscovery, or -DNRF51 for microbit; otherwise mps2.
// Firmware whose faults print nothing. Each key of `act` is one of them, and -DAT_BOOT="'b'" acts after the banner.
// The handlers have no conventional names. -DPRINTS makes the handler print a dump as Zephyr does, slowly.
// -DRESET=0 locks the core up at once.
#include <stdint.h>
#define REG(address) (*(volatile uint32_t *)(address))
#define KEEP __attribute__((noipa))
#define CFSR REG(0xe000ed28)
#define SHCSR REG(0xe000ed24)
#define RECOVER 0x600d600d
#ifndef RESET
#define RESET Reset_Handler
#endif
#define NO_MEMORY 0x6000f000
#if defined STM32
#define UART_ENABLE REG(0x4001380c) = 0x200c
#define UART_PUT(c) REG(0x40013804) = c
#define UART_GET (REG(0x40013800) & 32 ? REG(0x40013804) : 0)
#elif defined NRF51
#define UART_ENABLE REG(0x40002500) = 4, REG(0x40002000) = 1, REG(0x40002008) = 1
#define UART_PUT(c) REG(0x4000251c) = c
#define UART_GET (REG(0x40002108) ? (REG(0x40002108) = 0, REG(0x40002518)) : 0)
#else
#define UART_ENABLE REG(0x40004010) = 16, REG(0x40004008) = 3
#define UART_PUT(c) REG(0x40004000) = c
#define UART_GET (REG(0x40004004) & 2 ? REG(0x40004000) : 0)
#endif

volatile uint32_t ticks, zero, recovers, fault_in_tick;
static uint64_t task_stack[64];

static void say(const char *text) { while (*text) UART_PUT(*text++); }
KEEP int load(uint32_t address) {
  return REG(address) + 1; // the load
}
KEEP int call(int (*callback)(void)) {
  int result = callback(); // the call
  return result + 1;
}
KEEP int recurse(int depth) {
  volatile int pad[8];
  pad[0] = depth;
  return recurse(depth + 1) + pad[0];
}
KEEP void task(int null) {
  volatile int result = null ? call(0) : load(NO_MEMORY);
  for (;;) result++;
}
KEEP void start_task(int null, void *stack, void (*entry)(int)) {
  register int r0 __asm("r0") = null;
  __asm volatile("msr psp, %0; msr control, %1; isb; blx %2" : : "r"(stack), "r"(2), "r"(entry), "r"(r0) : "lr");
}
KEEP void overflow(int depth) { zero = recurse(depth); }
KEEP void smash(void) {
  volatile uint32_t words[2];
  say("");
  for (volatile uint32_t *word = words; word < words + 8; word++) *(volatile uint32_t *)(uintptr_t)word = 0x61616161;
}
KEEP void hang(void) {
  while (!zero) {} // the hang
}

KEEP void act(int key) {
  if (key == 'b') load(NO_MEMORY);
  if (key == 'n') call(0);
  if (key == 'u') __asm volatile("udf #0");
  if (key == 'k') __asm volatile("bkpt #1");
  if (key == 'c') smash();
  if (key == 'h') hang();
  if (key == 'p' || key == 'q') start_task(key == 'q', task_stack + 64, task);
  if (key == 's') start_task(0, (void *)0x20000800, overflow);
  if (key == 'i') fault_in_tick = 1;
#if __ARM_ARCH >= 7
  // BusFault gets its own handler, which SysTick outranks.
  if (key == 'B') { SHCSR |= 1 << 17; REG(0xe000ed18) = 0x8000; load(NO_MEMORY); }
  // The handler skips the instruction, and leaves CFSR set.
  if (key == 'r' || key == 'R') {
    recovers = RECOVER;
    do { __asm volatile("udf #0"); for (volatile int i = 0; i < 20000; i++) {} } while (key == 'R');
    recovers = 0;
  }
#endif
  say("done\r\n");
}

int main(void) {
  UART_ENABLE;
  REG(0xe000e014) = 250000 - 1; REG(0xe000e010) = 7;
#ifdef __ARM_FP
  static volatile float gain = 1.5f;
  gain *= 2; // From here on, exceptions push the FPU's registers too.
#endif
  say("faults boot\r\n");
#ifdef AT_BOOT
  act(AT_BOOT);
#endif
  for (;;) {
    int key = UART_GET;
    if (key > ' ') act(key);
    else __asm volatile("wfi");
  }
}

extern uint32_t data_image[], data_start[], data_end[], bss_end[], stack_top[];
void Reset_Handler(void) {
  volatile uint32_t *to = data_start;
  for (uint32_t *from = data_image; to < data_end;) *to++ = *from++;
  while (to < bss_end) *to++ = 0;
#ifdef __ARM_FP
  REG(0xe000ed88) = 15 << 20; __asm volatile("isb");
#endif
  main();
}
// The stand-in probe cannot read the PSP of a core that sleeps.
#ifdef STM32
KEEP void give_up(void) { for (;;) {} }
#else
KEEP void give_up(void) { for (;;) __asm volatile("wfi"); }
#endif
KEEP void trap(uint32_t *frame) {
  if (recovers == RECOVER) { frame[6] += 2; return; }
#ifdef PRINTS
  say("E: ***** BUS FAULT *****\r\n");
  for (volatile int i = 0; i < 20000000; i++) {}
  say("E: >>> ZEPHYR FATAL ERROR 0: CPU exception on CPU 0\r\nE: Halting system\r\n");
#endif
  give_up();
  zero = 0;
}
__attribute__((naked)) void vector3(void) { __asm volatile("mov r0, sp; ldr r1, =trap; bx r1; .ltorg"); }
void tick(void) { ticks += fault_in_tick ? load(NO_MEMORY) : 1; }
__attribute__((section(".vectors"), used)) static void *const vectors[16] = { stack_top, RESET, [3] = vector3, [5] = vector3, [15] = tick };
