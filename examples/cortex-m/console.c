#include "console.h"

#define RCC_APB2ENR REG(0x40021018)
#define GPIOA_CRH REG(0x40010804)
#define USART1_SR REG(0x40013800)
#define USART1_DR REG(0x40013804)
#define USART1_BRR REG(0x40013808)
#define USART1_CR1 REG(0x4001380c)
#define NVIC_ISER1 REG(0xe000e104)
#define RXNE (1 << 5)
#define TXE (1 << 7)

// One direction of an RTT channel, as probes expect it in memory.
typedef struct {
  const char *name;
  volatile char *data;
  uint32_t size;
  volatile uint32_t write, read;
  uint32_t flags;
} Ring;

// Probes look this name up in the ELF, or search RAM for the id.
struct {
  volatile char id[16];
  int32_t up_count, down_count;
  Ring up, down;
} _SEGGER_RTT;

static char up_data[512], down_data[32], uart_data[256];
static Ring uart_input = {.data = uart_data, .size = sizeof uart_data};

// A full ring drops the character, so the firmware also runs with no probe attached.
static void push(Ring *ring, char c) {
  uint32_t next = (ring->write + 1) % ring->size;
  if (next == ring->read) return;
  ring->data[ring->write] = c;
  ring->write = next;
}

static int pop(Ring *ring) {
  if (ring->read == ring->write) return -1;
  unsigned char c = ring->data[ring->read];
  ring->read = (ring->read + 1) % ring->size;
  return c;
}

static void init_ring(Ring *ring, char *data, uint32_t size) {
  ring->name = "Terminal";
  ring->data = data;
  ring->size = size;
}

void console_init(void) {
  RCC_APB2ENR |= 1 << 14 | 1 << 2;             // clocks of USART1 and port A
  GPIOA_CRH = (GPIOA_CRH & ~0xf0u) | 0xa0;     // PA9 is USART1's output
  USART1_BRR = CLOCK_HZ / 115200;
  USART1_CR1 = 1 << 13 | 1 << 5 | 1 << 3 | 1 << 2;  // on, interrupt on receipt, transmit, receive
  NVIC_ISER1 = 1 << (37 - 32);

  _SEGGER_RTT.up_count = _SEGGER_RTT.down_count = 1;
  init_ring(&_SEGGER_RTT.up, up_data, sizeof up_data);
  init_ring(&_SEGGER_RTT.down, down_data, sizeof down_data);
  // The id comes last, so that a probe never finds a block that is half made.
  __asm volatile("" ::: "memory");
  for (int i = 9; i >= 0; i--) _SEGGER_RTT.id[i] = "SEGGER RTT"[i];
}

void USART1_IRQHandler(void) {
  if (USART1_SR & RXNE) push(&uart_input, USART1_DR);
}

void console_put(char c) {
  push(&_SEGGER_RTT.up, c);
  while (!(USART1_SR & TXE)) {}
  USART1_DR = c;
}

void console_print(const char *text) {
  for (; *text; text++) {
    if (*text == '\n') console_put('\r');
    console_put(*text);
  }
}

void console_print_number(uint32_t number) {
  if (number > 9) console_print_number(number / 10);
  console_put('0' + number % 10);
}

int console_get(void) {
  int c = pop(&uart_input);
  return c >= 0 ? c : pop(&_SEGGER_RTT.down);
}
