"""Compares the examples with other runtimes, on real weights and padded batches."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from compare_decoder import compare_decoder
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open
from trial import TEXT, Array, Trial

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"
WAV2VEC2 = "facebook/wav2vec2-base-960h"
WAV2VEC2_STRIDE = 5
RESNET18 = "timm/resnet18.a1_in1k"


def onnx_session(trial: Trial, model: str | bytes) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = trial.options.threads
    return onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])


def read_weights(model: str, *names: str) -> list[Array]:
    with safe_open(hf_hub_download(model, "model.safetensors"), "np") as weights:
        return [weights.get_tensor(name) for name in names]


def token_batch(padded: bool, batch: int = 32, tokens: int = 128) -> tuple[Array, Array]:
    """Ids and lengths of passages of TEXT. Padding, if any, takes about half of the batch."""
    tokenizer = json.loads(Path(hf_hub_download(MINILM, "tokenizer.json")).read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    # Both sides get the same ids, so rare words need not be split into pieces.
    pieces = re.findall(r"\w+|\S", TEXT.lower())
    text = [vocabulary.get(piece, vocabulary["[UNK]"]) for piece in pieces]
    scattered = np.maximum(3, 1 + (37 * np.arange(batch) + tokens // 2) % tokens)
    lengths = scattered if padded else np.full(batch, tokens)
    ids = np.full((batch, tokens), vocabulary["[PAD]"], np.int64)
    for b, length in enumerate(lengths):
        passage = np.resize(np.roll(text, -4 * b), length - 2)
        ids[b, :length] = [vocabulary["[CLS]"], *passage, vocabulary["[SEP]"]]
    return ids, lengths


def race(trial: Trial, weft: Callable[[], str], peer: Callable[[], object]) -> None:
    """The sides take turns. An example warms up and then prints its own time, in milliseconds."""
    rounds = []
    for _ in range(trial.options.repeats):
        ours = float(weft().split()[0])
        peer()
        start = time.perf_counter()
        peer()
        rounds.append((ours, 1e3 * (time.perf_counter() - start)))
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"  median of {len(rounds)}: weft {ours:.1f} ms, ONNX Runtime {theirs:.1f} ms")


def compare_minilm(trial: Trial) -> None:
    threads = trial.options.threads
    session = onnx_session(trial, hf_hub_download(MINILM_ONNX, "onnx/model.onnx"))
    for padded in (True, False):
        ids, lengths = token_batch(padded)
        live = np.arange(ids.shape[1]) < lengths[:, None]
        print(
            f"MiniLM against ONNX Runtime {onnxruntime.__version__}: {list(ids.shape)} tokens,"
            f" {1 - live.mean():.0%} padding, {threads} thread(s)"
        )
        weft = partial(
            trial.run,
            "minilm",
            weights=hf_hub_download(MINILM, "model.safetensors"),
            ids=ids,
            lengths=lengths,
            threads=threads,
            out=trial.folder / "sentences.npy",
            tokens_out=trial.folder / "tokens.npy",
        )
        feed = {
            "input_ids": ids,
            "attention_mask": live.astype(np.int64),
            "token_type_ids": 0 * ids,
        }
        race(trial, weft, partial(session.run, None, feed))
        tokens = session.run(None, feed)[0] * live[:, :, None]
        means = tokens.sum(axis=1, dtype=np.float64) / lengths[:, None]
        sentences = means / np.linalg.norm(means, axis=1, keepdims=True)
        trial.compare("token embeddings", np.load(trial.folder / "tokens.npy"), tokens)
        trial.compare("sentence embeddings", np.load(trial.folder / "sentences.npy"), sentences)


def wav2vec2_graph() -> bytes:
    """The layer as an ONNX model, with its real weights."""
    prefix = "wav2vec2.feature_extractor.conv_layers.0."
    names = ["conv.weight", "layer_norm.weight", "layer_norm.bias"]
    weights = read_weights(WAV2VEC2, *(prefix + name for name in names))
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["audio", names[0]], ["frames"], strides=[WAV2VEC2_STRIDE]),
            # Not the equivalent InstanceNormalization, which loses digits over long padding.
            helper.make_node(
                "GroupNormalization", ["frames", *names[1:]], ["normal"], num_groups=len(weights[0])
            ),
            helper.make_node("Gelu", ["normal"], ["y"]),
        ],
        "first_layer",
        [helper.make_tensor_value_info("audio", TensorProto.FLOAT, ["batch", 1, "samples"])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(*pair) for pair in zip(weights, names, strict=True)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return bytes(model.SerializeToString())


def audio_batch(lengths: Array) -> Array:
    """Noisy rising tones at 16 kHz, standardized and padded as the model's own front end does."""
    random = np.random.default_rng(0)
    audio = np.zeros((len(lengths), lengths.max()), np.float32)
    for b, length in enumerate(lengths):
        t = np.arange(length) / 16000
        clip = np.sin(2 * np.pi * (110 * (b + 1) + 900 * t) * t) + random.normal(0, 0.1, length)
        audio[b, :length] = (clip - clip.mean()) / clip.std()
    return audio


def compare_wav2vec2(trial: Trial) -> None:
    lengths = np.array([16000, 12345, 8000, 2503])
    audio = audio_batch(lengths)
    print(f"wav2vec2 against ONNX Runtime {onnxruntime.__version__}: {lengths.tolist()} samples")
    session = onnx_session(trial, wav2vec2_graph())
    together = session.run(None, {"audio": audio[:, None]})[0]
    alone = np.zeros_like(together)
    shift = 0.0
    for b, length in enumerate(lengths):
        y = session.run(None, {"audio": audio[b, :length].reshape(1, 1, -1)})[0][0]
        alone[b, :, : y.shape[1]] = y
        shift = max(shift, np.abs(together[b, :, : y.shape[1]] - y).max())

    weights, out = hf_hub_download(WAV2VEC2, "model.safetensors"), trial.folder / "out.npy"
    trial.run("wav2vec2", weights=weights, audio=audio, out=out)
    trial.compare("without lengths, against the padded batch", np.load(out), together)
    trial.run("wav2vec2", weights=weights, audio=audio, lengths=lengths, out=out)
    trial.compare("with lengths, against each clip alone", np.load(out), alone)
    print(f"  without lengths, padding moves a result by up to {shift:.3g}")


