#include <stdint.h>

#define USART1_IRQ 37

extern uint32_t data_image[], data_start[], data_end[], bss_end[], stack_top[];

int main(void);
void SysTick_Handler(void);
void USART1_IRQHandler(void);

void Reset_Handler(void) {
  volatile uint32_t *to = data_start;
  for (const uint32_t *from = data_image; to < data_end;) *to++ = *from++;
  while (to < bss_end) *to++ = 0;
  main();
}

void HardFault_Handler(void) {
  for (;;) __asm volatile("wfi");
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {
    stack_top, Reset_Handler, [3] = HardFault_Handler, [15] = SysTick_Handler, [16 + USART1_IRQ] = USART1_IRQHandler,
};
