// Usage: as cm-demo.c with -DSTM32, and -Og. Firmware for the debugger's tests, whose bugs print no cause.
// Keys: h hang, o overwrite `limit`, e recurse deeply, c corrupt the stack, p run on the process stack, r reset,
// f lose an argument, l lockup, w sleep for good, b bus fault. Other keys are kept in `typed`.
#include <stdint.h>
#ifndef BANNER
#define BANNER "bugs boot"
#endif
#define REG(address) (*(volatile uint32_t *)(address))
#define KEEP __attribute__((noipa))
#define UART_DATA REG(0x40013804)
#define BUMP (gain += 1)
#define NEXT_RAW (++raw)

volatile uint32_t ticks, beats, ready;
int gain = 1;
char typed[16];
struct { char name[4]; int limit; } config = { "fan", 80 };
const uint16_t table[300] = { 1, 2, 3, [299] = 4 };
static uint64_t task_stack[32];

static void say(const char *text) { while (*text) UART_DATA = *text++; }
KEEP int scale(int raw) {
  int scaled = raw * gain;
  return scaled + table[raw % 300];
}
KEEP void heartbeat(void) {
  int value = scale(beats);
  beats++;
  say(value < 0 ? "negative\r\n" : "beat\r\n");
}
KEEP void wait_ready(int device) {
  while (!ready) {}
}
KEEP void set_name(char *to, int length) {
  to[length] = 0; // one too far
  ticks += length;
}
KEEP int descend(int depth) {
  if (depth == 300) for (;;) {}
  return descend(depth + 1) + ticks;
}
KEEP void smash(void) {
  volatile uint32_t words[2];
  for (volatile uint32_t *word = words; word < words + 8; word++) *(volatile uint32_t *)(uintptr_t)word = 0x41414141;
  wait_ready(0);
}
KEEP __attribute__((optimize("O2"))) void forget(int lost) {
  __asm volatile("movs r0, #0; movs r1, #0; movs r2, #0; movs r3, #0" : : : "r0", "r1", "r2", "r3");
  for (;;) {}
}
KEEP void task(void) { for (;;) {} }

int main(void) {
  REG(0x4001380c) = 0x200c;
  REG(0xe000e014) = 250000 - 1; REG(0xe000e010) = 7; // about 100 Hz
  say(BANNER "\r\n");
  for (uint32_t due = 0, count = 0;;) {
    int key = REG(0x40013800) & 32 ? UART_DATA : 0;
    if (ticks >= due) { due = ticks + 5; heartbeat(); }
    if (key == 'h') { say("hang\r\n"); wait_ready(7); }
    else if (key == 'o') set_name(config.name, sizeof config.name);
    else if (key == 'e') { say("deep\r\n"); descend(0); }
    else if (key == 'c') { say("smash\r\n"); smash(); }
    else if (key == 'f') { say("forget\r\n"); forget(key + ticks); }
    else if (key == 'p') __asm volatile("msr psp, %0; msr control, %1; isb; bl task" : : "r"(task_stack + 32), "r"(2));
    else if (key == 'r') REG(0xe000ed0c) = 0x05fa0004;
    else if (key == 'l') __asm volatile("cpsid f; udf #0");
    else if (key == 'w') { say("sleep\r\n"); REG(0xe000e010) = 0; for (;;) __asm volatile("wfi"); }
    else if (key == 'b') gain = REG(0x60000000);
    else if (key) typed[count++ % 15] = key;
    else __asm volatile("wfi");
  }
}

extern uint32_t data_image[], data_start[], data_end[], bss_end[], stack_top[];
void Reset_Handler(void) {
  volatile uint32_t *to = data_start;
  for (uint32_t *from = data_image; to < data_end;) *to++ = *from++;
  while (to < bss_end) *to++ = 0;
  main();
}
void HardFault_Handler(void) { for (;;) {} }
void SysTick_Handler(void) { ticks++; }
__attribute__((section(".vectors"), used)) static void *const vectors[16] = { stack_top, Reset_Handler, [3] = HardFault_Handler, [15] = SysTick_Handler };
