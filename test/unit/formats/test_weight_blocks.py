"""A large weight goes through its recipe in blocks, which hold the same bits as the whole."""

import tracemalloc

import numpy as np
import pytest

import irt
from irt import ops
from irt.ir import F16, F32, TensorType
from irt.ir.mapped import MappedWeight

SHAPE = (1, 1000, 1100)
RECIPES = {
    "none": lambda x: x,
    "cast": lambda x: ops.cast(x, F16),
    "transpose": lambda x: ops.transpose(x, (2, 0, 1)),
    "split": lambda x: ops.reshape(x, (40, 25, 1100, 1)),
    "merge": lambda x: ops.reshape(x, (-1,)),
    "regroup": lambda x: ops.reshape(x, (1100, 1000)),
    "slice": lambda x: ops.slice(x, (0, 7, 3), (1, 990, 1100), (1, 2, 1)),
    "scale rows": lambda x: x * ops.constant(np.arange(1000).reshape(1000, 1), F32),
    "scale columns": lambda x: x * ops.constant(np.arange(1100), F32),
    "fused": lambda x: ops.silu(x),
    "concat": lambda x: ops.concat(x, x, axis=1),
}


def folded(value):
    return ops.constant(ops.known_weight(value))


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
@pytest.mark.parametrize("transposed", [False, True])
def test_blocks_are_the_whole(recipe, transposed):
    values = np.random.default_rng(0).standard_normal(SHAPE, np.float32)
    x = folded(recipe(ops.constant(MappedWeight(TensorType(SHAPE, F32), b"skip" + values.tobytes(), 4))))
    weight = ops.known_weight(ops.transpose(x, range(x.rank)[::-1]) if transposed else x)
    blocks = list(weight.blocks())
    assert len(blocks) > 1
    assert b"".join(block.tobytes() for block in blocks) == weight.array().tobytes()


def test_narrowing_holds_no_whole_weight(tmp_path):
    text = """func.func @main(%x: tensor<4x2048xf32>) -> tensor<4x4096xf32> {
      %w = stablehlo.constant dense_resource<__elided__> : tensor<2048x4096xf32>
      %y = stablehlo.dot %x, %w : (tensor<4x2048xf32>, tensor<2048x4096xf32>) -> tensor<4x4096xf32>
      return %y : tensor<4x4096xf32>
    }"""
    irt.optimize(irt.loads(text), "dce", random_weights=0).save(wide := tmp_path / "wide.mlpackage")
    narrow = irt.optimize(wide, "ane-friendly")
    tracemalloc.start()
    try:
        narrow.save(tmp_path / "narrow.mlpackage")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    (stored,) = (tmp_path / "narrow.mlpackage").rglob("weight.bin")
    assert stored.stat().st_size // 2**20 == 16
    assert peak < stored.stat().st_size / 3
