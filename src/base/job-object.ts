import { closeHandle, kernel32Function } from "./kernel32.ts";

export const createJob = kernel32Function("intptr_t __stdcall CreateJobObjectW(void *security, str16 name)");
export const assignToJob = kernel32Function("int __stdcall AssignProcessToJobObject(intptr_t job, intptr_t process)");
export const openProcess = kernel32Function(
  "intptr_t __stdcall OpenProcess(uint32_t access, int inherit, uint32_t pid)",
);
const terminateJob = kernel32Function("int __stdcall TerminateJobObject(intptr_t job, uint32_t exitCode)");
const queryJob = kernel32Function(
  "int __stdcall QueryInformationJobObject(intptr_t job, int kind, void *info, uint32_t size, void *written)",
);

const SET_QUOTA_AND_TERMINATE = 0x100 | 0x1;
/** JOBOBJECT_BASIC_ACCOUNTING_INFORMATION. */
const ACCOUNTING = { kind: 1, bytes: 48, activeProcesses: 40 };

/** A program on Windows and all that it starts from now on, also after their parents have ended. */
export class JobObject {
  private handle = createJob(null, null);

  constructor(pid: number) {
    const program = openProcess(SET_QUOTA_AND_TERMINATE, 0, pid);
    // The program has ended already.
    if (!program) return;
    assignToJob(this.handle, program);
    closeHandle(program);
  }

  get isEmpty(): boolean {
    const info = Buffer.alloc(ACCOUNTING.bytes);
    if (this.handle) queryJob(this.handle, ACCOUNTING.kind, info, info.length, null);
    return info.readUInt32LE(ACCOUNTING.activeProcesses) === 0;
  }

  kill(): void {
    if (this.handle) terminateJob(this.handle, 1);
  }

  /** Lets the remaining processes run. */
  close(): void {
    if (this.handle) closeHandle(this.handle);
    this.handle = 0;
  }
}
