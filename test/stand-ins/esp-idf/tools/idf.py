#!/usr/bin/env python
"""Stands in for ESP-IDF's idf.py.

Two comments in a project's CMakeLists.txt steer it: `# stand-in: fail CHIP` makes CMake miss that chip's compiler,
and `# stand-in: hang CHIP` makes it hang.
"""

import argparse
import json
import os
import re
import shutil
import sys
import time
from pathlib import Path

from stand_in import COMPILER, compile_firmware, die, esptool, is_current, read_cache, record_call, write_cache

CHIPS = ["esp32", "esp32s2", "esp32c3", "esp32s3", "esp32c2", "esp32c6", "esp32h2", "esp32p4", "esp32c5", "esp32c61"]
PREVIEW_CHIPS = ["linux"]
APP_PARTITION = 0x100000

project = Path.cwd()
build = project / "build"
sdkconfig = project / "sdkconfig"
cmake_lists = (project / "CMakeLists.txt").read_text()
name = re.search(r"^project\((\w+)", cmake_lists, re.M)[1]


def target_in(config):
    found = config.exists() and re.search(r'^CONFIG_IDF_TARGET="(\w+)"', config.read_text(), re.M)
    return found[1] if found else None


def fail(tool):
    logs = [build / f"log/idf_py_{stream}_output_{os.getpid()}" for stream in ("stderr", "stdout")]
    die(f"{tool} failed with exit code 1, output of the command is in the {logs[0]} and {logs[1]}", 2)


def fail_without(compiler):
    for language, variable in (("C", "CC"), ("CXX", "CXX"), ("ASM", "ASM")):
        print(
            f"CMake Error at {os.environ['IDF_PATH']}/tools/cmake/project.cmake:589 (__project):\n"
            f"  The CMAKE_{language}_COMPILER:\n\n    {compiler}\n\n"
            "  is not a full path and was not found in the PATH.\n\n"
            f'  Tell CMake where to find the compiler by setting the variable "{variable}".\n'
            "Call Stack (most recent call first):\n  CMakeLists.txt:4 (project)\n\n",
            file=sys.stderr,
        )
    print("\033[0;33mHINT: Try to reinstall the toolchain.\033[0m", file=sys.stderr)
    (build / "CMakeCache.txt").unlink()
    fail("cmake")


def configure(defined=None, always=False, set_target=False):
    (build / "log").mkdir(parents=True, exist_ok=True)
    cache = read_cache(build)
    cached, exported = cache.get("IDF_TARGET"), os.environ.get("IDF_TARGET")
    configured = None if set_target else target_in(sdkconfig)
    if len({defined, cached, exported, configured} - {None}) > 1:
        die("Target settings are not consistent. Run 'idf.py fullclean' to start again.", 2)
    if cache.get("PYTHON", sys.executable) != sys.executable:
        die(
            f"'{sys.executable}' is currently active in the environment while the project was configured with "
            f"'{cache['PYTHON']}'. Run 'idf.py fullclean' to start again.",
            2,
        )
    if cached and not always and sdkconfig.exists():
        return cached

    print(f"Running cmake in directory {build}", flush=True)
    (build / f"log/idf_py_stdout_output_{os.getpid()}").touch()
    (build / "CMakeFiles").mkdir(exist_ok=True)
    if set_target and sdkconfig.exists():
        sdkconfig.replace(project / "sdkconfig.old")
    target = exported or defined or cached or configured or target_in(project / "sdkconfig.defaults") or "esp32"
    write_cache(build, IDF_TARGET=target, PYTHON=sys.executable)
    if f"# stand-in: hang {target}\n" in cmake_lists:
        time.sleep(600)
    compiler = f"xtensa-{target}-elf-gcc" if target in ("esp32", "esp32s2", "esp32s3") else "riscv32-esp-elf-gcc"
    if f"# stand-in: fail {target}\n" in cmake_lists or (target != "linux" and not shutil.which(compiler)):
        fail_without(compiler)
    version = ".".join(re.findall(r"(\d+)\)", (Path(__file__).parent / "cmake/version.cmake").read_text()))
    heading = f"# Espressif IoT Development Framework (ESP-IDF) {version} Project Configuration"
    if not sdkconfig.exists():
        sdkconfig.write_text(f'{heading}\nCONFIG_IDF_TARGET="{target}"\nCONFIG_ESPTOOLPY_MONITOR_BAUD=115200\n')
    sdkconfig.write_bytes(re.sub(rb"# Espressif IoT.*Configuration", heading.encode(), sdkconfig.read_bytes()))
    description = {
        "project_name": name,
        "project_path": str(project),
        "idf_path": os.environ["IDF_PATH"],
        "build_dir": str(build),
        "config_file": str(sdkconfig),
        "app_elf": f"{name}.elf",
        "app_bin": f"{name}.bin",
        "target": target,
        "monitor_baud": "115200",
        "monitor_toolprefix": "riscv64-unknown-elf-",
        "c_compiler": COMPILER,
        "debug_arguments_openocd": f"-f board/{target}-builtin.cfg",
    }
    (build / "project_description.json").write_text(json.dumps(description))
    return target


