"""Checks weft's .npy, .npz and safetensors files, both ways, against NumPy and safetensors.

Usage: check_files.py <path of the interop_files_driver program>
Needs: pip install numpy safetensors ml_dtypes
"""

import itertools
import json
import subprocess
import sys
import tempfile
import zipfile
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

    def run(self, file_format: str, dtype: str = "same", source: str = "source") -> str:
        """Has weft load `source` and save it as `copy`. Returns "ok" or the error."""
        assert self.process.stdin and self.process.stdout
        self.files += 1
        self.copy.unlink(missing_ok=True)
        job = (file_format, WEFT_NAMES.get(dtype, dtype), source, self.copy.name)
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


def check_npy_spellings(weft: Weft) -> None:
    letters = [order + letter for order in ("", "<", ">") for letter in "?bBhHiIlLqQnNpPefdg"]
    scalars = {np.dtype(letter).type for letter in letters}
    names = [name for name, scalar in np.sctypeDict.items() if scalar in scalars]
    for descr in [*letters, *names]:
        stored = np.arange(5).astype(descr)
        with weft.source.open("wb") as file:
            header = {"descr": descr, "fortran_order": False, "shape": (5,)}
            np.lib.format.write_array_header_1_0(file, header)
            file.write(stored.tobytes())
        assert weft.run("npy") == "ok", descr
        native = "float64" if stored.dtype.char == "g" else stored.dtype.newbyteorder("=")
        assert_same(np.load(weft.copy), np.load(weft.source).astype(native))


def check_npy_bfloat16(weft: Weft) -> None:
    array = sample("bfloat16", (100,))
    assert_same(weft.through_npy(array, "bfloat16"), array.astype("float32"))
    assert "load_npy<bfloat16" in weft.offer_npy(array)


def assert_same_arrays(copies: Any, originals: dict[str, Array]) -> None:
    assert sorted(copies) == sorted(originals)
    for name, array in originals.items():
        assert_same(copies[name], array)


def check_npz(weft: Weft) -> None:
    arrays = {f"{dtype} {shape}": sample(dtype, shape) for dtype in TYPES for shape in SHAPES}
    arrays |= {name: sample("float32", (2,)) for name in ("", "a/b.npy", "é漢🧵", "n" * 5000)}
    arrays["large"] = np.zeros(3_000_000, "float32")
    odd = {"text": np.array("csr"), "objects": np.array([None]), "records": np.zeros(2, "f4,i4")}
    savers = (np.savez, np.savez_compressed)
    for originals, save, order, byte_order in itertools.product((arrays, {}), savers, "CF", "<>"):
        stored = {
            name: array.astype(byte_order + array.dtype.char, order=order)
            for name, array in originals.items()
        }
        with weft.source.open("wb") as file:
            save(file, **stored, **odd)
        with zipfile.ZipFile(weft.source, "a") as archive:
            archive.mkdir("folder")
            archive.writestr("README.txt", "Added by hand.")
        answer = weft.run("npz")
        assert answer == "ok", answer
        with np.load(weft.copy) as copies:
            assert_same_arrays(copies, originals)


def check_float8(weft: Weft) -> None:
    for dtype in (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2):
        every_value = np.arange(256, dtype="uint8").view(dtype)
        safetensors.numpy.save_file({"x": every_value, "odd": np.ones(2, "c8")}, weft.source)
        assert weft.run("safetensors") == "ok"
        copy, expected = safetensors.numpy.load_file(weft.copy)["x"], every_value.astype("float16")
        assert (np.isnan(copy) == np.isnan(expected)).all()
        assert_same(copy[~np.isnan(copy)], expected[~np.isnan(expected)])


def check_shards(weft: Weft) -> None:
    tensors = {dtype: sample(dtype, (3, 5)) for dtype in TYPES}
    homes = {name: f"model-{place % 3}.safetensors" for place, name in enumerate(tensors)}
    for shard in set(homes.values()):
        part = {name: array for name, array in tensors.items() if homes[name] == shard}
        safetensors.numpy.save_file(part, weft.source.with_name(shard))
    index = weft.source.with_name("model.safetensors.index.json")
    index.write_text(json.dumps({"metadata": {"total_size": 0}, "weight_map": homes}, indent=2))
    assert weft.run("safetensors", source=index.name) == "ok"
    assert_same_arrays(safetensors.numpy.load_file(weft.copy), tensors)


def check_safetensors(weft: Weft) -> None:
    types = [*TYPES, np.dtype(ml_dtypes.bfloat16).name]
    tensors = {f"{dtype} {shape}": sample(dtype, shape) for dtype in types for shape in SHAPES}
    tensors |= {name: sample("float32", (2,)) for name in ("", 'a"\\\n\0', "é漢🧵", "n" * 5000)}
    metadata = {"format": "np", "é\n": '"漢"'}
    for originals, dtype in itertools.product((tensors, {}), ("same", "float64")):
        safetensors.numpy.save_file(originals, weft.source, metadata=metadata)
        answer = weft.run("safetensors", dtype)
        assert answer == "ok", answer
        copies = safetensors.numpy.load_file(weft.copy)
        with safetensors.safe_open(weft.copy, "np") as file:
            assert file.metadata() == metadata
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
        check_npy_spellings(weft)
        check_npy_bfloat16(weft)
        check_npz(weft)
        check_safetensors(weft)
        check_float8(weft)
        check_shards(weft)
    versions = f"NumPy {np.__version__} and safetensors {safetensors.__version__}"
    print(f"{weft.files} files agree with {versions}.")


if __name__ == "__main__":
    main()
