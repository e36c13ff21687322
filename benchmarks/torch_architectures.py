"""How many popular PyTorch architectures convert, unedited, and agree with PyTorch.

    python benchmarks/torch_architectures.py export DIR [NAME ...]   # with torchvision, timm, transformers, diffusers
    python benchmarks/torch_architectures.py judge DIR [NAME ...]    # needs only irt

Each model is small and has seeded random weights, so nothing is downloaded. One that takes a sequence is also exported
with a free length, and judged at another length than its example's.
"""

# ruff: noqa: C408 (these dicts are keyword arguments)

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np

ENCODERS = """albert roberta distilbert electra mpnet mobilebert xlm-roberta deberta convbert squeezebert roformer
big_bird fnet funnel ernie layoutlm nystromformer esm canine xlnet rembert luke markuplm yoso mra flaubert"""
DECODERS = """gpt_neo gptj gpt_neox opt bloom falcon mpt phi phi3 mistral qwen2 gemma gemma2 olmo2 stablelm starcoder2
gpt_bigcode codegen cohere granite smollm3 glm4 lfm2 qwen3_moe qwen2_moe olmoe granitemoe gpt_oss deepseek_v3 mamba2
falcon_mamba rwkv recurrent_gemma xglm biogpt persimmon nemotron helium qwen3_next jamba bamba exaone4 ernie4_5 jetmoe
phimoe llama4_text bitnet diffllama minimax openai-gpt ctrl"""
TRANSLATORS = "mt5 marian mbart pegasus m2m_100 blenderbot longt5 umt5 switch_transformers plbart pegasus_x"
IMAGE_ENCODERS = """deit beit swinv2 convnextv2 mobilevit mobilevitv2 mobilenet_v2 regnet poolformer cvt levit pvt_v2
focalnet clip_vision_model siglip_vision_model dinov3_vit yolos dpt hiera bit glpn swin2sr vitdet detr rt_detr_v2
deformable_detr sam_vision_model swiftformer ijepa"""
AUDIO_ENCODERS = "hubert wavlm data2vec-audio sew unispeech-sat wav2vec2-conformer sew-d"
AUDIO_CODECS = "dac"
TIMM = """resnet18 resnext26ts seresnet18 res2net50_48w_2s resnest14d regnety_002 densenet121 mobilenetv2_050
mobilenetv4_conv_small ghostnet_050 efficientnet_lite0 tf_efficientnetv2_b0 mixnet_s repvgg_a0 mobileone_s0 dla34
hrnet_w18_small nf_regnet_b0 eca_nfnet_l0 edgenext_xx_small efficientformerv2_s0 efficientvit_b0 efficientvit_m0
tiny_vit_5m_224 maxvit_nano_rw_256 coatnet_nano_rw_224 xcit_nano_12_p16_224 cait_xxs24_224 pit_ti_224 crossvit_tiny_240
eva02_tiny_patch14_224 mixer_s32_224 gmlp_ti16_224 repvit_m0_9 inception_next_atto mambaout_femto davit_tiny halonet26t
botnet26t_256 gcvit_xxtiny twins_svt_small coat_lite_tiny sequencer2d_s volo_d1_224 convit_tiny visformer_tiny
lambda_resnet26t skresnet18 resnetblur18 hgnetv2_b0 starnet_s050 fasternet_t0 shvit_s1 mvitv2_tiny resmlp_12_224
vit_relpos_small_patch16_224"""
TORCHVISION = """alexnet vgg11_bn squeezenet1_1 shufflenet_v2_x0_5 googlenet inception_v3 mnasnet0_5 regnet_x_400mf
efficientnet_v2_s swin_t swin_v2_t lraspp_mobilenet_v3_large fcn_resnet50 r2plus1d_18 swin3d_t raft_small"""

