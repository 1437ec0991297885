"""Greedy decoding of one sequence by GPT-2 (124M, float32, random weights), in Sarek and in transformers.

Run it with a Python that has the wheel, PyTorch and transformers. It uses a CUDA device if there is one.
"""

import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import spoc
import torch
from transformers import GPT2Config, GPT2LMHeadModel

DEVICE, PROMPT, TOKENS, ROUNDS = "cuda" if torch.cuda.is_available() else "cpu", 16, 128, 4
NOTEBOOK = json.loads((Path(__file__).parents[1] / "notebooks/python/gpt2.ipynb").read_text())
SOURCE = "\n".join(
    "".join(cell["source"][1:]) for cell in NOTEBOOK["cells"] if cell["metadata"].get("tags") == ["model"]
)


def in_sarek(model: Any, prompt: list[int]) -> Callable[[], list[int]]:
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        load = 'let model = load_model file ~prefix:"transformer." ~layers:12'
        spoc.sarek(f"{SOURCE}\n{load}", DEVICE, file=f"{folder}/model.safetensors")
    generate = spoc.sarek("fun prompt count -> fst (generate model prompt count)", DEVICE)
    return partial(generate, prompt, TOKENS)


def in_transformers(model: Any, prompt: list[int], **options: Any) -> list[int]:
    given, lengths = torch.tensor([prompt], device=DEVICE), {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
    text: list[int] = model.generate(given, do_sample=False, pad_token_id=0, **lengths, **options)[0].tolist()
    return text


def main() -> None:
    torch.manual_seed(0)
    model, prompt = GPT2LMHeadModel(GPT2Config()).eval(), torch.randint(50_000, (PROMPT,)).tolist()
    runners: dict[str, Callable[[], list[int]]] = {
        "Sarek": in_sarek(model, prompt),
        "transformers": partial(in_transformers, model.to(DEVICE), prompt),
    }
    if DEVICE == "cuda":
        runners["with torch.compile"] = partial(in_transformers, model, prompt, cache_implementation="static")
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(ROUNDS):
        texts = []
        for name, runner in runners.items():
            start = time.perf_counter()
            texts.append(runner())
            times[name].append(time.perf_counter() - start)
        assert all(text == texts[0] for text in texts), "the tokens differ"
    for name, own in times.items():
        print(f"{name}: {TOKENS / min(own):.1f} tokens/s on {DEVICE}; the first call takes {own[0]:.1f} s")


if __name__ == "__main__":
    main()
