"""Starts the wheel's `convcheck` command. Outside the package, so that numpy is not imported."""

import os
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "convcheck" / "bin" / "convcheck"
    # The adapters' python3 is then this environment's, even where it has not been activated.
    path = [str(Path(sys.executable).parent), *os.get_exec_path()]
    os.execve(program, ["convcheck", *sys.argv[1:]], os.environ | {"PATH": os.pathsep.join(path)})
