"""A model of a USB serial chip, plugged into the guest's vhci-hcd for the real driver to bind. Guest only.

COMMAND is the board, as for ptyport.py: the wire is its stdin and stdout, and line changes are on its fd 3.
It prints JSON: the port's path once udev has set it up, each change of the lines or the format, and all data from the
host. The end of stdin unplugs it.
"""

import argparse
import contextlib
import glob
import json
import os
import select
import socket
import struct
import subprocess
import sys
import threading
import time

VHCI = "/sys/devices/platform/vhci_hcd.0"
PARITIES = ["none", "odd", "even", "mark", "space"]
BULK_ENDPOINTS = "07058202400000 07050202400000"
NOTIFY_ENDPOINT = "070581030800ff"
# USB/IP's commands and statuses.
UNLINK, SUBMITTED, UNLINKED = 2, 3, 4
STALLED, CANCELLED = -32, -104
GET_DESCRIPTOR = 6

state = {"dtr": False, "rts": False, "break": False, "baud": 9600, "data_bits": 8, "parity": "none", "stop_bits": 1}


def report(fields):
    os.write(sys.stdout.fileno(), json.dumps(fields).encode() + b"\n")


def wait_for(find):
    while not (found := find()):
        time.sleep(0.1)
    return found


def report_path(device):
    """udev writes a port's record when it has set the group and made the links."""
    (tty,) = wait_for(lambda: glob.glob(f"{device}:1.0/tty/tty*") or glob.glob(f"{device}:1.0/ttyUSB*/tty/tty*"))
    wait_for(lambda: os.path.exists(f"{tty}/dev"))
    with open(f"{tty}/dev") as number:
        record = f"/run/udev/data/c{number.read().strip()}"
    wait_for(lambda: os.path.exists(record) and udev_is_idle())
    report({"path": f"/dev/{os.path.basename(tty)}"})


def udev_is_idle():
    return not os.path.exists("/run/udev/queue")


def set_masked_lines(value):
    """The high byte says which lines the low byte sets."""
    state.update({line: bool(value & bit) for line, bit in (("dtr", 1), ("rts", 2)) if value >> 8 & bit})


def set_format(data_bits, parity, two_stop_bits):
    state.update(data_bits=data_bits, parity=PARITIES[parity], stop_bits=2 if two_stop_bits else 1)


class Chip:
    release = 0x100
    interface_count = 1
    # What precedes the data in each packet to the host.
    header = b""


class Ft232(Chip):
    release = 0x600
    interfaces = f"0904000002ffffff00 {BULK_ENDPOINTS}"
    header = b"\x01\x60"

    def control(self, request, value, index, data):
        if request == 0x01:
            set_masked_lines(value)
        elif request == 0x03:
            eighths = (0, 4, 2, 1, 3, 5, 6, 7)[value >> 14 | (index & 1) << 2]
            state["baud"] = round(3e6 / (((value & 0x3FFF) + eighths / 8) or 1))
        elif request == 0x04:
            set_format(value & 0xFF, value >> 8 & 7, value & 0x1000)
            state["break"] = bool(value & 0x4000)
        elif request == 0x05:
            return self.header


class Ch340(Chip):
    interfaces = f"0904000003ff010200 {BULK_ENDPOINTS} {NOTIFY_ENDPOINT}"

    def control(self, request, value, index, data):
        if request == 0x5F:  # The chip's version.
            return b"\x31\0"
        if request == 0x95:  # Any register.
            return b"\xff\xff"
        if request == 0xA4:
            state.update(dtr=not value & 0x20, rts=not value & 0x40)
        elif (request, value) == (0x9A, 0x1805):
            state["break"] = not index & 1
        elif (request, value) == (0x9A, 0x1312):
            state["baud"] = round(48e6 / ((256 - (index >> 8)) << (12 - 3 * (index & 3) - (index >> 2 & 1))))
        elif (request, value) == (0x9A, 0x2518):
            set_format(5 + (index & 3), 1 + (index >> 4 & 3) if index & 8 else 0, index & 4)


class Cp2102(Chip):
    interfaces = f"0904000002ff000000 {BULK_ENDPOINTS}"

    def control(self, request, value, index, data):
        if request == 0xFF:  # The part number.
            return b"\2\2"
        if request == 0x08:
            return bytes([state["dtr"] | state["rts"] << 1])
        if request == 0x03:
            set_format(value >> 8, value >> 4 & 7, value & 2)
        elif request == 0x05:
            state["break"] = bool(value)
        elif request == 0x07:
            set_masked_lines(value)
        elif request == 0x13:
            state.update(dtr=bool(data[0] & 3), rts=bool(data[4] & 0xC0))
        elif request == 0x1E:
            (state["baud"],) = struct.unpack("<I", data)


