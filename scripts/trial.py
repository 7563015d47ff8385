"""What the comparisons with other runtimes share."""

import argparse
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TEXT = """A loom holds one set of threads under tension while another is carried across them. The
fixed threads are the warp, and the moving one is the weft. Before any cloth appears, the weaver
measures the warp, winds it onto a beam and draws each end through its own heddle, which can take
longer than the weaving itself. Pressing a treadle lifts some of the ends and opens a gap for the
shuttle. After each throw a comb beats the new thread against the last. Plain cloth needs only two
such lifts, twill needs three or more, and in 1804 a chain of punched cards let every end rise
alone, so that a machine could weave flowers, letters and even portraits without a mistake."""


@dataclass
class Trial:
    """Runs programs in a scratch folder, and keeps the names of the comparisons that failed."""

    options: argparse.Namespace
    folder: Path
    failures: list[str] = field(default_factory=list)

    def run(self, example: str, *switches: str, **flags: Any) -> str:
        """Gives what the example prints. Arrays are passed to it as .npy files."""
        command = [str(self.options.examples / example), *switches]
        for name, value in flags.items():
            if isinstance(value, np.ndarray):
                np.save(self.folder / f"{name}.npy", value)
                value = self.folder / f"{name}.npy"
            command += [f"--{name.replace('_', '-')}", str(value)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def compare(self, what: str, actual: Array, expected: Array, tolerance: float = 1e-4) -> None:
        error = np.abs(actual - expected).max() if actual.shape == expected.shape else np.inf
        print(f"  {what}: largest error {error:.1e}, in values up to {np.abs(expected).max():.3g}")
        if not error <= tolerance:
            self.failures.append(what)
