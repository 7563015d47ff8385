"""Passes tensors between weft and other libraries through DLPack, and checks that none is copied.

Usage: check_dlpack.py <path of the interop_dlpack_module library> <numpy | torch | jax.numpy>...
"""

import ctypes
import gc
import importlib
import sys
import weakref
from typing import Any

import numpy as np

# In the order of weft::dtype.
TYPES = ["bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]
TYPES += ["float16", "bfloat16", "float32", "float64"]
FRESH, USED = b"dltensor", b"used_dltensor"
CPU = (1, 0)

python = ctypes.pythonapi
python.PyCapsule_New.restype = ctypes.py_object
python.PyCapsule_GetPointer.restype = ctypes.c_void_p


class Offer:
    """A DLManagedTensor from weft, as the `from_dlpack` of Python's libraries wants it."""

    def __init__(self, address: int) -> None:
        self.address = ctypes.c_void_p(address)

    def __dlpack__(self, **_: Any) -> Any:
        return python.PyCapsule_New(self.address, FRESH, None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU


def transposed(weft: ctypes.PyDLL, matrix: Any, dtype: str) -> Offer:
    capsule = ctypes.py_object(matrix.__dlpack__())
    address = ctypes.c_void_p(python.PyCapsule_GetPointer(capsule, FRESH))
    python.PyCapsule_SetName(capsule, USED)
    cause = ctypes.c_char_p()
    result = weft.transposed(address, TYPES.index(dtype), ctypes.byref(cause))
    if not result:
        raise ValueError(cause.value)
    return Offer(result)


def address_of(array: Any) -> int:
    if isinstance(array, np.ndarray):
        return array.ctypes.data
    return array.data_ptr() if hasattr(array, "data_ptr") else array.unsafe_buffer_pointer()


def check_library(weft: ctypes.PyDLL, library: Any) -> int:
    types = [name for name in TYPES if hasattr(library, name)]
    for name in types:
        matrix = library.asarray([[0, 1, 2], [3, 0, 5]], dtype=getattr(library, name))
        back = library.from_dlpack(transposed(weft, matrix, name))
        assert (back.dtype, back.tolist()) == (matrix.dtype, matrix.T.tolist()), name
        assert address_of(back) == address_of(matrix), name
    assert library.from_dlpack(Offer(weft.counted())).tolist() == [[0, 1, 2], [3, 4, 5]]
    for shape, name, cause in [((2, 2), "int8", "holds float32"), ((2,), "float32", "rank 1")]:
        try:
            transposed(weft, library.zeros(shape, dtype=library.float32), name)
        except ValueError as refusal:
            assert cause in str(refusal), refusal
        else:
            raise AssertionError(f"weft took {shape} as a matrix of {name}")
    return len(types)


def check_lifetime(weft: ctypes.PyDLL, library: Any) -> None:
    """The consumer's array keeps weft's view alive, and that keeps the producer's."""
    # JAX copies what does not start on a cache line.
    memory = np.zeros(32, "float32")
    first = -memory.ctypes.data % 64 // memory.itemsize
    matrix = memory[first : first + 4].reshape(2, 2)
    matrix[:] = [[1, 2], [3, 4]]
    alive = weakref.ref(matrix)
    back = library.from_dlpack(transposed(weft, matrix, "float32"))
    del matrix
    assert back.tolist() == [[1, 3], [2, 4]]
    assert alive() is not None
    del back
    gc.collect()
    assert alive() is None


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    weft = ctypes.PyDLL(sys.argv[1])
    weft.transposed.restype = weft.counted.restype = ctypes.c_void_p
    for name in sys.argv[2:]:
        library = importlib.import_module(name)
        if name == "jax.numpy":
            importlib.import_module("jax").config.update("jax_enable_x64", True)
        count = check_library(weft, library)
        check_lifetime(weft, library)
        print(f"{name}: {count} types pass both ways without a copy.")


if __name__ == "__main__":
    main()
