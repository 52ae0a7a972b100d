"""Runs the modules that scripts.verify.frameworks wrote, in a framework's own environment.

For each NAME.py in the folder and each NAME.N.in.npz, writes NAME.N.out.npy or NAME.N.error.
"""

from __future__ import annotations

import runpy
import sys
from pathlib import Path

import numpy as np


def main() -> None:
    for module in sorted(Path(sys.argv[1]).glob("*.py")):
        conv = runpy.run_path(str(module))["conv"]
        for path in module.parent.glob(f"{module.stem}.*.in.npz"):
            stem = str(path).removesuffix(".in.npz")
            operands = np.load(path)
            try:
                np.save(f"{stem}.out.npy", conv(operands["x"], operands["w"], operands.get("b")))
            except Exception as error:  # whatever the framework raises is the result
                Path(f"{stem}.error").write_text(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
