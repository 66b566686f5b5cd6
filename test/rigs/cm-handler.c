// Firmware for QEMU's mps2-an385 that prints its own crashes: "f" faults, and "a" fails newlib's assert.
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define CFSR REGISTER(0xe000ed28)
#define BFAR REGISTER(0xe000ed38)

int _write(int file, const char *bytes, int count) {
  for (int index = 0; index < count; index++) {
    while (UART_STATE & 1) {}
    UART_DATA = bytes[index];
  }
  return count;
}

void report(uint32_t *frame) {
  printf("HardFault!\r\nlr=0x%lx pc=0x%lx CFSR=0x%lx BFAR=0x%lx\r\n", frame[5], frame[6], CFSR, BFAR);
  for (;;) {}
}

__attribute__((naked)) void HardFault_Handler(void) {
  __asm__("mrs r0, msp\n b report");
}

__attribute__((noinline)) uint32_t load(uint32_t address) {
  return REGISTER(address); // the load
}

void Reset_Handler(void) {
  UART_CONTROL = 3;
  printf("boot\r\n");
  for (;;) {
    while (!(UART_STATE & 2)) {}
    char key = UART_DATA;
    assert(key != 'a'); // the assert
    if (key == 'f') UART_DATA = load(0x7000f000); // the call
  }
}

__attribute__((section(".vectors"))) void *const vectors[] = {(void *)0x20010000, Reset_Handler, 0, HardFault_Handler};
