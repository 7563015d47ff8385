"""Turns a prompt into ids for the decoder example, and its ids into text as they come."""

import subprocess
import sys

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
END = "<|im_end|>"


def main(decoder: str, prompt: str, *flags: str) -> int:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    ids = tokenizer.encode(f"<|im_start|>user\n{prompt}{END}\n<|im_start|>assistant\n").ids
    command = [
        decoder,
        f"--weights={hf_hub_download(MODEL, 'model.safetensors')}",
        f"--prompt={','.join(map(str, ids))}",
        f"--stop={tokenizer.token_to_id(END)}",
        *flags,
    ]
    if "--help" in (prompt, *flags):
        return subprocess.call([decoder, "--help"])
    stream = DecodeStream(skip_special_tokens=True)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as running:
        for line in running.stdout or []:
            print(stream.step(tokenizer, int(line)) or "", end="", flush=True)
    print()
    return running.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
