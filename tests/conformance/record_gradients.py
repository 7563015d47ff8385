"""Records PyTorch's gradients of every family of ops, for gradient/vocabulary_test.cpp.

It has the requirements and the options of record_vocabulary.py. For each result, such as "conv",
a case holds "conv.dy", and the gradient of sum(conv * dy) by each input, as in "conv.x". The inputs
are floats, and PyTorch works on them in double.
"""

from collections.abc import Callable

import torch
from record_vocabulary import choices, cube, floats, images, pair
from recording import Case, Draw, record
from torch import Tensor
from torch.nn import functional

Results = dict[str, Tensor]


def differentiated(draw: Draw, results: Callable[..., Results], **inputs: Tensor) -> Case:
    case: Case = dict(inputs)
    leaves = {name: x.double().requires_grad_() for name, x in inputs.items()}
    for result, y in results(**leaves).items():
        dy = case[f"{result}.dy"] = floats(draw, list(y.shape))
        gradients = torch.autograd.grad(
            y, list(leaves.values()), dy.double(), retain_graph=True, allow_unused=True
        )
        for name, gradient in zip(leaves, gradients, strict=True):
            if gradient is not None:
                case[f"{result}.{name}"] = gradient.float()
    return case


def halves(draw: Draw, shape: list[int]) -> Tensor:
    """So few values that many are equal, or zero."""
    return (floats(draw, shape) * 2).round() / 2


def smooth(draw: Draw) -> Case:
    def results(x: Tensor, y: Tensor) -> Results:
        return {
            **{op: getattr(x, op)() for op in ("exp", "expm1", "sin", "cos", "tan", "atan")},
            **{op: getattr(x, op)() for op in ("tanh", "erf", "sigmoid")},
            **{op: getattr(y, op)() for op in ("sqrt", "rsqrt", "log", "log1p")},
            **{op: getattr(functional, op)(x) for op in ("softplus", "silu", "gelu")},
            "gelu_tanh": functional.gelu(x, approximate="tanh"),
            "arithmetic": (x.square() - y) * -x / y + y,
            "pow": y.pow(x),
            "atan2": x.atan2(y),
            "remainder": x.remainder(y),
        }

    x = cube(draw, -4, 4)
    return differentiated(draw, results, x=x, y=floats(draw, [x.shape[1], 1], 0.25, 3))


def kinks(draw: Draw) -> Case:
    def results(x: Tensor, y: Tensor) -> Results:
        return {
            "relu": x.relu(),
            "abs": x.abs(),
            "minimum": x.minimum(y),
            "maximum": x.maximum(y),
            "clamp": x.clamp(-0.5, 0.5),
            "where": torch.where(x > y, x, y),
            "max": x.amax(axis),
            "min": x.amin(axis),
            "prod": x.prod(axis),
            "cumprod": x.cumprod(axis),
        }

    shape, axis = list(cube(draw).shape), draw.integer(-3, 2)
    inputs = {"x": halves(draw, shape), "y": halves(draw, shape)}
    return differentiated(draw, results, **inputs) | {"axis": axis}


def along_axis(draw: Draw) -> Case:
    def results(x: Tensor, factors: Tensor) -> Results:
        decay = factors.cumprod(axis)
        ops = ("sum", "mean", "logsumexp", "cumsum", "softmax", "log_softmax")
        return {
            **{op: getattr(x, op)(axis) for op in ops},
            "variance": x.var(axis, correction=0),
            "top_k": x.topk(k, axis).values,
            "linear_scan": decay * (x / decay).cumsum(axis),
            "global_norm": torch.cat([x, factors]).norm(),
        }

    x, axis = cube(draw, -2, 2), draw.integer(-3, 2)
    k, factors = draw.integer(1, x.shape[axis]), floats(draw, list(x.shape), 0.5, 1)
    return differentiated(draw, results, x=x, factors=factors) | {"axis": axis, "k": k}


def norms(draw: Draw) -> Case:
    def results(x: Tensor, gamma: Tensor, beta: Tensor, variance: Tensor) -> Results:
        turned = x.transpose(1, 2)
        standard = (x - beta) / (variance + eps).sqrt()
        return {
            "layer_norm": functional.layer_norm(x, [channels], gamma, beta, eps),
            "rms_norm": functional.rms_norm(x, [channels], gamma, eps),
            "group_norm": functional.group_norm(turned, groups, gamma, beta, eps).mT,
            "training": functional.batch_norm(turned, None, None, gamma, beta, True, eps=eps).mT,
            "inference": standard * gamma,
        }

    groups, eps = draw.integer(1, 3), draw.epsilon()
    channels = groups * draw.integer(3, draw.largest)
    x = floats(draw, [*pair(draw, 2, draw.largest), channels])
    vectors = {name: floats(draw, [channels], 0.1, 2) for name in ("gamma", "beta", "variance")}
    return differentiated(draw, results, x=x, **vectors) | {"groups": groups, "eps": eps}