def resnet18_graph() -> bytes:
    """The network as an ONNX model, with its real weights."""
    with safe_open(hf_hub_download(RESNET18, "model.safetensors"), "np") as file:
        names = [name for name in file.offset_keys() if not name.endswith("num_batches_tracked")]
        weights = {name: file.get_tensor(name) for name in names}
    nodes: list[Any] = []

    def apply(op: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op, inputs, [f"value{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def conv_norm(x: str, conv: str, norm: str, stride: int) -> str:
        reach = weights[f"{conv}.weight"].shape[2] // 2
        y = apply("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=[reach] * 4)
        vectors = ("weight", "bias", "running_mean", "running_var")
        return apply("BatchNormalization", y, *(f"{norm}.{each}" for each in vectors))

    x = apply("Relu", conv_norm("images", "conv1", "bn1", 2))
    x = apply("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for name in (f"layer{layer}.{block}." for layer in range(1, 5) for block in range(2)):
        stride = 2 if f"{name}downsample.0.weight" in weights else 1
        y = apply("Relu", conv_norm(x, name + "conv1", name + "bn1", stride))
        if stride > 1:
            x = conv_norm(x, name + "downsample.0", name + "downsample.1", stride)
        x = apply("Relu", apply("Add", conv_norm(y, name + "conv2", name + "bn2", 1), x))
    features = apply("Flatten", apply("GlobalAveragePool", x))
    logits = apply("Gemm", features, "fc.weight", "fc.bias", transB=1)
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, ["batch", 3, 224, 224])],
        [helper.make_tensor_value_info(logits, TensorProto.FLOAT, None)],
        [numpy_helper.from_array(values, name) for name, values in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return bytes(model.SerializeToString())


def compare_resnet18(trial: Trial) -> None:
    threads = trial.options.threads
    session = onnx_session(trial, resnet18_graph())
    weights, out = hf_hub_download(RESNET18, "model.safetensors"), trial.folder / "logits.npy"
    for batch in (1, 8):
        print(
            f"ResNet-18 against ONNX Runtime {onnxruntime.__version__}:"
            f" batch {batch}, {threads} thread(s)"
        )
        feed = {"images": np.random.default_rng(0).standard_normal((batch, 3, 224, 224), "float32")}
        weft = partial(trial.run, "resnet18", weights=weights, threads=threads, out=out, **feed)
        race(trial, weft, partial(session.run, None, feed))
        trial.compare("logits", np.load(out), session.run(None, feed)[0])


def compare_pipeline(trial: Trial) -> None:
    groups = 8
    ids, lengths = token_batch(padded=True)
    words, w, gamma, beta = read_weights(
        MINILM,
        "embeddings.word_embeddings.weight",
        "encoder.layer.0.attention.self.query.weight",
        "embeddings.LayerNorm.weight",
        "embeddings.LayerNorm.bias",
    )
    # MXNet 1.9.1 takes a scale and a shift for each group, not for each channel.
    arrays: dict[str, Any] = dict(
        x=words[ids], w=w, gamma=gamma[:groups], beta=beta[:groups], lengths=lengths
    )
    print(f"Main pipeline against MXNet: {list(arrays['x'].shape)} by {list(w.shape)}")
    inputs, ours, theirs = (trial.folder / name for name in ("in.npz", "weft.npy", "mxnet.npy"))
    np.savez(inputs, **arrays)
    peer = Path(__file__).with_name("mxnet_pipeline.py")
    subprocess.run([trial.options.mxnet_python, peer, inputs, str(groups), theirs], check=True)
    trial.run("pipeline", "--transpose-w", groups=groups, out=ours, **arrays)
    trial.compare("gemm2, group_norm, sequence_mask", np.load(ours), np.load(theirs))


COMPARISONS = {
    "minilm": compare_minilm,
    "wav2vec2": compare_wav2vec2,
    "resnet18": compare_resnet18,
    "decoder": compare_decoder,
    "pipeline": compare_pipeline,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="compare_models", description=__doc__)
    parser.add_argument("--only", choices=COMPARISONS, help="run one comparison")
    parser.add_argument("--threads", type=int, default=1, help="for both sides, where timed (1)")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each (5)")
    parser.add_argument("--examples", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--mxnet-python", help=argparse.SUPPRESS)
    parser.add_argument("--llama-bench", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if min(options.threads, options.repeats) < 1:
        parser.error("--threads and --repeats must be at least 1")
    if options.only == "pipeline" and not options.mxnet_python:
        parser.error("set WEFT_MXNET_PYTHON to a Python that has MXNet 1.9.1")
    options.examples = options.examples.resolve()
    return options


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(options, Path(folder))
        for name in [options.only] if options.only else COMPARISONS:
            if name == "pipeline" and not options.mxnet_python:
                print("Leaving out the main pipeline: WEFT_MXNET_PYTHON is not set")
                continue
            try:
                COMPARISONS[name](trial)
            except (OSError, subprocess.CalledProcessError) as failure:
                sys.exit(f"error: {name}: {failure}")
    if trial.failures:
        sys.exit(f"error: beyond the tolerance: {'; '.join(trial.failures)}")


if __name__ == "__main__":
    main()