def full_clean():
    if not build.exists() or not any(build.iterdir()):
        return print(f"Build directory '{build}' not found. Nothing to clean.")
    if not (build / "CMakeCache.txt").exists():
        die(
            f"Directory '{build}' doesn't seem to be a CMake build directory. Refusing to automatically delete files "
            "in this directory. Delete the directory manually to 'clean' it.",
            2,
        )
    shutil.rmtree(build)
    build.mkdir()


def build_all():
    target = configure()
    print(f"Running ninja in directory {build}", flush=True)
    image, sources = build / f"{name}.bin", sorted(project.glob("main/*.c"))
    if not is_current(image, sources) and not compile_firmware(sources, "app_main", image.with_suffix(".elf")):
        fail("ninja")
    size = image.stat().st_size
    free = APP_PARTITION - size
    print(
        f"{image.name} binary size {size:#x} bytes. Smallest app partition is {APP_PARTITION:#x} bytes. "
        f"{free:#x} bytes ({free / APP_PARTITION:.0%}) free.",
        flush=True,
    )
    return target, image


record_call()
parser = argparse.ArgumentParser(prog="idf.py", allow_abbrev=False)
parser.add_argument("-p", "--port", default=os.environ.get("ESPPORT"))
parser.add_argument("-D", dest="define", default="")
parser.add_argument("--preview", action="store_true")
parser.add_argument("action", choices=["build", "clean", "fullclean", "reconfigure", "set-target", "flash"])
parser.add_argument("chip", nargs="?", choices=CHIPS + PREVIEW_CHIPS)
args = parser.parse_args()

# The real one needs both the packages of its virtual environment and the tools on the PATH.
if ".espressif" not in sys.executable or str(Path(sys.executable).parent) not in os.environ["PATH"].split(":"):
    die('This usually means that "idf.py" was not spawned within an ESP-IDF shell environment.')
# The component manager parses this variable as it loads.
if "ESP_IDF_VERSION" not in os.environ:
    die("TypeError: expected string or bytes-like object, got 'NoneType'")

if args.action == "fullclean":
    full_clean()
elif args.action == "set-target":
    if args.chip in PREVIEW_CHIPS and not args.preview:
        die(f"{args.chip} is still in preview. You have to append '--preview' option after idf.py.", 2)
    full_clean()
    print(f"Set Target to: {args.chip}, new sdkconfig will be created.")
    configure(args.chip, always=True, set_target=True)
elif args.action == "reconfigure":
    configure(args.define.removeprefix("IDF_TARGET=") or None, always=True)
elif args.action == "clean":
    for output in build.glob(f"{name}.*"):
        output.unlink()
elif args.action == "build":
    build_all()
elif configure() == "linux":
    print("\033[0;33mskipping flash since running on linux...\033[0m", file=sys.stderr)
else:
    if not args.port:
        die("The real idf.py would now probe every serial port.", 2)
    chip, app = build_all()
    baud = os.environ.get("ESPBAUD", "460800")
    if not esptool("--chip", chip, "-p", args.port, "-b", baud, "write-flash", "0x10000", app):
        fail("ninja")
