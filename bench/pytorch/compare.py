#!/usr/bin/env python3
"""Races the suite's gradient workloads against PyTorch, eager and compiled, in one process."""

import argparse
import ctypes
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

Arrays = dict[str, Tensor]
Model = Callable[..., Tensor]


def live_steps(lengths: Tensor, steps: int) -> Tensor:
    return (torch.arange(steps) < lengths[:, None])[..., None]


def tokens(
    x: Tensor, w: Tensor, gamma: Tensor, beta: Tensor, lengths: Tensor, groups: int
) -> Tensor:
    y = functional.group_norm((x @ w).flatten(0, 1), groups, gamma, beta).unflatten(0, x.shape[:2])
    return torch.where(live_steps(lengths, x.shape[1]), y, 0.0)


def mlp(x: Tensor, up: Tensor, up_bias: Tensor, down: Tensor, down_bias: Tensor) -> Tensor:
    return torch.addmm(down_bias, functional.gelu(torch.addmm(up_bias, x, up)), down)


def norm_silu(x: Tensor, gamma: Tensor, beta: Tensor, groups: int) -> Tensor:
    return functional.silu(functional.group_norm(x, groups, gamma, beta))


def norm_silu_last(x: Tensor, gamma: Tensor, beta: Tensor, groups: int) -> Tensor:
    return norm_silu(x.permute(0, 3, 1, 2), gamma, beta, groups).permute(0, 2, 3, 1)


def attention(q: Tensor, k: Tensor, v: Tensor, lengths: Tensor) -> Tensor:
    """A live query sees no padded key, so PyTorch's fused causal kernel needs no other mask."""
    y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    return torch.where(live_steps(lengths, q.shape[2])[:, None], y, 0.0)


MODELS: dict[str, Model] = {
    "backward_token_norm_padded": tokens,
    "backward_token_norm_full": tokens,
    "backward_mlp": mlp,
    "backward_norm_silu_first": norm_silu,
    "backward_norm_silu_last": norm_silu_last,
    "backward_attention": attention,
    "backward_attention_long": attention,
}


def load(weft: ctypes.CDLL, workload: str, threads: int) -> tuple[Arrays, int]:
    """The workload's data with weft's results, and the number of groups in its norm."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.safetensors")
        if not weft.weft_prepare(workload.encode(), threads, bytes(path)):
            sys.exit(1)
        with safe_open(path, "pt") as file:
            shapes = file.metadata()
            groups = int(shapes.pop("groups"))
            return {
                name: file.get_tensor(name).reshape([int(n) for n in shape.split()]).clone()
                for name, shape in shapes.items()
            }, groups


def both_ways(model: Model, arrays: Arrays, groups: int) -> Callable[[], list[Tensor]]:
    operands = [arrays[name].requires_grad_() for name in sorted(arrays) if "operand" in name]
    if "lengths" in arrays:
        model = partial(model, lengths=arrays["lengths"])
    if groups:
        model = partial(model, groups=groups)

    def step() -> list[Tensor]:
        y = model(*operands)
        return [y, *torch.autograd.grad(y, operands, arrays["dy"])]

    return step


def require_agreement(results: list[Tensor], arrays: Arrays) -> None:
    names = ["y", *(name for name in sorted(arrays) if "gradient" in name)]
    for name, theirs in zip(names, results, strict=True):
        size = float(arrays[name].abs().max())
        torch.testing.assert_close(theirs, arrays[name], rtol=0, atol=1e-4 * size)


def median_milliseconds(calls: list[Callable[[], object]], rounds: int) -> list[float]:
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, own in zip(calls, times, strict=True):
            time.sleep(0.05)  # Lets the last side's idle threads stop spinning.
            call()
            start = time.perf_counter()
            call()
            own.append(1000 * (time.perf_counter() - start))
    return [statistics.median(own) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path, help="the library that weft_pytorch builds")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=9)
    flags = parser.parse_args()
    weft = ctypes.CDLL(str(flags.module.resolve()))
    weft.weft_prepare.restype = ctypes.c_bool
    torch.set_num_threads(flags.threads)

    blas = re.findall(r"BLAS_INFO=(\w+)", torch.__config__.show())
    print(f"PyTorch {torch.__version__}, BLAS: {' '.join(blas)}, threads: {flags.threads}\n")
    print("| Workload | Ratio | weft | Eager | Compiled |\n|---|---|---|---|---|")
    for workload, model in MODELS.items():
        arrays, groups = load(weft, workload, flags.threads)
        sides = [both_ways(m, arrays, groups) for m in (model, torch.compile(model, dynamic=False))]
        for side in sides:
            require_agreement(side(), arrays)
        times = median_milliseconds([weft.weft_run, *sides], flags.rounds)
        ratio = min(times[1:]) / times[0]
        print(f"| {workload} | {ratio:.2f} |", *(f"{each:.2f} ms |" for each in times), flush=True)


if __name__ == "__main__":
    main()
