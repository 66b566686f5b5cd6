// One console on two links: USART1 at 115200 baud (PA9 and PA10), and RTT channel 0 through a debug probe.
#pragma once

#include <stdint.h>

#define REG(address) (*(volatile uint32_t *)(address))
#define CLOCK_HZ 8000000  // the internal oscillator, which runs the chip after a reset

void console_init(void);
void console_put(char c);
void console_print(const char *text);
void console_print_number(uint32_t number);
// The next character from either link, or -1.
int console_get(void);
