"""Checks weft's .npy and safetensors files, both ways, against NumPy and safetensors.

Usage: check_files.py <path of the interop_files_driver program>
Needs: pip install numpy safetensors ml_dtypes
"""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

Array = NDArray[Any]

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = ["bool", *INTEGERS, "float16", "float32", "float64"]
SHAPES = [(), (0,), (5,), (3, 0, 2), (7, 11, 13), (2, 1, 2, 1, 2, 1, 2, 3)]
WEFT_NAMES = {"float32": "float", "float64": "double"}

random = np.random.default_rng(0)


class Weft:
    """The driver, working in a directory of its own."""

    def __init__(self, process: "subprocess.Popen[str]", directory: Path) -> None:
        self.process = process
        self.source = directory / "source"
        self.copy = directory / "copy"
        self.files = 0

    def run(self, file_format: str, dtype: str = "same") -> str:
        """Has weft load `source` and save it as `copy`. Returns "ok" or the error."""
        assert self.process.stdin and self.process.stdout
        self.files += 1
        self.copy.unlink(missing_ok=True)
        job = (file_format, WEFT_NAMES.get(dtype, dtype), self.source.name, self.copy.name)
        print(*job, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def offer_npy(self, array: Array, dtype: str = "same", version: int = 1) -> str:
        with self.source.open("wb") as file:
            np.lib.format.write_array(file, array, version=(version, 0))
        return self.run("npy", dtype)

    def through_npy(self, array: Array, dtype: str = "same", version: int = 1) -> Array:
        answer = self.offer_npy(array, dtype, version)
        assert answer == "ok", answer
        return np.asarray(np.load(self.copy))


def sample(dtype: str, shape: tuple[int, ...]) -> Array:
    """Values from the whole range of an integer type, or of many magnitudes."""
    if dtype == "bool":
        return np.asarray(random.random(shape) < 0.5)
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.asarray(random.integers(limits.min, limits.max, shape, np.dtype(dtype), True))
    values = random.normal(size=shape) * 10.0 ** random.integers(-8, 4, shape)
    return np.asarray(values).astype(dtype)


def assert_same(actual: Array, expected: Array) -> None:
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (actual, expected)
    assert actual.tobytes() == expected.tobytes(), (actual, expected)


def check_npy_layouts(weft: Weft) -> None:
    cases = itertools.product([*TYPES, "longdouble"], SHAPES, "<>", (False, True), (1, 2, 3))
    for dtype, shape, byte_order, fortran, version in cases:
        array = sample(dtype, shape)
        stored = array.astype(byte_order + array.dtype.char, order="F" if fortran else "C")
        expected = array.astype("float64") if dtype == "longdouble" else array
        assert_same(weft.through_npy(stored, version=version), expected)


def check_npy_conversions(weft: Weft) -> None:
    for source, target in itertools.product([*TYPES, "longdouble"], TYPES):
        array = sample(source, (7, 11, 13))
        if target in INTEGERS:
            # NumPy wraps, or leaves the result undefined, so Python's integers are the reference.
            limits = np.iinfo(target)
            whole = [int(value) for value in array.flat]
            clamped = [min(max(value, limits.min), limits.max) for value in whole]
            if source in INTEGERS and clamped != whole:
                assert "does not fit" in weft.offer_npy(array, target), (source, target)
                continue
            expected = np.array(clamped, target).reshape(array.shape)
        else:
            with np.errstate(over="ignore"):
                expected = array.astype(target)
        assert_same(weft.through_npy(array, target), expected)


def check_npy_refusals(weft: Weft) -> None:
    for array, cause in [
        (np.zeros(2, "complex64"), "complex"),
        (np.array([None, 1]), "objects"),
        (np.array(["a"]), "strings"),
        (np.zeros(2, "datetime64[s]"), "dates"),
        (np.zeros(2, "f4,i4"), "structured"),
        (np.zeros((1,) * 9), "rank above 8"),
    ]:
        assert cause in weft.offer_npy(array), cause


def check_safetensors(weft: Weft) -> None:
    types = [*TYPES, np.dtype(ml_dtypes.bfloat16).name]
    tensors = {f"{dtype} {shape}": sample(dtype, shape) for dtype in types for shape in SHAPES}
    tensors |= {name: sample("float32", (2,)) for name in ("", 'a"\\\n\0', "é漢🧵", "n" * 5000)}
    for originals, dtype in itertools.product((tensors, {}), ("same", "float64")):
        safetensors.numpy.save_file(originals, weft.source, metadata={"format": "np"})
        answer = weft.run("safetensors", dtype)
        assert answer == "ok", answer
        copies = safetensors.numpy.load_file(weft.copy)
        assert copies.keys() == originals.keys()
        for name, array in originals.items():
            assert_same(copies[name], array if dtype == "same" else array.astype(dtype))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    driver = Path(sys.argv[1]).resolve()
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as directory,
        subprocess.Popen([driver], cwd=directory, stdin=pipe, stdout=pipe, text=True) as process,
    ):
        weft = Weft(process, Path(directory))
        check_npy_layouts(weft)
        check_npy_conversions(weft)
        check_npy_refusals(weft)
        check_safetensors(weft)
    versions = f"NumPy {np.__version__} and safetensors {safetensors.__version__}"
    print(f"{weft.files} files agree with {versions}.")


if __name__ == "__main__":
    main()
