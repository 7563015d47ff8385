#!/usr/bin/env python3
"""Trains the example's transformer in weft and in PyTorch, from equal weights and batches.

It needs torch, numpy and safetensors. It fails unless the losses agree, and times both.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional

BATCH, CONTEXT, HEADS, LAYERS, STEPS = 16, 64, 4, 2, 50

# Both sides round the masters to half precision. A master that differs in its last float digit
# can round the other way, which moves that weight by a part in 2,000; no loss should move more.
TOLERANCE = 5e-4


def batch_at(lines: list[bytes], step: int) -> tuple[torch.Tensor, torch.Tensor]:
    inputs = torch.zeros((BATCH, CONTEXT), dtype=torch.long)
    targets = torch.full((BATCH, CONTEXT), -100)
    for b in range(BATCH):
        line = torch.tensor(list(b"\n" + lines[(step * BATCH + b) % len(lines)] + b"\n"))
        length = min(len(line) - 1, CONTEXT)
        inputs[b, :length], targets[b, :length] = line[:length], line[1 : length + 1]
    return inputs, targets


def normal(x: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, x.shape[-1:], eps=1e-5)


def logits_of(w: dict[str, torch.Tensor], inputs: torch.Tensor) -> torch.Tensor:
    x = w["embedding"][inputs] + w["positions"]
    for layer in (f"layer{number}." for number in range(LAYERS)):
        h = normal(x)
        q, k, v = (
            (h @ w[layer + name]).view(BATCH, CONTEXT, HEADS, -1).transpose(1, 2)
            for name in ("query", "key", "value")
        )
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + attended.transpose(1, 2).reshape(x.shape) @ w[layer + "mix"]
        x = x + functional.gelu(normal(x) @ w[layer + "up"]) @ w[layer + "down"]
    return normal(x) @ w["output"]


def train(checkpoint: Path, lines: list[bytes]) -> tuple[list[float], float]:
    """The losses, and the milliseconds that a step takes."""
    masters = {
        name: values.requires_grad_()
        for name, values in load_file(checkpoint).items()
        if values.dim() == 2 and not name.endswith((".m", ".v"))
    }
    optimizer = torch.optim.AdamW(masters.values(), 3e-3, (0.9, 0.99), fused=True)
    batches = [batch_at(lines, step) for step in range(STEPS)]
    losses, times = [], []
    for inputs, targets in batches:
        start = time.perf_counter()
        halves = {name: w.detach().half().float().requires_grad_() for name, w in masters.items()}
        loss = functional.cross_entropy(logits_of(halves, inputs).flatten(0, 1), targets.flatten())
        loss.backward()
        for name, master in masters.items():
            master.grad = halves[name].grad
        torch.nn.utils.clip_grad_norm_(masters.values(), 1.0)
        optimizer.step()
        losses.append(loss.item())
        times.append(time.perf_counter() - start)
    return losses, 1e3 * float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built example, train")
    parser.add_argument("text", type=Path, help="a UTF-8 file of lines")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    lines = options.text.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines()
    with tempfile.TemporaryDirectory() as folder:
        checkpoint, file = Path(folder, "start.safetensors"), Path(folder, "losses.npy")
        command = [options.program.resolve(), "--text", options.text]
        command += ["--threads", str(options.threads)]
        subprocess.run([*command, "--steps=0", "--save", checkpoint], check=True)
        command += ["--resume", checkpoint, f"--steps={STEPS}", "--losses", file]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        expected, milliseconds = train(checkpoint, [line for line in lines if line])
        error = np.abs(np.load(file) / expected - 1).max()
    print(f"{STEPS} losses, from {expected[0]:.3f} to {expected[-1]:.3f}, differ by {error:.1e}")
    print(f"weft {printed.splitlines()[-1]}, PyTorch {torch.__version__} {milliseconds:.2f} ms")
    if not error <= TOLERANCE:
        sys.exit(f"error: that is beyond {TOLERANCE}")


if __name__ == "__main__":
    main()
