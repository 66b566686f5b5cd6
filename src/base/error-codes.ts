// Every error code, with its meaning and next step. These are only types, from which the reference is generated.

/** Any call */
interface CallErrors {
  /** An argument is missing, unknown or wrong. @next Correct the one that the message names. */
  invalid_argument: never;
  /** The call asks for more than a limit allows. @next Ask for less, or split the work. */
  limit_exceeded: never;
  /** This connection, board or driver cannot do that. @next Use the other way that the hint gives. */
  unsupported: never;
  /** `benchwire.toml` has a mistake, or is misnamed. @next Correct the line. No restart is needed. */
  invalid_config: never;
  /** `--tools` leaves the tool out, or it needs a guard. @next Check the server's flags. */
  tool_not_offered: never;
  /** No job has that id. @next `status` lists them. Jobs end with the server. */
  unknown_job: never;
  /** The caller cancelled the call. @next Call again if needed. */
  cancelled: never;
  /** Another server keeps a shared file locked. @next Try again, or end that server. */
  lock_timeout: never;
  /** Benchwire did not expect this. @next Check `status`, and report it if it recurs. */
  internal_error: never;
}

/** Ports and programs */
interface ConnectionErrors {
  /** No connection or journal has that name, or none is open. @next `open` or `spawn` one. */
  unknown_connection: never;
  /** Several connections could be meant. @next Give `connection`. */
  ambiguous_connection: never;
  /** Another open connection has that name. @next Choose another `name`, or close that one. */
  name_in_use: never;
  /** The port, host or QEMU machine is not there. @next Check the cable and `list_ports`. */
  port_not_found: never;
  /** Several boards could be meant. @next Give `port`. */
  ambiguous_port: never;
  /** Another program, connection, flasher or transfer has the port. @next Wait for it, or close it. */
  port_busy: never;
  /** This user may not open the port or probe. @next Join its group or add a udev rule, as the hint says. */
  permission_denied: never;
  /** The port, probe or emulator went away. @next Check the cable and `status`. A port reconnects by itself. */
  disconnected: never;
  /** The program or emulated firmware has ended. @next Read its output, then `spawn` or `reset`. */
  exited: never;
  /**
   * The device took no more bytes, or an earlier call kept the connection.
   * @next Check flow control. The message says how much was sent.
   */
  write_timeout: never;
  /** An RFC 2217 server did not acknowledge a setting. @next Try again, and check that it supports the setting. */
  no_answer: never;
  /** A Modbus reply does not fit the request. @next Read the address to check. It may be a late reply. */
  unexpected_reply: never;
  /** `spawn`'s program or `cwd` does not exist. @next Give its full path. No shell runs it. */
  program_not_found: never;
  /** The system gave the program no terminal or process. @next Close some connections, and try again. */
  spawn_failed: never;
}

