// Tests that run on the chip. They print TAP, which needs no framework: a plan, and then one line for each test.
#include "tests.h"

#include "console.h"

#define CHECK(condition)                                       \
  do {                                                         \
    if (!(condition)) return (Failure){#condition, __LINE__};  \
  } while (0)
#define PASS ((Failure){0})

typedef struct {
  const char *condition;
  uint32_t line;
} Failure;

static volatile uint32_t initialised = 0x5eed, zeroed;

static Failure startup_copies_data(void) {
  CHECK(initialised == 0x5eed);
  return PASS;
}

static Failure startup_clears_bss(void) {
  CHECK(zeroed == 0);
  return PASS;
}

static Failure ram_keeps_every_bit(void) {
  volatile uint32_t word;
  for (uint32_t bit = 1; bit; bit <<= 1) {
    word = bit;
    CHECK(word == bit);
  }
  return PASS;
}

static Failure systick_interrupts(void) {
  uint32_t before = ticks;
  for (int wakes = 0; wakes < 100 && ticks == before; wakes++) __asm volatile("wfi");
  CHECK(ticks != before);
  return PASS;
}

static const struct {
  const char *name;
  Failure (*run)(void);
} tests[] = {
    {"startup copies .data", startup_copies_data},
    {"startup clears .bss", startup_clears_bss},
    {"RAM keeps every bit", ram_keeps_every_bit},
    {"SysTick interrupts", systick_interrupts},
};

void run_tests(void) {
  const uint32_t count = sizeof tests / sizeof *tests;
  console_print("1..");
  console_print_number(count);
  console_print("\n");
  for (uint32_t i = 0; i < count; i++) {
    Failure failure = tests[i].run();
    console_print(failure.condition ? "not ok " : "ok ");
    console_print_number(i + 1);
    console_print(" - ");
    console_print(tests[i].name);
    console_print("\n");
    if (!failure.condition) continue;
    console_print("# " __FILE__ ":");
    console_print_number(failure.line);
    console_print(": ");
    console_print(failure.condition);
    console_print("\n");
  }
}
