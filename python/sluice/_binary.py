"""Finds the sluice program."""

import os
import shutil
import sysconfig
from pathlib import Path

from ._errors import Error


def find_binary() -> str:
    """Returns the program that was installed with this package, unless SLUICE_BINARY names another."""
    if chosen := os.environ.get("SLUICE_BINARY"):
        if shutil.which(chosen) is None:
            raise Error(f"SLUICE_BINARY is {chosen!r}, which is not a program: correct it, or unset it")
        return chosen
    packages = Path(__file__).absolute().parent.parent
    folders = [
        packages.parent.parent.parent / "bin",  # for a virtual environment, --user and --prefix
        packages / "bin",  # for --target
        sysconfig.get_path("scripts"),
        *os.get_exec_path(),
    ]
    found = shutil.which("sluice", path=os.pathsep.join(map(str, folders)))
    if found is None:
        raise Error("the sluice program was not found: install this package with pip, or put the program on PATH")
    return found