/** Builds, boards and probes */
interface FirmwareErrors {
  /** The folder holds no known kind of project. @next Give `project`, or `build` under `[firmware]`. */
  project_not_found: never;
  /**
   * A compiler, flasher, gdb or emulator cannot be run.
   * @next Install it on the server's `PATH`. `benchwire doctor` checks.
   */
  toolchain_missing: never;
  /** No firmware ELF was found. @next Give `target`, or `elf` under `[firmware]`. */
  no_elf: never;
  /** The build makes several firmware ELFs. @next Give `target`, or `elf` under `[firmware]`. */
  ambiguous_elf: never;
  /** The flashed ELF could not be copied to the state folder. @next Free some space there. */
  elf_not_kept: never;
  /** The build or flash log cannot be written. @next Free some space, or give another `--state-dir`. */
  log_not_writable: never;
  /** The image is damaged, or is not for this board. @next Check the target and the linker script. */
  invalid_image: never;
  /** The `reset` command under `[firmware]` failed. @next Run it by hand, and correct it. */
  reset_failed: never;
  /** The command under `[power]` failed. @next Run it by hand, and correct it. */
  power_failed: never;
  /** QEMU did not start, or ended. @next Check `args` under `[qemu]`, and the machine. */
  emulator_failed: never;
  /** `[probe]` is missing, incomplete or wrong. @next Add the lines that the hint gives. */
  probe_config: never;
  /** The probe or gdb server is not there. @next Check the cable, `serial_number` and `address`. */
  probe_not_found: never;
  /** Several probes could be meant. @next Set `serial_number` under `[probe]`. */
  ambiguous_probe: never;
  /** Another debugger has the probe. @next End that session. */
  probe_busy: never;
  /** The probe's server failed in another way. @next Read its words in the message. Check power and cables. */
  probe_failed: never;
  /** The probe works, but the chip does not answer. @next Check power and debug wires, or connect under reset. */
  chip_not_responding: never;
  /** The chip's flash is protected. @next Ask the user: unlocking erases the whole chip. */
  chip_locked: never;
  /** The chip is not the configured one, or not the ELF's. @next Check the board and `[probe]`. */
  wrong_chip: never;
  /** The image lies outside the chip's flash. @next Correct the flash origin in the linker script. */
  wrong_address: never;
  /** The chip does not hold the image after writing. @next Check the flash origin and the server's chip. */
  verify_failed: never;
}

/** Debugging and bisecting */
interface DebugErrors {
  /** gdb ended, hung or asked for input. @next Change `commands`, or raise `timeout_ms`. */
  gdb_failed: never;
  /** The ELF has no such function, variable or line. @next Check the spelling. Unused code is dropped. */
  unknown_symbol: never;
  /** The ELF is stripped, or was built without `-g`. @next Build with `-g`, and `flash`. */
  no_debug_info: never;
  /** The chip has no comparator left. @next Give fewer in `break` and `watch`. */
  too_many_breakpoints: never;
  /** A `flash` or `reset` ended a waiting `debug`. @next Call `debug` again. */
  interrupted: never;
  /** `dump` found no printed crash. @next Leave `dump` out to see the live board. */
  no_crash: never;
  /** The core dump is damaged, or of an unknown format. @next Capture it again, whole. */
  invalid_core: never;
  /** The SVD file cannot be used. @next Correct it, or set another `svd` under `[firmware]`. */
  invalid_svd: never;
  /** Another bisect of this repository is running. @next Wait for it, or cancel its job. */
  busy: never;
  /** A git command of a bisect failed. @next Check the repository with `git status`. */
  git_failed: never;
}

/** Guards and approval */
interface GuardErrors {
  /** `--read-only` forbids it. @next Ask the user to start without that flag. */
  read_only: never;
  /** `--allowlist` excludes the port. @next Open an allowed one, or ask the user. */
  port_not_allowed: never;
  /** A guard's rule or `[spawn]` refuses it. @next Tell the user. No approval overrides this. */
  denied: never;
  /** The pin is reserved, or is not a plain decimal. @next Use another pin. */
  pin_forbidden: never;
  /** The guard's `i2c_write` lacks the address. @next Ask the user to add it. */
  address_not_whitelisted: never;
  /** The value is out of bounds, or too far from the last. @next Choose one in the range that the error gives. */
  setpoint_out_of_range: never;
  /** `min_interval_ms` has not passed. @next Wait as long as the hint says. */
  setpoint_too_soon: never;
  /** The action needs an approval that this call cannot ask for. @next Repeat it for a preview, or split the step. */
  approval_required: never;
  /** Nobody has approved the dry run yet. @next Have the user run `benchwire approve`, then repeat the call. */
  approval_pending: never;
  /** The user or their client said no. @next Stop, and tell the user. */
  approval_declined: never;
  /** A program that Benchwire started tried to approve. @next Approve in a terminal of your own. */
  approval_needs_person: never;
  /**
   * There is no terminal in which to ask.
   * @next Use one, or give the guard `allow`, `permit` or `approval = "token"`.
   */
  approval_needs_terminal: never;
  /** The token is unknown, used, expired or for another call. @next Repeat the call without it for a new dry run. */
  invalid_token: never;
}

