// What runtimes and firmwares print when they die, written for these tests in the shapes that their sources print.

export const MBED_FAULT = `++ MbedOS Fault Handler ++

FaultType: HardFault

Context:
R0   : 00000010
R12  : 00000000
SP   : 20002F80
LR   : 08001235
PC   : 08001100
xPSR : 61000000
CPUID: 410FC241
HFSR : 40000000
MMFSR: 00000000
BFSR : 00000082
UFSR : 00000000
BFAR : 00000010
Mode : Thread
Priv : Privileged
Stack: PSP

-- MbedOS Fault Handler --
`;

export function mbedError(message: string, file = ""): string {
  return `++ MbedOS Error Info ++
Error Status: 0x80FF0144 Code: 324 Module: 255
Error Message: ${message}
Location: 0x8002A3D
${file}Error Value: 0x0
Current Thread: main Id: 0x20001F48 Entry: 0x8003001 StackSize: 0x1000 StackMem: 0x20000F48 SP: 0x20001EC0 
For more info, visit: https://mbed.com/s/error?error=0x80FF0144&tgt=NUCLEO_F401RE
-- MbedOS Error Info --
`;
}

export const ESP_BACKTRACE = `====================== PANIC ======================
panicked at src/main.rs:12:5:
no sensor

Backtrace:

0x42000100
0x42000200
`;

export function traceback(exception = "OSError: [Errno 19] ENODEV", outermost = "main.py"): string {
  return `Traceback (most recent call last):
  File "${outermost}", line 7, in <module>
  File "lib/bme.py", line 31, in read
${exception}
`;
}
export const PYTHON_BANNER = "MicroPython v1.22.0 on 2024-01-01; board with ESP32\n";

export const NUTTX_FAULT = `arm_hardfault: Hard Fault escalation:
arm_hardfault: PANIC!!! Hard Fault!:
arm_hardfault: \tIRQ: 3 regs: 0x20003a10
arm_hardfault: \tCFSR: 00008200 HFSR: 40000000 DFSR: 00000000 BFAR: 00000010 AFSR: 00000000
dump_assert_info: Current Version: NuttX  12.7.0 0a1b2c3d Jan  1 2025 10:00:00 arm
dump_assert_info: Assertion failed panic: at file: armv7-m/arm_hardfault.c:175 task: pump process: pump 0x8004001
up_dump_register: R0: 00000010 R1: 00000000 R2: 00000001  R3: 00000000
up_dump_register: IP: 00000000 SP: 20003ae8 LR: 08001235  PC: 08001100
dump_stackinfo: User Stack:
dump_stackinfo:   base: 0x20003300
stack_dump: 0x20003ac8: 00000000 08001235 00000000 00000000 00000000 00000000 00000000 00000000
sched_dumpstack: backtrace| 3: 0x08000a10 0x08001100 0x08001234
sched_dumpstack: backtrace| 3: 0x08004020
dump_tasks:    PID GROUP PRI POLICY   TYPE    NPX STATE   EVENT      SIGMASK          STACKBASE  STACKSIZE   COMMAND
dump_task:       0     0   0 FIFO     Kthread -   Ready              0000000000000000 0x20001000      1000   Idle_Task
sched_dumpstack: backtrace| 0: 0x08000500
`;

export const RIOT_FAULT = `Context before hardfault:
   r0: 0x00000010
  r12: 0x00000000
   lr: 0x08001235
   pc: 0x08001100
  psr: 0x61000000

FSR/FAR:
 CFSR: 0x00008200
 HFSR: 0x40000000
 BFAR: 0x00000010
Misc
EXC_RET: 0xfffffffd
Active thread: 1 "main"
Attempting to reconstruct state for debugging...
In GDB:
  set $pc=0x8001100
  frame 0
  bt
*** RIOT kernel panic:
HARD FAULT HANDLER

\tpid | name                 | state    Q | pri | stack  ( used) ( free)
\t  1 | main                 | running  Q |   7 |   1536 (  412) ( 1124)

*** halted.
`;

/** The same fault, as firmwares' own handlers print it. */
export const OWN_HANDLERS = [
  "HardFault!\nlr=0x8001235 pc=0x8001100 CFSR=0x8200 BFAR=0x10\n",
  "*** HARD FAULT *** PC: 0x08001100, LR: 0x08001235, CFSR: 0x00008200, BFAR: 0x00000010\n",
  "[Hard fault handler - all numbers in hex]\nR0 = 10\nLR [R14] = 8001235  subroutine call return address\nPC [R15] = 8001100  program counter\nBFAR = 10\nCFSR = 8200\n",
  "[HardFault]\n- Stack frame:\n R0  = 10\n LR  = 8001235\n PC  = 8001100\n- FSR/FAR:\n CFSR = 8200\n BFAR = 10\n- Misc\n LR/EXC_RETURN= fffffffd\n",
  "In Hard Fault Handler\nSCB->HFSR = 0x40000000\nForced Hard Fault\nSCB->CFSR = 0x00008200\nSCB->BFAR = 0x00000010\nstacked_lr = 0x08001235\nstacked_pc = 0x08001100\n",
  "HardFault_Handler\nr0       lr       pc       cfsr     bfar\n00000010 08001235 08001100 00008200 00000010\n",
  "hard_fault: LR 0xFFFFFFF9\nR14 08001235\nR15 08001100\nBFSR 00000082\nBFAR 00000010\n",
  'Fault: HardFault\n{"pc":"0x08001100","lr":"0x08001235","cfsr":"0x8200","bfar":"0x10"}\n',
  "HardFault at 0x08001100 (lr 0x08001235) CFSR 0x8200 BFAR 0x10\n",
  "FAULT!\npc=0x08001100 lr=0x08001235\nCFSR=0x00008200 BFAR=0x00000010\n",
];

export const LINUX_MIPS = `CPU 0 Unable to handle kernel paging request at virtual address 00000020, epc == 83001010, ra == 83002020
Oops[#1]:
CPU: 0 PID: 7 Comm: appd Not tainted 5.15.0 #0
${[0, 4, 8, 12, 16, 20, 24, 28].map((row) => `$${String(row).padStart(2)}   : 00000000 00000000 00000000 00000000`).join("\n")}
Hi    : 00000000
Lo    : 00000000
epc   : 83001010 led_set+0x10/0x40 [leds]
ra    : 83002020 led_probe+0x20/0x80 [leds]
Status: 1100fc03\tKERNEL EXL IE
Cause : 00800008 (ExcCode 02)
BadVA : 00000020
PrId  : 00019750 (MIPS 74Kc)
Stack : 00000000 00000000 00000000 00000000
${"        00000000 00000000 00000000 00000000\n".repeat(6)}        ...
Call Trace:
[<83001010>] led_set+0x10/0x40 [leds]
[<83002020>] led_probe+0x20/0x80 [leds]
---[ end trace 0000000000000000 ]---
Kernel panic - not syncing: Fatal exception
`;

export const LINUX_RISCV = `Oops - load access fault [#1]
Modules linked in:
CPU: 1 PID: 88 Comm: appd Not tainted 6.6.0 #1
epc : led_set+0x10/0x40
 ra : led_probe+0x20/0x80
epc : ffffffff80001010 ra : ffffffff80002020 sp : ff20000000003e00
${" s1 : 0000000000000000 a0 : 0000000000000020 a1 : 0000000000000000\n".repeat(9)}status: 0000000200000120 badaddr: 0000000000000020 cause: 0000000000000005
[<ffffffff80001010>] led_set+0x10/0x40
[<ffffffff80002020>] led_probe+0x20/0x80
---[ end trace 0000000000000000 ]---
`;
