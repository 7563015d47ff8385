"""weft's main pipeline on NumPy arrays. `weft_pipeline.torch` has it with autograd."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weft_pipeline._plans import Backward, Error, Forward

__all__ = ["Backward", "Error", "Forward", "gradients", "pipeline", "plan_for"]

Array = NDArray[Any]

# Each plan holds its scratch, so only those of the latest shapes are kept.
_prepared = lru_cache(maxsize=16)(lambda kind, *sizes: kind(*sizes))


def plan_for(kind: type, x: Any, w: Any, groups: int, eps: float, threads: int) -> Any:
    """The `Forward` or `Backward` plan for operands of these shapes."""
    if x.ndim != 3 or w.ndim != 2:
        raise Error(f"x and w must have ranks 3 and 2, but have {x.ndim} and {w.ndim}")
    return _prepared(kind, tuple(x.shape), w.shape[1], groups, eps, threads)


def pipeline(
    x: Array,
    w: Array,
    gamma: Array,
    beta: Array,
    lengths: Array,
    groups: int,
    eps: float = 1e-5,
    threads: int = 0,
) -> Array:
    """`x @ w`, normalized in groups of channels for each token, and zero past each length.

    x is [batch, time, features] and w is [features, channels]. The result is float32.
    """
    plan = plan_for(Forward, x, w, groups, eps, threads)
    y = np.empty((*x.shape[:2], w.shape[1]), np.float32)
    plan.run(x, w, gamma, beta, lengths, y)
    return y


def gradients(
    x: Array,
    w: Array,
    gamma: Array,
    lengths: Array,
    dy: Array,
    groups: int,
    eps: float = 1e-5,
    threads: int = 0,
) -> list[Array]:
    """The gradients by x, w, gamma and beta, given the one by the result of `pipeline`."""
    results = [np.empty(like.shape, np.float32) for like in (x, w, gamma, gamma)]
    plan_for(Backward, x, w, groups, eps, threads).run(x, w, gamma, lengths, dy, *results)
    return results
