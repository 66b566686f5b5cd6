"""pymodbus 3.0 as unit 1. Of addresses 0 to 99, register N holds 1000 + N and bit N holds N % 2.

In ASCII mode, pymodbus stops answering after one bad checksum.

Usage: /usr/bin/python3 modbus-server.py PORT rtu|ascii
"""

import asyncio
import sys

from pymodbus.datastore import ModbusSequentialDataBlock, ModbusServerContext, ModbusSlaveContext
from pymodbus.server.async_io import ModbusSerialServer
from pymodbus.transaction import ModbusAsciiFramer, ModbusRtuFramer


def bits():
    return ModbusSequentialDataBlock(0, [n % 2 for n in range(100)])


def registers():
    return ModbusSequentialDataBlock(0, [1000 + n for n in range(100)])


async def serve(port, mode):
    unit = ModbusSlaveContext(co=bits(), di=bits(), hr=registers(), ir=registers(), zero_mode=True)
    server = ModbusSerialServer(
        ModbusServerContext(slaves={1: unit}, single=False),
        {"rtu": ModbusRtuFramer, "ascii": ModbusAsciiFramer}[mode],
        port=port,
        baudrate=19200,
        ignore_missing_slaves=True,
    )
    await server.start()
    print("server ready", flush=True)
    await server.serve_forever()


asyncio.run(serve(*sys.argv[1:]))
