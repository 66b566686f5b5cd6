#pragma once

#include <stdint.h>

// SysTick interrupts since the reset.
extern volatile uint32_t ticks;

void run_tests(void);
