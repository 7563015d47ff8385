"""Records what PyTorch and NumPy compute for the ops beyond the core, for vocabulary_test.cpp.

It needs torch, numpy and safetensors, and takes the options of record_cases.py.
"""

import numpy as np
import torch
from recording import Case, Draw, record
from torch.nn import functional


def pair(draw: Draw, low: int, high: int) -> list[int]:
    return [draw.integer(low, high), draw.integer(low, high)]


def floats(draw: Draw, shape: list[int], low: float = -1, high: float = 1) -> torch.Tensor:
    return torch.from_numpy(draw.values(shape, low, high)).float()


def cube(draw: Draw, low: float = -1, high: float = 1) -> torch.Tensor:
    return floats(draw, [draw.integer(1, draw.largest) for _ in range(3)], low, high)


def images(draw: Draw, channels: int) -> torch.Tensor:
    return floats(draw, [draw.integer(1, 2), channels, *pair(draw, 5, 2 * draw.largest)])


def choices(draw: Draw, bound: int, shape: list[int]) -> torch.Tensor:
    return torch.from_numpy(draw.random.integers(0, bound, shape))


def conv(draw: Draw) -> Case:
    groups, channels = draw.integer(1, 3), draw.integer(1, 2)
    x = images(draw, groups * channels)
    w = floats(draw, [groups * draw.integer(1, draw.largest), channels, *pair(draw, 1, 3)])
    p = {"stride": pair(draw, 1, 2), "padding": pair(draw, 0, 2), "dilation": pair(draw, 1, 2)}
    out = functional.conv2d(x, w, groups=groups, **p)
    return {"x": x, "w": w, "groups": groups, "out": out, **p}


def pooling(draw: Draw) -> Case:
    x, kernel, dilation = images(draw, 2), pair(draw, 2, 3), pair(draw, 1, 2)
    p = {"stride": pair(draw, 1, 3), "padding": pair(draw, 0, 1), "ceil_mode": draw.flag()}
    counted = draw.flag()
    return {
        "x": x,
        "kernel": kernel,
        "dilation": dilation,
        "count_padding": counted,
        "max": functional.max_pool2d(x, kernel, dilation=dilation, **p),
        "average": functional.avg_pool2d(x, kernel, count_include_pad=counted, **p),
        **p,
    }


def along_axis(draw: Draw) -> Case:
    x, axis = cube(draw, -2, 2), draw.integer(-3, 2)
    k = draw.integer(1, x.shape[axis])
    values, indices = x.topk(k, axis)
    factors = floats(draw, list(x.shape), 0.5, 1)
    decay = factors.double().cumprod(axis)
    ops = ("argmax", "argmin", "prod", "logsumexp", "cumsum", "cumprod")
    return {
        "x": x,
        "axis": axis,
        "k": k,
        "values": values,
        "indices": indices,
        "factors": factors,
        "linear_scan": decay * (x / decay).cumsum(axis),
        **{op: getattr(x, op)(axis) for op in ops},
    }


def indexing(draw: Draw) -> Case:
    x, axis, (before, after) = cube(draw), draw.integer(0, 2), pair(draw, 0, 5)
    widths = [(before, after) if each == axis else (0, 0) for each in range(3)]
    rows = choices(draw, x.shape[axis], [5])
    updates = floats(draw, list(x.index_select(axis, rows).shape))
    entries = choices(draw, x.shape[axis], list(updates.shape))
    return {
        "x": x,
        "axis": axis,
        "before": before,
        "after": after,
        "rows": rows,
        "updates": updates,
        "entries": entries,
        "scatter_add": x.index_add(axis, rows, updates),
        "take_along_axis": np.take_along_axis(x.numpy(), entries.numpy(), axis),
        "concat": torch.cat([x, updates, x], axis),
        "stack": torch.stack([x, -x, x], axis),
        **{mode: np.pad(x.numpy(), widths, mode) for mode in ("constant", "edge", "reflect")},
    }


def contractions(draw: Draw) -> Case:
    x = cube(draw, -4, 4)
    y = floats(draw, [x.shape[0], draw.integer(1, draw.largest), x.shape[2]])
    labels = choices(draw, x.shape[2], list(x.shape[:2]))
    labels[0, 0] = -100 if draw.flag() else 0
    return {
        "x": x,
        "y": y,
        "labels": labels,
        "scores": np.einsum("...qd,...kd", x, y),
        "triple": np.einsum("bqd,bkd,bke->eq", x, y, y),
        "cross_entropy": functional.cross_entropy(x.transpose(1, 2), labels, reduction="none"),
    }


def elementwise(draw: Draw) -> Case:
    x = (cube(draw, -40, 40) * 4).round() / 4
    y = floats(draw, list(x.shape), -1, 3)
    of_x = ("sin", "cos", "tan", "atan", "floor", "ceil", "round", "sign", "square", "expm1")
    return {
        "x": x,
        "y": y,
        "log1p": y.log1p(),
        "atan2": x.atan2(y),
        "remainder": np.remainder(x.numpy(), y.numpy()),
        **{op: getattr(x, op)() for op in of_x},
    }


if __name__ == "__main__":
    record([conv, pooling, along_axis, indexing, contractions, elementwise], __doc__)
