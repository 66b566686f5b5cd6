// A small shell for an STM32F100, on QEMU or on a real board.
#include <stdbool.h>

#include "console.h"
#include "tests.h"

#define SYST_CSR REG(0xe000e010)
#define SYST_RVR REG(0xe000e014)
#define SCB_AIRCR REG(0xe000ed0c)

volatile uint32_t ticks;

void SysTick_Handler(void) { ticks++; }

static bool equals(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return *a == *b;
}

// With faults masked, an undefined instruction has no handler to go to.
__attribute__((noipa)) static void lock_up(void) { __asm volatile("cpsid f; udf #0"); }

// Nothing is mapped here, so the read is a bus fault. HardFault_Handler prints nothing.
__attribute__((noipa)) static uint32_t read_sensor(void) { return REG(0x6000f000) + 1; }

static void run(const char *command) {
  if (equals(command, "ticks")) {
    console_print("ticks=");
    console_print_number(ticks);
    console_print("\n");
  } else if (equals(command, "test")) {
    run_tests();
  } else if (equals(command, "reboot")) {
    SCB_AIRCR = 0x05fa0004;
    for (;;) {}
  } else if (equals(command, "fault")) {
    console_print_number(read_sensor());
  } else if (equals(command, "lockup")) {
    lock_up();
  } else if (*command) {
    console_print("commands: ticks, test, reboot, fault, lockup\n");
  }
}

int main(void) {
  static char line[32];
  unsigned length = 0;
  int previous = 0;

  console_init();
  SYST_RVR = CLOCK_HZ / 100 - 1;
  SYST_CSR = 7;
  console_print("cortex-m example ready\n> ");
  for (;;) {
    int c = console_get();
    if (c < 0) {
      __asm volatile("wfi");
      continue;
    }
    if (c == '\r' || (c == '\n' && previous != '\r')) {
      line[length] = 0;
      length = 0;
      console_print("\n");
      run(line);
      console_print("> ");
    } else if (c >= ' ' && length < sizeof line - 1) {
      console_put(line[length++] = c);
    }
    previous = c;
  }
}
