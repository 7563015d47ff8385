"""Records MXNet's gradients of the core ops, in double, for gradient/core_test.cpp.

It has the requirements and the options of record_cases.py, whose inputs it takes. Each case holds
"out.dy", and the gradient of sum(out * dy) by each input, as in "out.x".
"""

from collections.abc import Callable
from typing import Any

import mxnet as mx
import record_cases
from record_cases import to_mxnet
from recording import Case, Draw, record


def differentiated(draw: Draw, case: Case, names: list[str], op: Callable[..., Any]) -> Case:
    inputs = to_mxnet(*(case[name] for name in names))
    for each in inputs:
        each.attach_grad()
    with mx.autograd.record():
        out = op(*inputs)
    dy = draw.values(list(out.shape))
    out.backward(*to_mxnet(dy))
    gradients = {f"out.{name}": x.grad.asnumpy() for name, x in zip(names, inputs, strict=True)}
    return {name: value for name, value in case.items() if name != "out"} | {
        "out.dy": dy,
        **gradients,
    }


def chosen(case: Case, *names: str) -> Case:
    return {name: case[name] for name in names}


def gemm2(draw: Draw) -> Case:
    case = record_cases.gemm2(draw)
    p = chosen(case, "transpose_a", "transpose_b", "alpha", "axis")
    return differentiated(draw, case, ["x", "b"], lambda a, b: mx.nd.linalg_gemm2(a, b, **p))


def group_norm(draw: Draw) -> Case:
    case = record_cases.group_norm(draw)
    p = chosen(case, "num_groups", "eps")
    return differentiated(draw, case, ["x", "gamma", "beta"], lambda *xs: mx.nd.GroupNorm(*xs, **p))


def sequence_mask(draw: Draw) -> Case:
    case = record_cases.sequence_mask(draw)
    p = chosen(case, "use_sequence_length", "value", "axis")
    lengths = to_mxnet(case["lengths"]) if p["use_sequence_length"] else []
    return differentiated(draw, case, ["x"], lambda x: mx.nd.SequenceMask(x, *lengths, **p))


def batch_norm(draw: Draw) -> Case:
    case = record_cases.batch_norm_inputs(draw) | {
        "epsilon": draw.epsilon(),
        "training": draw.flag(),
    }
    running = to_mxnet(case["mean"], case["variance"])
    p = {"eps": case["epsilon"], "use_global_stats": not case["training"], "fix_gamma": False}
    return differentiated(
        draw, case, ["x", "scale", "bias"], lambda *xs: mx.nd.BatchNorm(*xs, *running, **p)
    )


if __name__ == "__main__":
    record([gemm2, group_norm, sequence_mask, batch_norm], __doc__, "gradient/core", ["float64"])