SMALL = {
    64: "hidden_size d_model n_embd dim embedding_size emb_dim true_hidden_size lru_width attention_hidden_size",
    128: "intermediate_size d_ff n_inner hidden_dim ffn_dim encoder_ffn_dim decoder_ffn_dim d_inner ffn_hidden_size",
    32: "moe_intermediate_size shared_expert_intermediate_size intra_bottleneck_size",
    4: """num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads num_experts
    num_local_experts n_routed_experts""",
    2: """num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers num_decoder_layers
    num_key_value_heads num_experts_per_tok""",
    16: "head_dim d_kv d_head sliding_window attention_window_size",
    8: "rotary_dim",
    1000: "vocab_size",
}
SPECIAL = {
    "gpt_neo": dict(attention_types=[[["global", "local"], 1]], window_size=16),
    "mobilebert": dict(true_hidden_size=None),
    "jamba": dict(attn_layer_period=2, attn_layer_offset=1, use_mamba_kernels=False),
    "bamba": dict(attn_layer_indices=[1], mamba_n_heads=8, mamba_d_state=8, mamba_chunk_size=8),
    "llama4_text": dict(intermediate_size_mlp=128),
    "levit": dict(depths=[1, 1, 1]),  # Any deeper, and PyTorch's own fp32 is far from its fp64 on random weights.
    "luke": dict(entity_vocab_size=100),
    "mra": dict(max_position_embeddings=64),
    "sam_vision_model": dict(image_size=128, mlp_dim=128, global_attn_indexes=[1], window_size=3),
    "dac": dict(encoder_hidden_size=4, decoder_hidden_size=32, hidden_size=None, codebook_size=32),
    "big_bird": dict(attention_type="original_full"),
    "funnel": dict(block_sizes=[1, 1], num_hidden_layers=None, num_layers=None, architectures=["FunnelModel"]),
    "esm": dict(pad_token_id=1, mask_token_id=2, position_embedding_type="rotary"),
    "lfm2": dict(layer_types=["conv", "full_attention"]),
    "deepseek_v3": dict(num_key_value_heads=4, first_k_dense_replace=1, n_group=2, topk_group=1, head_dim=None),
    "mamba2": dict(num_heads=8, n_groups=1, state_size=8, chunk_size=8),
    "recurrent_gemma": dict(num_hidden_layers=3),
    "qwen3_next": dict(layer_types=["linear_attention", "full_attention"]),
    "dpt": dict(num_hidden_layers=4, backbone_out_indices=[0, 1, 2, 3]),
    "yolos": dict(image_size=[64, 96]),
    "swin2sr": dict(embed_dim=24, depths=[2], num_heads=[2]),
    "swinv2": dict(embed_dim=24, depths=[2, 2], num_heads=[2, 4], image_size=64, window_size=4),
}
SIDES = {"swin2sr": 32, "swinv2": 64, "yolos": 80, "inception_v3": 96, "glpn": 64, "rt_detr_v2": 160}


def configured(auto, kind):
    import transformers

    usual = transformers.AutoConfig.for_model(kind).to_dict()
    is_staged = any(
        isinstance(usual.get(key), list | tuple) for key in ("depths", "depth", "hidden_sizes", "embed_dim")
    )
    small = {key: size for size, keys in SMALL.items() for key in keys.split() if key in usual and not is_staged}
    small |= {key: 1 for key in usual if key.endswith("token_id") and isinstance(usual[key], int) and usual[key] > 999}
    small |= {"conv_dim": [32] * len(usual["conv_dim"])} if "conv_dim" in usual else {}
    small = {key: item for key, item in (small | SPECIAL.get(kind, {})).items() if item is not None}
    return getattr(transformers, auto).from_config(transformers.AutoConfig.for_model(kind, **small))