def views(draw: Draw) -> Case:
    def padded(x: Tensor, mode: str) -> Tensor:
        return functional.pad(x.movedim(axis, 2), amounts, mode).movedim(2, axis)

    def results(x: Tensor, updates: Tensor) -> Results:
        return {
            "rearranged": x.permute(2, 0, 1).reshape(-1, x.shape[1]).flip(0)[::2],
            "broadcast_to": x[:, :1].expand(x.shape),
            "windows": x.unfold(axis, 2, 1),
            "concat": torch.cat([x, updates, x], axis),
            "stack": torch.stack([x, x], axis),
            "constant": padded(x, "constant"),
            "edge": padded(x, "replicate"),
            "reflect": padded(x, "reflect"),
            "gather": x.index_select(axis, rows),
            "take_along_axis": x.take_along_dim(entries, axis),
            "scatter_add": x.index_add(axis, rows, updates),
        }

    x = floats(draw, [draw.integer(2, draw.largest) for _ in range(3)])
    axis = draw.integer(0, 2)
    amounts, rows = pair(draw, 0, x.shape[axis] - 1), choices(draw, x.shape[axis], [3])
    updates = floats(draw, list(x.index_select(axis, rows).shape))
    entries = choices(draw, x.shape[axis], list(updates.shape))
    p = {"axis": axis, "amounts": amounts, "rows": rows, "entries": entries}
    return differentiated(draw, results, x=x, updates=updates) | p


def contractions(draw: Draw) -> Case:
    def results(x: Tensor, y: Tensor) -> Results:
        keys = torch.arange(y.shape[1])
        diagonal = torch.arange(x.shape[1])[:, None] + offset
        live = (keys < lengths[:, None, None]) & (keys <= diagonal)
        (slope,) = torch.autograd.grad((x @ y.mT).tanh().sum(), x, create_graph=True)
        return {
            "einsum": torch.einsum("bqd,bkd,bke->eq", x, y, y),
            "attention": functional.scaled_dot_product_attention(x, y, y, live, scale=0.5),
            "cross_entropy": functional.cross_entropy(x.mT, labels, reduction="none"),
            "second": slope,
        }

    x = cube(draw, -2, 2)
    y = floats(draw, [x.shape[0], draw.integer(1, draw.largest), x.shape[2]])
    labels = choices(draw, x.shape[2], list(x.shape[:2]))
    labels[0, 0] = -100 if draw.flag() else 0
    lengths, offset = choices(draw, y.shape[1] + 2, [x.shape[0]]), draw.integer(-1, 2)
    p = {"labels": labels, "lengths": lengths, "offset": offset}
    return differentiated(draw, results, x=x, y=y) | p


def windows(draw: Draw) -> Case:
    def results(x: Tensor, w: Tensor) -> Results:
        return {
            "conv": functional.conv2d(x, w, dilation=dilation, groups=groups, **p),
            "max_pool": functional.max_pool2d(x, kernel, dilation=dilation, ceil_mode=ceil, **p),
            "average_pool": functional.avg_pool2d(
                x, kernel, ceil_mode=ceil, count_include_pad=counted, **p
            ),
        }

    groups, kernel, dilation = draw.integer(1, 2), pair(draw, 2, 3), pair(draw, 1, 2)
    p = {"stride": pair(draw, 1, 3), "padding": pair(draw, 0, 1)}
    ceil, counted = draw.flag(), draw.flag()
    w = floats(draw, [groups * draw.integer(1, draw.largest), 2 // groups, *kernel])
    return differentiated(draw, results, x=halves(draw, list(images(draw, 2).shape)), w=w) | {
        "groups": groups,
        "kernel": kernel,
        "dilation": dilation,
        "ceil_mode": ceil,
        "count_padding": counted,
        **p,
    }


FAMILIES = [smooth, kinks, along_axis, norms, views, contractions, windows]

if __name__ == "__main__":
    record(FAMILIES, __doc__, "gradient/vocabulary")
