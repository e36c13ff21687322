"""`ane-llm` on many of transformers' decoders, small and with random weights, against PyTorch.

It needs torch and transformers. For each family it prints the relative L2 error of the decoded logits, or the refusal.
"""

import argparse
from typing import Any

import numpy as np
import torch
import transformers

import irt
from irt.decoding import Decoder

SIZES = {
    "vocab_size": 200,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
PLAIN = SIZES | {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "max_position_embeddings": 128}
GROUPED = PLAIN | {"num_key_value_heads": 2}
HEADS = GROUPED | {"head_dim": 16}
WINDOW = {"sliding_window": 8}
EXPERTS = {"moe_intermediate_size": 32, "num_experts_per_tok": 2}
GPT = {"vocab_size": 200, "n_embd": 64, "n_layer": 2, "n_head": 4, "n_positions": 128}
LATENT = {"kv_lora_rank": 16, "q_lora_rank": 16, "qk_rope_head_dim": 8, "qk_nope_head_dim": 8, "v_head_dim": 16}
ROUTED = {"n_routed_experts": 4, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 1, "num_key_value_heads": 4}
FAMILIES: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("gpt_neox", "falcon", "biogpt", "persimmon"), PLAIN),
    **dict.fromkeys(("phi", "qwen2", "stablelm", "olmo", "olmo2", "cohere", "granite", "nemotron"), GROUPED),
    **dict.fromkeys(("diffllama", "bitnet", "apertus"), GROUPED),
    **dict.fromkeys(("phi3", "starcoder2"), GROUPED | WINDOW),
    **dict.fromkeys(("gemma", "glm4"), HEADS),
    **dict.fromkeys(("mistral", "cohere2"), HEADS | WINDOW),
    **dict.fromkeys(("gpt_bigcode", "openai-gpt"), GPT),
    **dict.fromkeys(("gptj", "codegen"), GPT | {"rotary_dim": 8}),
    "ctrl": GPT | {"dff": 96},
    "gpt_neo": SIZES | {"num_layers": 2, "attention_types": [[["global", "local"], 1]], "window_size": 8},
    "opt": PLAIN | {"ffn_dim": 96, "word_embed_proj_dim": 32},
    "bloom": {"vocab_size": 200, "hidden_size": 64, "n_layer": 2, "n_head": 4},
    "mpt": {"vocab_size": 200, "d_model": 64, "n_heads": 4, "n_layers": 2, "max_seq_len": 128},
    "xglm": {"vocab_size": 200, "d_model": 64, "ffn_dim": 96, "num_layers": 2, "attention_heads": 4},
    "falcon, with ALiBi": PLAIN | {"alibi": True, "parallel_attn": False, "multi_query": False},
    "gemma2": HEADS | WINDOW | {"attn_implementation": "eager"},
    "smollm3": GROUPED | {"no_rope_layer_interval": 2},
    "lfm2": GROUPED | {"layer_types": ["conv", "full_attention"]},
    "exaone4": HEADS | WINDOW | {"sliding_window_pattern": 2},
    "mixtral": HEADS | {"num_local_experts": 4},
    "qwen3_moe": HEADS | EXPERTS | {"num_experts": 4},
    "olmoe": GROUPED | {"num_experts": 4, "num_experts_per_tok": 2},
    "gpt_oss": HEADS | WINDOW | {"num_local_experts": 4, "num_experts_per_tok": 2},
    "deepseek_v3": PLAIN | EXPERTS | LATENT | ROUTED,
}
CONTEXT, PROMPT = 30, 20


class Logits(torch.nn.Module):
    def __init__(self, family: str) -> None:
        super().__init__()
        config = transformers.AutoConfig.for_model(family.split(",")[0], initializer_range=0.15, **FAMILIES[family])
        self.model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, use_cache=False).logits


def error_of(family: str, backend: str) -> float:
    torch.manual_seed(0)
    model, ids = Logits(family), torch.randint(3, 200, (1, CONTEXT))
    program = torch.export.export(model, (ids[:, :12].clone(),), dynamic_shapes=({1: torch.export.Dim.AUTO},))
    target = "coreai" if backend == "coreai" else "stablehlo"
    module = irt.optimize(program, f"ane-llm{{context={CONTEXT} prefill=8 precision=keep}},convert{{to={target}}}")
    decoder, tokens = Decoder(module, backend=backend), ids[0].tolist()
    found = np.array([decoder.read(tokens[:PROMPT]), *(decoder.read([token]) for token in tokens[PROMPT:])])
    right = model(ids)[0, PROMPT - 1 :].numpy()
    return float(np.linalg.norm(found - right) / np.linalg.norm(right))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=sorted(FAMILIES))
    parser.add_argument("--backend", default="coreai")
    args = parser.parse_args()
    for family in args.families:
        try:
            print(f"{family}: {error_of(family, args.backend):.1e}", flush=True)
        except irt.UnsupportedError as error:
            print(f"{family}: refused: {error.cause}", flush=True)


if __name__ == "__main__":
    main()
