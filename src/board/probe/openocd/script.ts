import type { ProbeLaunch } from "../server.ts";

/** Starts a reply on stderr, where it stays in order with the log that explains it. */
export const REPLY_MARK = "\x02";

/** One Tcl word that stands for exactly `text`, also inside braces. */
export function tclWord(text: string): string {
  const hex = (char: string): string => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`;
  return `"${text.replace(/[^ -~\u0080-\uffff]|["$[\\\]{}]/g, hex)}"`;
}

/**
 * Runs before the project's files, which may call `init` themselves. OpenOCD 0.11 finds a command by the name that
 * it is called by, so a command that was set aside gets its name back before it runs.
 *
 * Cores are resumed last to first, as the first one may expect the others to run.
 *
 * Whoever can reach one of OpenOCD's TCP ports can run programs as this user. So Tcl is on stdin, and there is a gdb
 * port only for a debugger.
 *
 * When gdb goes away, OpenOCD leaves the core halted and its breakpoints armed. `benchwire_release` undoes both.
 * It also gives gdb zeros for what it cannot read, unless it is told to report that.
 * Some target files reset the chip when gdb attaches, which would destroy what the debugger came to see.
 */
const PRELUDE = String.raw`
proc benchwire_call {script} {
  set failed [catch {uplevel #0 $script} result]
  puts stderr "\x02$failed [string map {\n { } \r { }} $result]"
  flush stderr
  return ""
}
proc benchwire_replace {name body} { rename $name benchwire_real_$name; proc $name args $body; return }
proc benchwire_restore {name} { rename $name {}; rename benchwire_real_$name $name }
proc benchwire_ports {} {
  foreach {service port} [list gdb $::benchwire_gdb_port telnet disabled tcl pipe] {
    if {[catch {$service port $port}]} { [format %s_port $service] $port }
  }
}
proc benchwire_serial {serial} {
  if {![catch {adapter serial $serial}]} return
  set driver [string map {- _} [adapter name]]
  if {![catch {[format %s_serial $driver] $serial}]} return
  if {[catch {[adapter name] serial $serial}]} { error "This adapter cannot be chosen by serial number" }
}
proc benchwire_read {address count} {
  if {[llength [info commands read_memory]]} { return [read_memory $address 32 $count] }
  mem2array words 32 $address $count
  for {set i 0} {$i < $count} {incr i} { lappend values $words($i) }
  return $values
}
proc benchwire_write {address width values} {
  if {[llength [info commands write_memory]]} { return [write_memory $address $width $values] }
  set count 0
  foreach value $values { set items($count) $value; incr count }
  array2mem items $width $address $count
}
proc benchwire_resume {} {
  set current [target current]
  foreach name [lreverse [target names]] {
    if {[$name curstate] eq "halted"} { targets $name; resume }
  }
  targets $current
  set ::benchwire_halted 0
}
proc benchwire_release {} {
  if {$::benchwire_halted} return
  set current [target current]
  foreach name [target names] {
    targets $name
    catch {
      set watched [regexp -all -inline {address: 0x[0-9a-f]+} [wp]]
      if {[llength $watched] || [string length [bp]]} { halt 5000; rbp all }
      foreach each $watched { rwp [lindex $each 1] }
    }
  }
  targets $current
  set ::benchwire_attached 0
  benchwire_resume
}
proc benchwire_serve_gdb {} {
  bindto 127.0.0.1
  foreach report {report_data_abort report_register_access_error} {
    if {[catch {gdb $report enable}]} { gdb_$report enable }
  }
  foreach name [target names] {
    set attach [$name cget -event gdb-attach]
    if {[regexp {^(cortex_m|hla_target)$} [$name cget -type]]} { set attach {halt 5000} }
    $name configure -event gdb-attach "set ::benchwire_attached 1; $attach"
    $name configure -event gdb-detach $::benchwire_on_detach
  }
}
set benchwire_halted 0
set benchwire_attached 0
benchwire_replace shutdown {
  if {$::benchwire_attached} { catch benchwire_release }
  if {$::benchwire_halted} { set ::benchwire_halted 0; catch {reset run} }
  benchwire_restore shutdown
  shutdown {*}$args
}
benchwire_ports`;

/** A project's openocd.cfg often ends with one of these, which exist only after `init`. */
const DISTURBING = "reset halt soft_reset_halt";

/**
 * OpenOCD's arguments. Its own `-f` pastes the path into Tcl, so files are loaded by `script`. Unless a flash or reset
 * follows, `reset`, `halt` and `connect_assert_srst` in the project's files are skipped. OpenOCD itself halts a RISC-V
 * core for a moment as it attaches.
 */
export function openocdArguments({ settings, mayReset, debug }: ProbeLaunch): string[] {
  const { commands = [], config = [], args = [], serial_number } = settings;
  const init = [
    "benchwire_restore init",
    "benchwire_ports",
    debug && "benchwire_serve_gdb",
    serial_number && `benchwire_serial ${tclWord(serial_number)}`,
    // Target files set their own speed, which would undo the project's.
    ...commands.filter((command) => /^adapter[ _](?:speed|khz) \d+$/.test(command)),
    !mayReset && "reset_config connect_deassert_srst",
    "init",
    !mayReset && `foreach name {${DISTURBING}} { benchwire_replace $name {} }`,
  ];
  const before = [
    `set benchwire_gdb_port ${debug ? 0 : "disabled"}`,
    // OpenOCD 0.12 crashes if a gdb-detach handler takes half a second, which leaves the core halted. So the release is
    // a call of its own, or part of `shutdown`. On Windows a killed server causes neither.
    `set benchwire_on_detach {${process.platform === "win32" ? "benchwire_release" : ""}}`,
    // A batch file cannot pass on a line break, and some installations start OpenOCD through one.
    PRELUDE.trim().replaceAll("\n", ";"),
    `benchwire_replace init {${init.filter(Boolean).join("; ")}; return}`,
    // A `program` in the project's files would flash an image that nobody asked for.
    "benchwire_replace program {}",
    ...commands,
    ...config.map((file) => `script ${tclWord(file)}`),
  ];
  const after = ["init", ...(mayReset ? [] : [`foreach name {${DISTURBING}} { benchwire_restore $name }`])];
  const asCommands = (scripts: string[]): string[] => scripts.flatMap((script) => ["-c", script]);
  return [...asCommands(before), ...args, ...asCommands(after)];
}
