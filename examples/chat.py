"""From a Hugging Face name to a Core ML package, and a reply computed from it: chat.py [NAME [QUESTION]]"""

import itertools
import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import irt
from irt.decoding import Decoder

name = sys.argv[1] if sys.argv[1:] else "HuggingFaceTB/SmolLM2-135M-Instruct"
text = sys.argv[2] if sys.argv[2:] else "What is the capital of France?"
model, tokenizer = AutoModelForCausalLM.from_pretrained(name, dtype="float32"), AutoTokenizer.from_pretrained(name)

inputs = {"input_ids": torch.arange(8)[None], "use_cache": False}
program = torch.export.export(model, (), inputs, dynamic_shapes=[{1: torch.export.Dim.AUTO}, None])
irt.optimize(program, "ane-llm{context=256 prefill=32}").save("lm.mlpackage")

prompt = tokenizer(text)  # A model that has no template for a chat continues the text.
if tokenizer.chat_template:
    chat = [{"role": "user", "content": text}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True)
tokens = Decoder("lm.mlpackage", backend="xla").generate(prompt["input_ids"])
print(tokenizer.decode(list(itertools.takewhile(lambda token: token != tokenizer.eos_token_id, tokens))))
