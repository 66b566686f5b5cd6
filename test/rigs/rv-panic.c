// Usage: riscv64-unknown-elf-gcc -march=rv32imc_zicsr -mabi=ilp32 -Os -g -ffreestanding -nostdlib -Wl,-Ttext=0x42000020,-Tdata=0x3fc80000 rv-panic.c
// It really faults on QEMU, at an ESP32-C3's addresses, and prints its registers and stack as ESP-IDF does, by semihosting.
// -DDEEP overruns the 1 kB of stack, -DCALL=ADDRESS calls where there is no code, -DSMASH overwrites a return address,
// -DIN_ROM faults in code that the ELF lacks, and -DVIA_ROM is called back by such code.
#include <stdint.h>
#define KEEP __attribute__((noipa))
#define CSR(name) ({ uint32_t value; __asm volatile("csrr %0, " #name : "=r"(value)); value; })
#ifdef DEEP
#define BUFFER 1200
#else
#define BUFFER 40
#endif

uint32_t saved[32];
struct sample { int id; volatile int *value; } bad = { 7, (int *)0x7f000000 };
int calls;
const char version[] = "version 1.2.3";

// addi sp,sp,-32; sw ra,28(sp); jalr a2; lw ra,28(sp); addi sp,sp,32; ret. With no a2, the jalr is lw a0,0(a0).
KEEP int rom(volatile void *first, int second, void *function) {
  volatile uint32_t *code = (uint32_t *)0x40001000;
  const uint32_t words[] = { 0xfe010113, 0x00112e23, function ? 0x000600e7 : 0x00052503, 0x01c12083, 0x02010113, 0x00008067 };
  for (int i = 0; i < 6; i++) code[i] = words[i];
  return ((int (*)(volatile void *, int, void *))code)(first, second, function) + 1;
}

KEEP int decoy(int n) { return n + calls++; }
KEEP int stale(int n) { return decoy(n) * 3; }
KEEP int earlier(int n) { return stale(n) * 5; } // leaves return addresses behind in the stack
static inline __attribute__((always_inline)) int fetch(struct sample *s) { return *s->value; }
KEEP int read_sensor(struct sample *s, int scale) { return fetch(s) * scale; }
#if defined CALL
int (*volatile callback)(struct sample *, int) = (void *)CALL;
#define READ(s) callback(s, 10)
#elif defined IN_ROM
#define READ(s) rom(s->value, 10, 0)
#elif defined VIA_ROM
#define READ(s) rom(s, 10, read_sensor)
#elif defined SMASH
#define READ(s) (((volatile uint32_t *)__builtin_frame_address(0))[-1] = (uint32_t)decoy + 4, read_sensor(s, 10))
#else
#define READ(s) read_sensor(s, 10)
#endif
KEEP int filter(struct sample *s, int depth) { return (depth ? filter(s, depth - 1) : READ(s)) / (depth + 2); }
KEEP int forward(struct sample *s) { return filter(s, 2); } // a tail call
KEEP int poll(int id) { volatile char buffer[BUFFER]; buffer[0] = id; return forward(&bad) + buffer[0]; }
KEEP void app_main(void) { calls = earlier(1); calls += poll(7); }

__attribute__((naked, aligned(16))) static void host(int operation, const void *argument) {
  __asm(".option push; .option norvc; slli x0, x0, 31; ebreak; srai x0, x0, 7; .option pop; ret");
}
static void say(const char *text) { host(4, text); }
static void hex(uint32_t n) {
  char text[9];
  text[8] = 0;
  for (int i = 8; i--; n >>= 4) text[i] = "0123456789abcdef"[n & 15];
  say(text);
}

void panic(void) {
  static const char names[][9] = {
    "MEPC    ", "RA      ", "SP      ", "GP      ", "TP      ", "T0      ", "T1      ", "T2      ", "S0/FP   ", "S1      ",
    "A0      ", "A1      ", "A2      ", "A3      ", "A4      ", "A5      ", "A6      ", "A7      ", "S2      ", "S3      ",
    "S4      ", "S5      ", "S6      ", "S7      ", "S8      ", "S9      ", "S10     ", "S11     ", "T3      ", "T4      ",
    "T5      ", "T6      ", "MSTATUS ", "MTVEC   ", "MCAUSE  ", "MTVAL   ", "MHARTID " };
  uint32_t extra[] = { CSR(mstatus), CSR(mtvec), CSR(mcause), CSR(mtval), CSR(mhartid) };
  saved[0] = CSR(mepc);
  say("Guru Meditation Error: Core  0 panic'ed (");
  say(extra[2] == 5 ? "Load access fault" : extra[2] == 1 ? "Instruction access fault" : "Illegal instruction");
  say("). Exception was unhandled.\r\n\r\nCore  0 register dump:");
  for (int i = 0; i < 37; i++) {
    say(i % 4 ? "" : "\r\n"); say(names[i]); say(": 0x"); hex(i < 32 ? saved[i] : extra[i - 32]); say("  ");
  }
  say("\r\n\r\nStack memory:");
  for (uint32_t *word = (uint32_t *)saved[2], i = 0; i < 256; i++, word++) {
    if (i % 8 == 0) { say("\r\n"); hex((uint32_t)word); say(":"); }
    say(" 0x"); hex(*word);
  }
  say("\r\n\r\n");
  host(0x18, (void *)0x20026);
}

__asm(".text; .option push; .option norelax; .balign 4\n"
      "trap: csrw mscratch, t0; la t0, saved\n"
      ".irp n,1,2,3,4,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n sw x\\n, 4*\\n(t0)\n .endr\n"
      "csrr t1, mscratch; sw t1, 20(t0); li sp, 0x3fca0000; j panic\n"
      ".globl _start; _start: la gp, __global_pointer$; li sp, 0x3fc90000; la t0, trap; csrw mtvec, t0; call app_main; .option pop");
