"""The other tools, each used as its documentation says: python peers.py TOOL INPUT OUTPUT"""

import sys
from pathlib import Path


def stablehlo_coreml(source: str, output: str) -> None:
    import coremltools as ct
    from jax._src.interpreters import mlir
    from jaxlib.mlir.dialects import stablehlo
    from stablehlo_coreml import build_pass_pipeline, convert

    # As its README has it, but from the saved artifact: printing and parsing the weights would cost it more.
    module = stablehlo.deserialize_portable_artifact(mlir.make_ir_context(), Path(source).read_bytes())
    target = ct.target.iOS18
    program = convert(module, minimum_deployment_target=target)
    options = {"minimum_deployment_target": target, "pass_pipeline": build_pass_pipeline(), "skip_model_load": True}
    ct.convert(program, source="milinternal", **options).save(output)


def coremltools(source: str, output: str, passes: str = "DEFAULT") -> None:
    """Load a package into coremltools' IR, run its passes, and save it."""
    import coremltools as ct
    from coremltools.converters.mil.frontend.milproto import load

    model = ct.models.MLModel(source, skip_model_load=True)
    version = model.get_spec().specificationVersion
    program = load.load(model.get_spec(), version, model.weights_dir)
    options = {"minimum_deployment_target": ct.target(version), "pass_pipeline": getattr(ct.PassPipeline, passes)}
    ct.convert(program, convert_to="mlprogram", skip_model_load=True, **options).save(output)


def coremltools_io(source: str, output: str) -> None:
    coremltools(source, output, "EMPTY")


def coreai_torch(source: str, output: str) -> None:
    import torch
    from coreai_torch import TorchConverter, get_decomp_table

    program = torch.export.load(source).run_decompositions(get_decomp_table())
    TorchConverter().add_exported_program(program).to_coreai().save_asset(Path(output))


def k_means(source: str, output: str, bits: str, group: str, scales: bool = False) -> None:
    """Palettise the weights that only linear layers and convolutions read."""
    import coremltools as ct
    import coremltools.optimize.coreml as optimize

    model = ct.models.MLModel(source, skip_model_load=True)
    options = {"granularity": "per_grouped_channel", "group_size": int(group), "enable_per_channel_scale": scales}
    config = optimize.OpPalettizerConfig(mode="kmeans", nbits=int(bits), **options)
    weights = optimize.get_weights_metadata(model).items()
    layers = {name: config for name, each in weights if {op.op_type for op in each.child_ops} <= {"linear", "conv"}}
    optimize.palettize_weights(model, optimize.OptimizationConfig(op_name_configs=layers)).save(output)


def scaled_k_means(source: str, output: str, bits: str, group: str) -> None:
    k_means(source, output, bits, group, scales=True)


def jaxlib(source: str, output: str) -> None:
    """Read and write a portable artifact."""
    from jaxlib.mlir import ir
    from jaxlib.mlir.dialects import stablehlo

    stablehlo.register_dialect(context := ir.Context())
    module = stablehlo.deserialize_portable_artifact(context, Path(source).read_bytes())
    Path(output).write_bytes(stablehlo.serialize_portable_artifact(module, stablehlo.get_current_version()))


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])