class Acm(Chip):
    interface_count = 2
    interfaces = f"""090400000102020000 0524001001 04240206 0524060001 0524010001 {NOTIFY_ENDPOINT}
        09040100020a000000 {BULK_ENDPOINTS}"""

    def control(self, request, value, index, data):
        if request == 0x20:
            state["baud"], stop_bits, parity, data_bits = struct.unpack("<I3B", data)
            set_format(data_bits, parity, stop_bits)
        elif request == 0x22:
            state.update(dtr=bool(value & 1), rts=bool(value & 2))
        elif request == 0x23:
            state["break"] = bool(value)


CHIPS = {"ft232": Ft232, "ch340": Ch340, "cp2102": Cp2102, "acm": Acm}


def descriptors_of(chip, options):
    def string(text):
        return bytes([2 + 2 * len(text), 3]) + text.encode("utf-16le")

    vid, pid = (int(part, 16) for part in options.ids.split(":"))
    interfaces = bytes.fromhex(chip.interfaces)
    serial_index = 2 if options.serial else 0
    return {
        0x100: struct.pack("<BBH4B3H4B", 18, 1, 0x110, 0, 0, 0, 64, vid, pid, chip.release, 0, 1, serial_index, 1),
        0x200: struct.pack("<BBH5B", 9, 2, 9 + len(interfaces), chip.interface_count, 1, 0, 0x80, 50) + interfaces,
        0x300: string("\u0409"),
        0x301: string(options.chip),
        0x302: string(options.serial),
    }


def serve(chip, options, link, board, line_changes):
    descriptors = descriptors_of(chip, options)
    reads = []
    unanswered = set()

    def complete(number, status=0, count=0, data=b"", command=SUBMITTED):
        link.sendall(struct.pack(">5I2i20x", command, number, 0, 0, 0, status, count) + data)

    def control(kind, request, value, index, length, data):
        """The answer to a control request, or None to stall it."""
        if kind & 0x60 == 0:
            return descriptors.get(value) if request == GET_DESCRIPTOR else bytes(length)
        before = dict(state)
        reply = chip.control(request, value, index, data)
        if state != before:
            report(state)
            with contextlib.suppress(OSError):  # Not every board reads its lines.
                os.write(line_changes, json.dumps(state).encode() + b"\n")
        return reply or bytes(length)

    while True:
        ready = select.select([sys.stdin, link] + ([board.stdout] if reads else []), [], [])[0]
        if sys.stdin in ready:
            return
        if link not in ready:
            data = os.read(board.stdout.fileno(), 64 - len(chip.header))
            if not data:
                return
            complete(reads.pop(0), count=len(chip.header + data), data=chip.header + data)
            continue
        header = link.recv(48, socket.MSG_WAITALL)
        command, number, _, to_host, endpoint, target, length = struct.unpack_from(">7I", header)
        if command == UNLINK:
            pending = target in reads or target in unanswered
            reads = [read for read in reads if read != target]
            complete(number, CANCELLED if pending else 0, command=UNLINKED)
            continue
        data = link.recv(length, socket.MSG_WAITALL) if length and not to_host else b""
        if endpoint == 0:
            reply = control(*struct.unpack_from("<BBHHH", header, 40), data)
            if reply is None:
                complete(number, STALLED)
            elif to_host:
                complete(number, count=len(reply[:length]), data=reply[:length])
            else:
                complete(number, count=length)
        elif endpoint == 1 or (options.hung and not to_host):
            unanswered.add(number)
        elif to_host:
            reads.append(number)
        else:
            report({"received": data.decode("latin1")})
            board.stdin.write(data)
            complete(number, count=length)


def main():
    assert os.path.exists("/bb/busybox"), "This runs only in the USB guest."
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--serial", default="")
    parser.add_argument("--hung", action="store_true", help="never take data from the host")
    parser.add_argument("socket", type=int, help="1 to 8")
    parser.add_argument("chip", choices=CHIPS)
    parser.add_argument("ids", metavar="VID:PID")
    parser.add_argument("command", metavar="COMMAND")
    options = parser.parse_args()

    boards_end, line_changes = os.pipe()
    assert boards_end == 3
    os.set_blocking(line_changes, False)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "pass_fds": [boards_end]}
    board = subprocess.Popen(options.command, shell=True, **pipes)
    link, kernels_end = socket.socketpair()
    with open(f"{VHCI}/attach", "w") as attach:
        attach.write(f"{options.socket - 1} {kernels_end.fileno()} 1 2")
    device = f"/sys/bus/usb/devices/1-{options.socket}"
    threading.Thread(target=report_path, args=[device], daemon=True).start()
    try:
        serve(CHIPS[options.chip](), options, link, board, line_changes)
    finally:
        link.shutdown(socket.SHUT_RDWR)
        board.terminate()
        wait_for(lambda: not os.path.exists(device) and udev_is_idle())


main()
