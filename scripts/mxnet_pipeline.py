"""The main pipeline in MXNet 1.9.1, for compare_models.py. It runs in a Python of its own.

Usage: mxnet_pipeline.py inputs.npz groups out.npy
"""

import sys

import mxnet as mx
import numpy as np


def main(inputs: str, groups: int, out: str) -> None:
    given = {name: mx.nd.array(values) for name, values in np.load(inputs).items()}
    batch, steps, features = given["x"].shape
    # MXNet groups axis 1 of each sample, so each token becomes a sample.
    y = mx.nd.linalg.gemm2(given["x"].reshape(-1, features), given["w"], transpose_b=True)
    y = mx.nd.GroupNorm(y.expand_dims(2), given["gamma"], given["beta"], num_groups=groups)
    y = mx.nd.SequenceMask(
        y.reshape(batch, steps, -1), given["lengths"], use_sequence_length=True, axis=1
    )
    np.save(out, y.asnumpy())


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
