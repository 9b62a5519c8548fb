"""`doctor`: whether the outside programs are here, and installing them if asked."""

import os
import shutil
import subprocess

from oculomics.errors import SetupError
from oculomics.programs import PLINK2, POSTGRES, REGENIE, Program
from oculomics.warehouse.database import URL_VARIABLE


def check_programs(*, install: bool) -> None:
    """Print each program's version, and fail with advice on any that cannot be used."""
    needed = [PLINK2] if os.environ.get(URL_VARIABLE) else [PLINK2, POSTGRES]
    if install and (missing := [program for program in needed if not program.locate()]):
        _install(missing)
    faults = []
    for program in needed:
        try:
            print(f"{program.name}: {program.version()}")
        except SetupError as fault:
            faults.append(str(fault))
    print(f"REGENIE, for its engine alone: {REGENIE.locate() or 'not installed'}")
    if faults:
        raise SetupError("\n".join(faults))


def _install(programs: list[Program]) -> None:
    """A failure needs no handling here: the check that follows says what is still missing."""
    commands = []
    if shutil.which("apt-get") and (os.geteuid() == 0 or shutil.which("sudo")):
        sudo = [] if os.geteuid() == 0 else ["sudo"]
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-y"]
        commands = [[*apt, "update"], [*apt, "install", *(p.apt for p in programs if p.apt)]]
    elif shutil.which("brew"):
        commands = [["brew", "install", program.brew] for program in programs if program.brew]
    for command in commands:
        print(" ".join(command), flush=True)
        subprocess.run(command, check=False)
