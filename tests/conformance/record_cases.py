"""Records what MXNet and ONNX Runtime compute for seeded random shapes and parameters.

Each case is a safetensors file of inputs, parameters and outputs, which conformance_test.cpp
replays through weft:

    pip install -r tests/conformance/requirements.txt
    python tests/conformance/record_cases.py cases --count 100 --largest 24
    WEFT_CONFORMANCE_CASES=cases build/release/tests/conformance_conformance_test

With no options it records the set in tests/data/conformance, which that test reads by default.
"""

from typing import Any

import mxnet as mx
import numpy as np
import onnx
import onnxruntime
from recording import Array, Case, Draw, record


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

if __name__ == "__main__":
    record(OPS, __doc__)