/** Files, transfers and profiles */
interface FileErrors {
  /** The path leaves the project, or names a file that may not be replaced. @next Give another path in the project. */
  path_not_allowed: never;
  /** The project has no such file. @next Give its path from the project folder. */
  file_not_found: never;
  /** The file exists, and is never overwritten. @next Choose another name. */
  file_exists: never;
  /** The file cannot be read or written. @next Check permissions and free space. */
  file_error: never;
  /** The capture folder cannot be written. @next It needs space, and hard links, which FAT lacks. */
  capture_failed: never;
  /** A newer Benchwire wrote this journal. @next Update, or use another connection name. */
  journal_too_new: never;
  /** The device shows no prompt that can be used. @next Log in, or end the running program. */
  no_prompt: never;
  /** No MicroPython REPL answered. @next Check the firmware and the baud rate. */
  no_repl: never;
  /** The device refused a file operation. @next Check `remote_path` and its free space. */
  device_error: never;
  /** The other end did not begin, or fell silent. @next Start it with `command`, or raise `timeout_ms`. */
  transfer_timeout: never;
  /** The other end gave up. @next `read` shows why. `rb` needs `-y` to replace a file. */
  transfer_cancelled: never;
  /**
   * `command` ended at once, or the data kept arriving damaged.
   * @next Check `command`, the wiring and the baud rate.
   */
  transfer_failed: never;
  /** No profile has that name. @next `profile` with action `list` shows them. */
  unknown_profile: never;
  /** A profile has that name already. @next Give `overwrite`, or another name. */
  profile_exists: never;
  /** An open connection uses the profile. @next Close it first. */
  profile_in_use: never;
  /** The profile changed in the meantime. @next List it, and try again. */
  revision_conflict: never;
  /** `profiles.toml` is corrupt or too new. @next Correct it. Ports open without profiles meanwhile. */
  profiles_unreadable: never;
  /** `profiles.toml` cannot be written. @next Check its folder, or give `--profiles-path`. */
  profiles_unwritable: never;
  /** No recorded call can be exported as a step. @next Make calls that write or wait, or widen `since`. */
  no_steps: never;
  /** A newer Benchwire wrote this steps file. @next Update. */
  steps_too_new: never;
  /** In a JUnit report: `benchwire run` was killed, or still runs. @next Run it again. */
  unfinished: never;
}

/** Servers and commands */
interface ServerErrors {
  /**
   * No server runs in this project, or none has that pid.
   * @next Start one. Give the same `-C` and `--state-dir` as it has.
   */
  no_server: never;
  /** Several servers could be meant. @next Name a connection, or give `--pid`. */
  ambiguous_server: never;
  /** The project has a shared bench already. @next Use it, or run `benchwire stop`. */
  already_running: never;
  /** The running server has other flags. @next Give the same, or stop it. */
  bench_differs: never;
  /** The running server is another version. @next Run `benchwire stop`, or restart its client. */
  other_version: never;
  /** The server stopped, or did not start. @next Open the connections again. `log` has their output. */
  bench_ended: never;
  /** The server is suspended, or its socket is gone. @next Resume or end that process. */
  bench_not_answering: never;
  /** This client has disconnected. @next Connect again. */
  client_closed: never;
  /** The local socket cannot be opened. @next Give `--state-dir` a folder of your own on a local disk. */
  no_socket: never;
  /** The HTTP address is taken, or is not this machine's. @next Give another `--bind`. Port 0 takes a free one. */
  cannot_listen: never;
  /** `init` found an entry that differs. @next Keep it, or give `--force`. */
  already_configured: never;
  /** A step of the demo went wrong. @next Run `benchwire doctor`. */
  demo_failed: never;
}

export type ErrorCode = keyof (CallErrors &
  ConnectionErrors &
  FirmwareErrors &
  DebugErrors &
  GuardErrors &
  FileErrors &
  ServerErrors);