def diffusion_models(torch):
    import diffusers as d

    def noise(*shape):
        return torch.randn(shape)

    step, blocks = torch.tensor([481.0]), dict(block_out_channels=(32, 64), layers_per_block=1)
    coders = dict(down_block_types=("DownEncoderBlock2D",) * 2, up_block_types=("UpDecoderBlock2D",) * 2)
    heads = dict(num_attention_heads=2, attention_head_dim=16, num_layers=2, in_channels=4)
    text = dict(encoder_hidden_states=noise(1, 7, 32))
    return {
        "unet_2d": lambda: (
            d.UNet2DModel(
                **blocks,
                down_block_types=("DownBlock2D", "AttnDownBlock2D"),
                up_block_types=("AttnUpBlock2D", "UpBlock2D"),
            ),
            dict(sample=noise(1, 3, 16, 16), timestep=step),
        ),
        "autoencoder_kl": lambda: (d.AutoencoderKL(**blocks, **coders), dict(sample=noise(1, 3, 32, 32))),
        "autoencoder_tiny": lambda: (d.AutoencoderTiny(), dict(sample=noise(1, 3, 32, 32))),
        "vq_model": lambda: (d.VQModel(**blocks, **coders), dict(sample=noise(1, 3, 32, 32))),
        "controlnet": lambda: (
            d.ControlNetModel(
                **blocks,
                down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
                cross_attention_dim=32,
                conditioning_embedding_out_channels=(8, 16),
            ),
            dict(sample=noise(1, 4, 16, 16), timestep=step, controlnet_cond=noise(1, 3, 32, 32), **text),
        ),
        "dit": lambda: (
            d.DiTTransformer2DModel(**heads, sample_size=8),
            dict(hidden_states=noise(1, 4, 8, 8), timestep=step, class_labels=torch.tensor([3])),
        ),
        "pixart": lambda: (
            d.PixArtTransformer2DModel(**heads, sample_size=8, cross_attention_dim=32, caption_channels=32),
            dict(hidden_states=noise(1, 4, 8, 8), timestep=step, **text),
        ),
        "sd3": lambda: (
            d.SD3Transformer2DModel(
                **heads, sample_size=8, joint_attention_dim=32, caption_projection_dim=32, pooled_projection_dim=8
            ),
            dict(hidden_states=noise(1, 4, 8, 8), pooled_projections=noise(1, 8), timestep=step, **text),
        ),
        "flux": lambda: (
            d.FluxTransformer2DModel(
                **heads, num_single_layers=1, joint_attention_dim=32, pooled_projection_dim=8, axes_dims_rope=(4, 4, 8)
            ),
            dict(hidden_states=noise(1, 16, 4), pooled_projections=noise(1, 8), timestep=step / 1000, **text)
            | dict(img_ids=noise(16, 3).abs().round(), txt_ids=torch.zeros(7, 3)),
        ),
    }


def architectures(torch):
    """For each name, what builds the model, and gives it with its inputs for a length or for no length."""
    import timm
    import torchvision

    def ids(length):
        return torch.randint(3, 1000, (2, length))

    def text(length):
        return dict(
            input_ids=ids(length), attention_mask=(torch.arange(length) < torch.tensor([[length], [20]])).long()
        )

    def picture(side, *frames):
        return torch.randn(1, 3, *frames, side, side)

    def of_images(kind):
        model = configured("AutoModel", kind)
        side = SIDES.get(kind) or getattr(model.config, "image_size", 128)
        return model, dict(pixel_values=picture(side if isinstance(side, int) else side[0]))

    def of_timm(kind):
        model = timm.create_model(kind, num_classes=100)
        is_fixed = model.pretrained_cfg.get("fixed_input_size") or kind.startswith(("halo", "efficientvit_m"))
        return model, dict(x=picture(model.pretrained_cfg["input_size"][1] if is_fixed else 128))

    def of_torchvision(kind):
        model = torchvision.models.get_model(kind, **{"weights_backbone": None} if kind[:3] in ("lra", "fcn") else {})
        if kind == "raft_small":
            return model, dict(image1=picture(128), image2=picture(128), num_flow_updates=2)
        x = picture(32, 4) if kind in ("r2plus1d_18", "swin3d_t") else picture(SIDES.get(kind, 128))
        return model, {"input" if kind.startswith("lraspp") else "x": x}

    families = {
        ENCODERS: lambda kind: (configured("AutoModel", kind), text),
        DECODERS: lambda kind: (
            configured("AutoModelForCausalLM", kind),
            lambda n: dict(input_ids=ids(n)[:1], use_cache=False),
        ),
        TRANSLATORS: lambda kind: (
            configured("AutoModelForSeq2SeqLM", kind),
            lambda n: text(n) | dict(decoder_input_ids=ids(n), use_cache=False),
        ),
        AUDIO_ENCODERS: lambda kind: (
            configured("AutoModel", kind),
            lambda n: dict(input_values=torch.randn(1, 250 * n)),
        ),
        AUDIO_CODECS: lambda kind: (configured("AutoModel", kind), dict(input_values=torch.randn(1, 1, 7680))),
        IMAGE_ENCODERS: of_images,
        TIMM: of_timm,
        TORCHVISION: of_torchvision,
    }
    named = {
        kind: lambda build=build, kind=kind: build(kind) for kinds, build in families.items() for kind in kinds.split()
    }
    return named | diffusion_models(torch)


