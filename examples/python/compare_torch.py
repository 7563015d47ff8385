"""Times the extension beside eager PyTorch and torch.compile, once they are seen to agree."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
import weft_pipeline.torch
from torch import Tensor

BATCH, TIME, WIDTH, GROUPS = 32, 128, 256, 8

Pipeline = Callable[..., Tensor]


def in_pytorch(
    x: Tensor, w: Tensor, gamma: Tensor, beta: Tensor, lengths: Tensor, groups: int
) -> Tensor:
    tokens = (x @ w).flatten(0, 1)
    y = torch.nn.functional.group_norm(tokens, groups, gamma, beta).unflatten(0, x.shape[:2])
    live = torch.arange(x.shape[1]) < lengths[:, None]
    return torch.where(live[..., None], y, 0.0)


def infer(pipeline: Pipeline, operands: list[Tensor], lengths: Tensor) -> list[Tensor]:
    with torch.no_grad():
        return [pipeline(*operands, lengths, GROUPS)]


def train(pipeline: Pipeline, operands: list[Tensor], lengths: Tensor, dy: Tensor) -> list[Tensor]:
    return list(torch.autograd.grad(pipeline(*operands, lengths, GROUPS), operands, dy))


def median_milliseconds(calls: list[Callable[[], object]], rounds: int) -> list[float]:
    """The sides take turns, so that a change in the machine's load falls on all of them."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, own in zip(calls, times, strict=True):
            time.sleep(0.05)  # Lets the last side's idle threads stop spinning.
            call()
            for _ in range(10):
                start = time.perf_counter()
                call()
                own.append(1000 * (time.perf_counter() - start))
    return [statistics.median(own) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7, help="of ten timed calls for each side")
    flags = parser.parse_args()
    torch.set_num_threads(flags.threads)
    torch.manual_seed(0)

    shapes = [(BATCH, TIME, WIDTH), (WIDTH, WIDTH), (WIDTH,), (WIDTH,)]
    operands = [torch.randn(shape, requires_grad=True) for shape in shapes]
    dy = torch.randn(BATCH, TIME, WIDTH)
    batches = {
        "half padding": torch.linspace(1, TIME, BATCH).long()[torch.randperm(BATCH)],
        "no padding": torch.full((BATCH,), TIME),
    }
    steps: dict[str, Callable[..., list[Tensor]]] = {
        "forward": infer,
        "forward and backward": partial(train, dy=dy),
    }
    sides = [weft_pipeline.torch.pipeline, torch.compile(in_pytorch, dynamic=False), in_pytorch]

    print(f"PyTorch {torch.__version__}, threads: {flags.threads}, milliseconds a call\n")
    print("| Case | weft | torch.compile | Eager |\n|---|---|---|---|")
    for step_name, step in steps.items():
        for batch_name, lengths in batches.items():
            calls = [partial(step, side, operands, lengths) for side in sides]
            for call in calls:
                torch.testing.assert_close(call(), calls[-1](), rtol=1e-4, atol=1e-3)
            times = median_milliseconds([*calls], flags.rounds)
            print(f"| {step_name}, {batch_name} |", *(f"{each:.2f} |" for each in times))


if __name__ == "__main__":
    main()
