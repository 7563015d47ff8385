"""What the recorders share: seeded choices, and writing each case to a safetensors file."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

Array = NDArray[Any]
Case = dict[str, Any]


class Draw:
    """The random choices of one case. The types take turns."""

    def __init__(self, seed: int, op: int, index: int, largest: int, types: Sequence[str]) -> None:
        self.random = np.random.default_rng([seed, op, index])
        self.dtype = np.dtype(types[index % len(types)])
        self.largest = largest

    def integer(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def flag(self) -> bool:
        return self.integer(0, 1) == 1

    def eighths(self, low: int, high: int) -> float:
        """Exact in float, which is how both peers hold real parameters."""
        return self.integer(8 * low, 8 * high) / 8

    def epsilon(self) -> float:
        return float(np.float32(10.0 ** self.integer(-5, -1)))

    def shape(self, lowest_rank: int) -> list[int]:
        return [self.integer(1, self.largest) for _ in range(self.integer(lowest_rank, 4))]

    def values(self, shape: list[int], low: float = -1, high: float = 1) -> Array:
        return self.random.uniform(low, high, shape).astype(self.dtype)


def record(
    ops: Sequence[Callable[[Draw], Case]],
    description: str | None,
    within: str = "",
    types: Sequence[str] = ("float32", "float64"),
) -> None:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    committed = Path(__file__).parent.parent / "data" / "conformance"
    parser.add_argument("folder", type=Path, nargs="?", default=committed)
    parser.add_argument("--count", type=int, default=8, help="cases for each op")
    parser.add_argument("--largest", type=int, default=4, help="scale of the extents")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    for number, op in enumerate(ops):
        folder = arguments.folder / within / op.__name__
        folder.mkdir(parents=True, exist_ok=True)
        for index in range(arguments.count):
            case = op(Draw(arguments.seed, number, index, arguments.largest, types))
            tensors = {name: np.array(value, order="C") for name, value in case.items()}
            safetensors.numpy.save_file(tensors, folder / f"{index}.safetensors")
