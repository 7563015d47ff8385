"""Compares the decoder with transformers for its answers, and with llama.cpp for its speed."""

import json
import re
import statistics
import subprocess
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM, AutoTokenizer
from trial import TEXT, Array, Trial

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GREEDY_TOKENS = 64
PROMPT_TOKENS = 512
ANSWER_TOKENS = 128
WIDTHS = {
    "bfloat16": (gguf.GGMLQuantizationType.BF16, ["--bits=16", "--precision=bfloat16"]),
    "8 bits": (gguf.GGMLQuantizationType.Q8_0, ["--bits=8", "--precision=int8"]),
}


def decode(trial: Trial, ids: list[int], *flags: str) -> tuple[list[int], dict[str, float]]:
    """The ids that follow, and the last number of each line that the decoder reports."""
    command = [
        trial.options.examples / "decoder",
        f"--weights={hf_hub_download(MODEL, 'model.safetensors')}",
        f"--prompt={','.join(map(str, ids))}",
        f"--threads={trial.options.threads}",
        "--report",
        *flags,
    ]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    figures = re.findall(r"^(\w+):.* ([\d.e+]+) [a-zB ]+$", done.stderr, re.MULTILINE)
    return [int(each) for each in done.stdout.split()], {k: float(v) for k, v in figures}


def logits_of(trial: Trial, ids: list[int], *flags: str) -> Array:
    decode(trial, ids, "--tokens=0", f"--logits-out={trial.folder / 'logits.npy'}", *flags)
    return np.asarray(np.load(trial.folder / "logits.npy"))


def perplexity(logits: Array, ids: list[int]) -> float:
    loss = torch.nn.functional.cross_entropy(torch.tensor(logits[:-1]), torch.tensor(ids[1:]))
    return float(loss.exp())


def compare_answers(trial: Trial, model: Any, ids: list[int]) -> None:
    print(f"SmolLM2 against transformers in float: {len(ids)} tokens")
    exact = logits_of(trial, ids)
    trial.compare("logits", exact, model(torch.tensor([ids])).logits[0].numpy(), 1e-3)

    start = ids[:24]
    greedy = model.generate(
        torch.tensor([start]), max_new_tokens=GREEDY_TOKENS, do_sample=False, eos_token_id=[]
    )
    ours, _ = decode(trial, start, f"--tokens={GREEDY_TOKENS}")
    trial.compare(f"{GREEDY_TOKENS} greedy ids", np.array(ours), greedy[0, len(start) :].numpy(), 0)

    print(f"  perplexity: {perplexity(exact, ids):.2f} as stored")
    for bits in (8, 4):
        both = [
            perplexity(logits_of(trial, ids, f"--bits={bits}", f"--precision={precision}"), ids)
            for precision in ("full", "int8")
        ]
        print(f"  perplexity: {both[0]:.2f} in {bits} bits, {both[1]:.2f} with precision int8")


def write_gguf(path: Path, model: Any, kind: Any) -> None:
    """The same weights for llama.cpp, without a tokenizer."""
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values = parameter.numpy()
        if re.search("[qk]_proj", name):  # llama.cpp rotates neighbours, not halves.
            halves = values.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            values = halves.swapaxes(1, 2).reshape(values.shape)
        own = kind if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        stored = gguf.quantize(values, own)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored, raw_dtype=own)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_speeds(trial: Trial, path: Path) -> tuple[float, float]:
    """Tokens a second in the prompt and in the answer, with its better kind of attention."""
    sizes = ["-p", PROMPT_TOKENS, "-n", ANSWER_TOKENS, "-t", trial.options.threads, "-fa", "0,1"]
    command = [trial.options.llama_bench, "-m", path, "-r", 1, "-o", "json", *sizes]
    runs = json.loads(
        subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout
    )
    prompt, answer = (max(r["avg_ts"] for r in runs if r[part]) for part in ("n_prompt", "n_gen"))
    return prompt, answer


def compare_speeds(trial: Trial, model: Any, ids: list[int]) -> None:
    options = trial.options
    print(f"SmolLM2 against llama.cpp: tokens a second, {options.threads} thread(s)")
    for width, (kind, flags) in WIDTHS.items():
        write_gguf(trial.folder / "model.gguf", model, kind)
        rounds = []
        for _ in range(options.repeats):
            long = decode(trial, (ids * 8)[:PROMPT_TOKENS], "--tokens=0", *flags)[1]
            short = decode(trial, ids[:1], f"--tokens={ANSWER_TOKENS}", *flags)[1]
            theirs = llama_speeds(trial, trial.folder / "model.gguf")
            rounds.append((long["prompt"], theirs[0], short["answer"], theirs[1]))
        medians = [f"{statistics.median(each):.1f}" for each in zip(*rounds, strict=True)]
        print(f"  {width}, prompt of {PROMPT_TOKENS}: weft {medians[0]}, llama.cpp {medians[1]}")
        print(f"  {width}, answer of {ANSWER_TOKENS}: weft {medians[2]}, llama.cpp {medians[3]}")
        shares = [each["peak"] / (each["weights"] + each["cache"]) for each in (long, short)]
        print(f"  {width}, peak memory over weights and cache: {shares[0]:.2f} and {shares[1]:.2f}")


def compare_decoder(trial: Trial) -> None:
    torch.set_grad_enabled(False)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).requires_grad_(False)
    ids = AutoTokenizer.from_pretrained(MODEL).encode(" ".join(TEXT.split()))
    compare_answers(trial, model, ids)
    if trial.options.llama_bench:
        compare_speeds(trial, model, ids)
    else:
        print("Leaving out llama.cpp: there is no micromamba, and WEFT_LLAMA_BENCH is not set")