def prepare(torch, model, example):
    """Give the model weights that matter: no flat attention, no zeros, no batch norm that has seen no data."""
    from torch_weights import vary_weights  # Judging needs no torch.

    model.eval().requires_grad_(False)
    vary_weights(model)
    if norms := [layer for layer in model.modules() if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm)]:
        for layer in norms:
            layer.train().momentum = 1.0
        model(**{key: torch.randn(8, *x.shape[1:]) if getattr(x, "ndim", 0) > 3 else x for key, x in example.items()})
    model.eval()


def export_one(torch, name, build, folder):
    torch.manual_seed(0)
    model, inputs = build()
    example = inputs(32) if callable(inputs) else inputs
    prepare(torch, model, example)
    free = {key: {1: torch.export.Dim.AUTO} if torch.is_tensor(x) else None for key, x in example.items()}
    for stem, shapes in [(name, None), (f"{name}.dynamic", free)][: 1 + callable(inputs)]:
        program = torch.export.export(model, (), example, dynamic_shapes=shapes)
        given = inputs(48) if shapes else example
        expected = torch.utils._pytree.tree_leaves(program.module()(**given))[0]
        torch.export.save(program, folder / f"{stem}.pt2")
        arrays = {key: x.numpy() for key, x in given.items() if torch.is_tensor(x)}
        np.savez(folder / f"{stem}.npz", expected=expected.numpy(), **arrays)


def export(folder, names):
    import torch

    folder.mkdir(parents=True, exist_ok=True)
    for name, build in architectures(torch).items():
        if name in names or not (names or (folder / f"{name}.npz").exists()):
            try:
                export_one(torch, name, build, folder)
            except Exception as fault:
                print(f"{name}: PyTorch itself failed: {' '.join(str(fault).split())[:150]}", flush=True)


def verdict(path, pipeline, tolerance, backend):
    import irt

    arrays = dict(np.load(path.with_suffix(".npz")))
    expected = arrays.pop("expected")
    try:
        actual, *_ = irt.run(irt.optimize(path, pipeline), arrays, backend).values()
    except irt.Error as error:
        return "refused", " ".join(str(error).split())[:400]
    if actual.shape != expected.shape:
        return "wrong", f"the shape is {actual.shape}, not {expected.shape}"
    error = np.linalg.norm(actual.astype(np.float64) - expected) / np.linalg.norm(expected.astype(np.float64))
    return "right" if error <= tolerance else "wrong", f"{error:.1e}"


def judge(folder, names, pipeline, tolerance, backend):
    counts = Counter()
    for path in sorted(folder.glob("*.pt2")):
        if not names or path.name.partition(".")[0] in names or path.stem in names:
            start = time.process_time()
            outcome, detail = verdict(path, pipeline, tolerance, backend)
            counts[outcome] += 1
            print(f"{path.stem:32} {outcome:8} {time.process_time() - start:5.1f} s  {detail}", flush=True)
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("right", "refused", "wrong")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["export", "judge"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--pipeline", default="ane-friendly")
    parser.add_argument("--backend", default="numpy")
    parser.add_argument("--tolerance", type=float, default=2e-2, help="the greatest relative L2 error that is right")
    options = parser.parse_args()
    if options.job == "export":
        export(options.folder, options.names)
    else:
        judge(options.folder, options.names, options.pipeline, options.tolerance, options.backend)
