// Usage: as rv-demo.c for QEMU's virt machine, with -march=rv32imc_zicsr. It faults at once, and prints nothing.
__attribute__((naked, aligned(4))) static void spin(void) { __asm volatile("1: j 1b"); }
__attribute__((noipa)) static void store(volatile int *to) { *to = 1; }

__attribute__((used)) static void run(void) {
  __asm volatile("csrw mtvec, %0" : : "r"(spin));
  for (;;) store((int *)0xf00010);
}

__attribute__((naked, section(".text.startup"))) void _start(void) { __asm volatile("li sp, 0x80004000\nj run"); }
