"""Stands in for ESP-IDF's idf_tools.py: only `export --format key-value`."""

import os
import sys
from pathlib import Path

from stand_in import die, record_call

record_call()
if sys.argv[1:] != ["export", "--format", "key-value"]:
    die("idf_tools.py: error: unrecognized arguments", 2)

venv = Path.home() / ".espressif/python_env/idf5.5_py3.11_env"
if not venv.exists():
    die("ERROR: tool riscv32-esp-elf has no installed versions. Please run 'idf_tools.py install' to install it.")
if os.environ.get("IDF_PYTHON_ENV_PATH") != str(venv):
    print(f"IDF_PYTHON_ENV_PATH={venv}")
print("ESP_IDF_VERSION=5.5")
compilers = sorted(Path.home().glob(".espressif/tools/*-elf/*/*/bin"))
print("PATH=" + ":".join(map(str, [*compilers, venv / "bin", Path(__file__).parent, "$PATH"])))
