"""Write tests/data/numpy: arrays as numpy itself saves them, for the readers' tests."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parents[2] / "tests" / "data" / "numpy"
CODES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    counting = np.arange(24).reshape(2, 3, 4)
    arrays = [
        np.asarray(counting, dtype=byte_order + code, order="F" if fortran else "C")
        for code in CODES
        for byte_order in "<>"
        for fortran in (False, True)
    ]
    np.savez_compressed(FOLDER / "every_layout.npz", *arrays)
    np.savez(
        FOLDER / "odd_arrays.npz",
        scalar=np.float32(2.5),
        empty=np.zeros((0, 3), np.float32),
        flags=np.array([True, False]),
        text=np.array(["a"]),
    )
    np.save(FOLDER / "float32.npy", counting.astype(np.float32))
    signal = np.arange(6, dtype=np.float32).reshape(2, 1, 3)
    np.save(FOLDER / "signal.npy", signal)
    np.savez(FOLDER / "doubling.npz", x=signal, y=2 * signal)


if __name__ == "__main__":
    main()
