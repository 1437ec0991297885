"""GPT-2 in Sarek, beside transformers."""

import json
from pathlib import Path

import numpy as np
import pytest
import spoc
import torch
from huggingface_hub import hf_hub_download
from libraries import DEVICES, needs_the_hub
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

NOTEBOOK = json.loads((Path(__file__).parents[2] / "notebooks/python/gpt2.ipynb").read_text())
SOURCE = "\n".join(
    "".join(cell["source"][1:]) for cell in NOTEBOOK["cells"] if cell["metadata"].get("tags") == ["model"]
)
NAME = "distilbert/distilgpt2"


def agree(model, file, prompt, count, device):
    load = 'let model = load_model file ~prefix:"transformer." ~layers'
    spoc.sarek(f"{SOURCE}\n{load}", device, file=str(file), layers=model.config.n_layer)
    generate = spoc.sarek("fun prompt count -> generate model prompt count", device)
    for own in (1, count):
        text, logits = generate(prompt, own)
        with torch.no_grad():
            wanted = model.eval()(torch.tensor([text[:-1]])).logits[0]
        assert text == prompt + wanted.argmax(1)[-own:].tolist()
        np.testing.assert_allclose(np.asarray(logits)[0], wanted[-1], rtol=0, atol=1e-3)


@needs_the_hub
@pytest.mark.parametrize("device", [own for own in DEVICES if not own.startswith("opencl")])
def test_the_published_model(device):
    prompt = AutoTokenizer.from_pretrained(NAME).encode("The best way to learn how a graphics card works is")
    model = GPT2LMHeadModel.from_pretrained(NAME, dtype=torch.float32)
    agree(model, hf_hub_download(NAME, "model.safetensors"), prompt, 32, device)


@pytest.mark.parametrize("device", DEVICES)
def test_a_text_with_more_tokens_than_a_block_has_threads(device, tmp_path):
    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=1001, n_embd=128, n_head=2, n_layer=2, initializer_range=0.1))
    model.save_pretrained(tmp_path)
    agree(model, tmp_path / "model.safetensors", torch.randint(1001, (250,)).tolist(), 20, device)
