"""weft's main pipeline as a PyTorch function with a gradient."""

from typing import Any

import torch
from torch import Tensor

from weft_pipeline import Backward, Forward, plan_for


def _empty(*shape: int) -> Tensor:
    return torch.empty(shape, dtype=torch.float32, device="cpu")


class Pipeline(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        w: Tensor,
        gamma: Tensor,
        beta: Tensor,
        lengths: Tensor,
        groups: int,
        eps: float,
    ) -> Tensor:
        ctx.save_for_backward(x, w, gamma, lengths)
        ctx.settings = (groups, eps, torch.get_num_threads())
        plan = plan_for(Forward, x, w, *ctx.settings)
        y = _empty(*x.shape[:2], w.shape[1])
        plan.run(x.detach(), w.detach(), gamma.detach(), beta.detach(), lengths, y)
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, w, gamma, lengths = (saved.detach() for saved in ctx.saved_tensors)
        results = [_empty(*like.shape) for like in (x, w, gamma, gamma)]
        plan_for(Backward, x, w, *ctx.settings).run(x, w, gamma, lengths, dy.detach(), *results)
        return (*results, None, None, None)


def pipeline(
    x: Tensor,
    w: Tensor,
    gamma: Tensor,
    beta: Tensor,
    lengths: Tensor,
    groups: int,
    eps: float = 1e-5,
) -> Tensor:
    """`weft_pipeline.pipeline` for CPU tensors, on as many threads as PyTorch uses."""
    return Pipeline.apply(x, w, gamma, beta, lengths, groups, eps)
