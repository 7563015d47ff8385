"""Records what MXNet and ONNX Runtime compute for seeded random shapes and parameters.

Each case is a safetensors file of inputs, parameters and outputs, which conformance_test.cpp
replays through weft:

    pip install -r tests/conformance/requirements.txt
    python tests/conformance/record_cases.py cases --count 100 --largest 24
    WEFT_CONFORMANCE_CASES=cases build/release/tests/conformance_conformance_test

With no options it records the set in tests/data/conformance, which that test reads by default.
"""

import argparse
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np
import onnx
import onnxruntime
import safetensors.numpy
from numpy.typing import NDArray

Array = NDArray[Any]
Case = dict[str, Any]


class Draw:
    """The random choices of one case. Float and double take turns."""

    def __init__(self, seed: int, op: int, index: int, largest: int) -> None:
        self.random = np.random.default_rng([seed, op, index])
        self.dtype = np.dtype(["float32", "float64"][index % 2])
        self.largest = largest

    def integer(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def flag(self) -> bool:
        return self.integer(0, 1) == 1

    def eighths(self, low: int, high: int) -> float:
        """Exact in float, which is how both peers hold real parameters."""
        return self.integer(8 * low, 8 * high) / 8

    def epsilon(self) -> float:
        return float(np.float32(10.0 ** self.integer(-5, -1)))

    def shape(self, lowest_rank: int) -> list[int]:
        return [self.integer(1, self.largest) for _ in range(self.integer(lowest_rank, 4))]

    def values(self, shape: list[int], low: float = -1, high: float = 1) -> Array:
        return self.random.uniform(low, high, shape).astype(self.dtype)


def to_mxnet(*arrays: Array) -> list[Any]:
    return [mx.nd.array(array, dtype=array.dtype) for array in arrays]


def gemm2(draw: Draw) -> Case:
    batch = draw.shape(2)[2:]
    rank = len(batch) + 2
    axis = draw.integer(0, rank - 2)
    m, k, n = (draw.integer(1, 2 * draw.largest) for _ in range(3))

    def matrices(rows: int, columns: int, transposed: bool) -> Array:
        if transposed:
            rows, columns = columns, rows
        return draw.values([*batch[:axis], rows, *batch[axis:], columns])

    transpose_a, transpose_b = draw.flag(), draw.flag()
    a, b = matrices(m, k, transpose_a), matrices(k, n, transpose_b)
    parameters = {
        "transpose_a": transpose_a,
        "transpose_b": transpose_b,
        "alpha": draw.eighths(-2, 2),
        "axis": axis - rank * draw.flag(),
    }
    out = mx.nd.linalg_gemm2(*to_mxnet(a, b), **parameters)
    return {"x": a, "b": b, "out": out.asnumpy(), **parameters}


def group_norm(draw: Draw) -> Case:
    shape = draw.shape(3)
    groups = draw.integer(1, 4)
    shape[1] *= groups
    x, gamma, beta = draw.values(shape), draw.values([groups]), draw.values([groups])
    parameters = {"num_groups": groups, "eps": draw.epsilon()}
    outputs = mx.nd.GroupNorm(*to_mxnet(x, gamma, beta), output_mean_var=True, **parameters)
    out, mean, std = (output.asnumpy() for output in outputs)
    return {"x": x, "gamma": gamma, "beta": beta, "out": out, "mean": mean, "std": std} | parameters


def sequence_mask(draw: Draw) -> Case:
    shape = draw.shape(2)
    axis = draw.integer(0, 1)
    x, lengths = draw.values(shape), draw.values([shape[1 - axis]], 0, shape[axis] + 2)
    used = draw.integer(0, 4) > 0
    parameters = {"use_sequence_length": used, "value": draw.eighths(-2, 2), "axis": axis}
    out = mx.nd.SequenceMask(*to_mxnet(x, lengths)[: 1 + used], **parameters)
    return {"x": x, "lengths": lengths, "out": out.asnumpy(), **parameters}


def multi_all_finite(draw: Draw) -> Case:
    arrays = [draw.values(draw.shape(1)) for _ in range(draw.integer(1, 4))]
    if draw.flag():
        spoiled = arrays[draw.integer(0, len(arrays) - 1)]
        bad = [np.nan, np.inf, -np.inf][draw.integer(0, 2)]
        spoiled.flat[draw.integer(0, spoiled.size - 1)] = bad
    before = np.array([draw.integer(0, 2) > 0], dtype=np.float32)
    parameters = {"num_arrays": len(arrays), "init_output": draw.flag()}
    (flag,) = to_mxnet(before)
    mx.nd.multi_all_finite(*to_mxnet(*arrays), out=flag, **parameters)
    named = {f"x{index or ''}": array for index, array in enumerate(arrays)}
    return {**named, "before": before, "out": flag.asnumpy(), **parameters}


def run_batch_normalization(inputs: dict[str, Array], names: list[str], **attributes: Any) -> Case:
    element = onnx.helper.np_dtype_to_tensor_dtype(inputs["x"].dtype)
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("BatchNormalization", list(inputs), names, **attributes)],
        "case",
        [onnx.helper.make_tensor_value_info(name, element, x.shape) for name, x in inputs.items()],
        [onnx.helper.make_tensor_value_info(name, element, None) for name in names],
    )
    opset = onnx.helper.make_opsetid("", 15)
    model = onnx.helper.make_model(graph, opset_imports=[opset], ir_version=8)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    # Copies, since training may update the running statistics in place.
    outputs = session.run(names, {name: x.copy() for name, x in inputs.items()})
    return {**inputs, **dict(zip(names, outputs, strict=True)), **attributes}


def batch_norm_inputs(draw: Draw) -> dict[str, Array]:
    shape = draw.shape(2)
    inputs = {name: draw.values(shape[1:2]) for name in ("scale", "bias", "mean")}
    return {"x": draw.values(shape), **inputs, "variance": draw.values(shape[1:2], 0.1, 2)}


def batch_norm(draw: Draw) -> Case:
    return run_batch_normalization(batch_norm_inputs(draw), ["out"], epsilon=draw.epsilon())


def batch_norm_training(draw: Draw) -> Case:
    return run_batch_normalization(
        batch_norm_inputs(draw),
        ["out", "running_mean", "running_variance"],
        epsilon=draw.epsilon(),
        momentum=draw.eighths(0, 1),
        training_mode=1,
    )


OPS = [gemm2, group_norm, sequence_mask, multi_all_finite, batch_norm, batch_norm_training]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    committed = Path(__file__).parent.parent / "data" / "conformance"
    parser.add_argument("folder", type=Path, nargs="?", default=committed)
    parser.add_argument("--count", type=int, default=8, help="cases for each op")
    parser.add_argument("--largest", type=int, default=4, help="scale of the extents")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    for number, op in enumerate(OPS):
        folder = arguments.folder / op.__name__
        folder.mkdir(parents=True, exist_ok=True)
        for index in range(arguments.count):
            case = op(Draw(arguments.seed, number, index, arguments.largest))
            tensors = {name: np.array(value, order="C") for name, value in case.items()}
            safetensors.numpy.save_file(tensors, folder / f"{index}.safetensors")


if __name__ == "__main__":
    main()
