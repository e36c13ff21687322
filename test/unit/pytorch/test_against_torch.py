"""Programs that PyTorch exports, judged by PyTorch. They are skipped where it is not installed."""

import dataclasses

import numpy as np
import pytest

import irt
from irt import ops

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore")
AUTO = torch.export.Dim.AUTO


class Call(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, x):
        return self.function(x)


def noise(*shape):
    return torch.randn(shape, generator=torch.manual_seed(sum(shape)))


def exported(function, x, free=()):
    return torch.export.export(Call(function), (x.clone(),), dynamic_shapes=(dict.fromkeys(free, AUTO),))


def assert_agrees(model, function, x, backend="numpy"):
    expected = torch.utils._pytree.tree_leaves(function(x.clone()))
    results = list(irt.run(model, {"x": x.numpy()}, backend).values())
    assert len(results) >= len(expected)
    for actual, wanted in zip(results, expected):
        assert actual.shape == np.shape(wanted)
        np.testing.assert_allclose(actual, torch.as_tensor(wanted).detach().double(), rtol=1e-4, atol=1e-5)


def writing(write):
    """A function that gives a tensor, and views of it from before, after `write` has changed it."""

    def function(x):
        y = x * 2
        row, turned = y[1], y.t()
        write(y)
        return y + 0, row + 0, turned + 0

    return function


def assign(index, value):
    return lambda y: y.__setitem__(index, value(y) if callable(value) else value)


WRITES = {
    "whole": lambda y: y.relu_(),
    "slice": assign(np.s_[1:, :2], 7),
    "strided": assign(np.s_[::2, 1::3], lambda y: y[1::2, ::3] * 3),
    "view_of_view": lambda y: y.t()[2:].unsqueeze(0).mul_(-1),
    "merged_axes": lambda y: y.flatten()[3:9].zero_(),
    "copying_reshape": lambda y: y.t().reshape(-1).zero_(),
    "copying_contiguous": lambda y: y.t().contiguous().add_(1),
    "idle_contiguous": lambda y: y.contiguous().add_(1),
    "idle_cast": lambda y: y.float().add_(1),
    "real_cast": lambda y: y.double().add_(1),
    "clone": lambda y: y.clone().add_(1),
    "diagonal": lambda y: y.diagonal(1).fill_(5),
    "chunks": lambda y: [part.add_(i) for i, part in enumerate(y.chunk(2, 1))],
    "rows": assign(torch.tensor([0, -1]), lambda y: y[1:3] + 1),
    "mask": lambda y: y.__setitem__(y > 0, 0.5),
    "out": lambda y: torch.add(y[0], 1, out=y[1]),
    "two_outs": lambda y: torch.sort(y[0] * 1, out=(y[1], torch.empty(6, dtype=torch.long))),
    "einsum": lambda y: (torch.einsum("ii->i", y[:, :4]).add_(1), torch.einsum("ij->j", y).add_(1)),
    "one_of_a_list": lambda y: torch.broadcast_tensors(y[0] * 1, y)[1].add_(1),
    "idle_ops": lambda y: torch.atleast_3d(y.sum_to_size(4, 6).conj_physical()).add_(1),
    "fill_diagonal": lambda y: (y.fill_diagonal_(3), y.t()[:, 1:3].fill_diagonal_(4)),
    "logical": lambda y: (y[0].logical_not_(), y[1].logical_xor_(y[2] > 0)),
    "wider_operand": lambda y: y.copy_((y * 1024).half().div_(y.sign() * 2.0**17)),
    "twice": lambda y: (y[0].add_(y[1]), y[1].add_(y[0]), y[:, 0].add_(y[:, 1])),
}


@pytest.mark.parametrize("name", WRITES)
def test_a_write_in_place_reaches_exactly_the_views(name):
    function, x = writing(WRITES[name]), noise(4, 6)
    assert_agrees(exported(function, x), function, x)


def causal_with_padding(x):
    shown = torch.ones(x.shape[0], x.shape[0], dtype=torch.bool).tril() & (x[:, 0] > 0)
    return F.scaled_dot_product_attention(x[None], x[None], x[None], shown)


def written_in_place(x):
    y = x.clone()
    y[1:].reshape(-1)[:3] = 0
    y[-1] += 1
    return y


def under_wrappers(x):
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        return x.sin() * x.shape[0] ** -0.5


def looping(x):
    return torch._higher_order_ops.while_loop(
        lambda i, y: i < 3, lambda i, y: (i + 1, y * 0.5 + x), (torch.tensor(0), x + 1)
    )


FLEXIBLE = {
    "slices": lambda x: (x[1:], x[:-1, ::2], x[-1], x[: x.shape[0] // 2], x[-2:]),
    "indices": lambda x: (x[torch.tensor([0, -1])], x[torch.arange(x.shape[0]), x.argmax(1)], x[:, None][..., [1, 0]]),
    "step_of_a_size": lambda x: (torch.arange(0, 30, x.shape[0]), torch.arange(30, 0, -x.shape[0])),
    "mask_index": lambda x: x[x[:, 0] > 0] * 2,
    "where": lambda x: x[torch.where(x > 0)],
    "dropout_in_place": lambda x: F.dropout(x + 1, training=False, inplace=True),
    "item": lambda x: x[:, x[0].argmax().item()],
    "promotion": lambda x: ((x > 0) + 1, (x * 3).int() / 2, (x * 3).short() > 0.5, x.double() + x, (x * 9).int() // -2),
    "rows_that_see_nothing": causal_with_padding,
    "in_place": written_in_place,
    "wrappers": under_wrappers,
    "cond": lambda x: torch.cond(x.sum() > 0, lambda y: y + y.shape[0], lambda y: y * 2, (x,)),
    "while_loop": looping,
    "pools": lambda x: (F.avg_pool2d(x[None], 3, 2, 1, ceil_mode=True), F.adaptive_avg_pool2d(x[None], (1, 3))),
    "resize": lambda x: F.interpolate(x.T[None], scale_factor=1.5, mode="linear"),
    "pads": lambda x: [F.pad(x.T[None], (2, 1), mode) for mode in ("reflect", "replicate", "circular", "constant")],
    "einsum": lambda x: (torch.einsum("ij,...j->...i", x, x * 2), torch.einsum("ii", x @ x.T)),
    "statistics": lambda x: (x.var(0), x.std(), x.norm(dim=0), x.roll(2, 0), x.repeat(2, 1)),
    "bilinear": lambda x: (F.bilinear(x, x * 2, x[:2, None] * x[0, :, None]), torch.addbmm(x, x[None], x[None, :4])),
    "order": lambda x: (x[0].median(), x.median(1), x.kthvalue(2, 1), x.topk(2)),
    "decomposed_by_torch": lambda x: (torch.logaddexp(x, x * 2), F.cosine_similarity(x, x + 1), F.softshrink(x)),
}


@pytest.mark.parametrize("name", FLEXIBLE)
def test_a_program_holds_at_other_sizes(name):
    function = FLEXIBLE[name]
    program = exported(function, noise(6, 4), free=[0])
    for pipeline in ("cleanup", "coreml{precision=keep}"):
        module = irt.optimize(program, pipeline)
        for x in (noise(6, 4), -noise(9, 4)):
            assert_agrees(module, function, x)


def test_quantised_weights_stay_so():
    pytest.importorskip("torch.ao.quantization.fx._decomposed")
    q, stored = torch.ops.quantized_decomposed, torch.randint(-127, 127, (3, 6), dtype=torch.int8)
    scales = torch.tensor([0.1, 0.02, 0.3])

    def function(x):
        x = q.dequantize_per_tensor(
            q.quantize_per_tensor(x, 0.01, 90, 0, 200, torch.uint8), 0.01, 90, 0, 200, torch.uint8
        )
        return F.linear(x, q.dequantize_per_channel(stored, scales, None, 0, -127, 127, torch.int8))

    module = irt.optimize(exported(function, noise(4, 6)), "coreml{precision=keep}")
    assert any(op.name.startswith("mil.constexpr") for op in module.ops())
    assert_agrees(module, function, noise(4, 6))


def test_a_model_in_bf16_converts():
    model, x = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval().bfloat16(), noise(1, 5, 16).bfloat16()
    (actual,) = irt.run(irt.to_coreml(model, x), {"src": x.float()}, "numpy").values()
    np.testing.assert_allclose(actual, model.float()(x.float()).detach(), atol=0.05)


def test_autocast_narrows_the_products():
    def function(x):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return (x @ x.T).float()

    x = noise(4, 6)
    (actual,) = irt.run(exported(function, x), {"x": x.numpy()}, "numpy").values()
    np.testing.assert_array_equal(actual, function(x))


@pytest.mark.parametrize("is_functional", [False, True])
@pytest.mark.parametrize("start", [0.0, 2.0])
def test_a_mutated_buffer_is_a_state(start, is_functional):
    class Total(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.full([3], start))

        def forward(self, x):
            self.total[1:] += x[1:]
            return self.total * 2

    x = noise(3)
    program = torch.export.export(Total(), (x,))
    module = irt.optimize(program.run_decompositions() if is_functional else program)
    model, states = Total(), {}
    for step in (x, -x - start, x):
        result, *_ = (results := irt.run(module, {"x": step.numpy(), **states}, "numpy")).values()
        states = {name.removesuffix("_next"): array for name, array in results.items() if name.endswith("_next")}
        np.testing.assert_allclose(result, model(step), atol=1e-6)
    assert "total" in states


@dataclasses.dataclass
class Result:
    logits: torch.Tensor
    hidden: tuple
    cache: object = None


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.drop, self.head = nn.Embedding(20, 8), nn.Dropout(), nn.Linear(8, 3)

    def forward(self, ids, mask=None, scaled=False):
        hidden = self.drop(self.embed(ids)) * mask[..., None] * (2 if scaled else 1)
        return Result(self.head(hidden.mean(1)), (hidden,), object())


IDS = torch.tensor([[1, 5, 19, 0]])


@pytest.mark.parametrize(
    "free", [{"dynamic_shapes": ({1: AUTO}, {1: AUTO}, None)}, {"input_shapes": {"ids": "1x2:16", "mask": "1x2:16"}}]
)
def test_to_coreml_takes_a_module_and_keyword_examples(free, tmp_path):
    model, path = Classifier().eval(), tmp_path / "model.mlpackage"
    irt.to_coreml(model, IDS, mask=torch.ones(1, 4), scaled=True, path=path, check=True, **free)
    ids, mask = torch.tensor([[3, 4, 5, 6, 7, 8]]), torch.tensor([[1.0, 1, 1, 1, 0, 0]])
    results = irt.run(path, {"ids": ids, "mask": mask}, "numpy")
    assert list(results) == ["logits", "hidden_0"]
    np.testing.assert_allclose(results["logits"], model(ids, mask, True).logits.detach(), atol=1e-2)


def test_the_check_compares_with_pytorch(monkeypatch):
    from irt.dialects.aten.views import MEANINGS

    program = exported(torch.sin, noise(3, 4))
    irt.optimize(program, "coreml", check=True)
    monkeypatch.setitem(MEANINGS, "aten.sin", MEANINGS["aten.cos"])
    with pytest.raises(irt.CheckError):
        irt.optimize(program, "coreml", check=True)


def test_a_model_in_training_mode_is_refused():
    with pytest.raises(irt.UsageError, match=r"training mode.*\.eval\(\)"):
        irt.to_coreml(Classifier(), IDS, mask=torch.ones(1, 4))
    for layer in (nn.Dropout(), nn.BatchNorm1d(4), Call(writing(lambda y: F.dropout(y[0], inplace=True)))):
        with pytest.raises(irt.UnsupportedError, match=r"training mode.*\.eval\(\)"):
            irt.optimize(torch.export.export(layer, (noise(3, 4),)), "coreml")


class Difference(nn.Module):
    def forward(self, A, others):
        return (A - 2 * others["b"] * others["scale"]).topk(2)


def test_inputs_are_apart_named_as_in_forward_and_as_flexible_as_the_model_needs():
    x = noise(4, 4)
    module = irt.to_coreml(Difference().eval(), x, {"b": x, "scale": x[0]}, input_shapes={"A": "2:9x4"}, check=True)
    assert [each.tensor.is_static for each in module.main.inputs] == [False, False, True]
    a, b = noise(7, 4), noise(7, 4).flip(0)
    results = irt.run(module, {"A": a.clone().requires_grad_(), "others_b": b, "others_scale": x[0]}, "numpy")
    assert list(results) == ["values", "indices"]
    np.testing.assert_allclose(results["values"], Difference()(a, {"b": b, "scale": x[0]}).values, atol=2e-2)


def test_a_mask_that_is_cut_to_the_length_follows_it():
    class Masked(nn.Module):
        def forward(self, x, mask):
            return x * mask[: x.shape[0]] if mask.shape[0] >= x.shape[0] else x

    module = irt.to_coreml(Masked().eval(), noise(4), mask=noise(4), input_shapes={"x": "6,9"})
    assert [each.shape for each in module.main.inputs] == [(6,), (6,)]


def test_a_recurrent_layer_takes_any_length():
    model = nn.GRU(4, 3).eval()
    module = irt.to_coreml(model, noise(5, 4), input_names=["x"], input_shapes={"x": "2:9x4"})
    actual, _ = irt.run(module, {"x": noise(7, 4)}, "numpy").values()
    np.testing.assert_allclose(actual, model(noise(7, 4))[0].detach(), atol=1e-2)


def by_parity(x):
    return x + 1 if x.shape[0] % 2 else x - 1


def test_a_range_in_which_the_python_takes_another_path_is_refused():
    with pytest.raises(irt.UsageError, match=r"another path where x.shape\[0\] is 5"):
        irt.to_coreml(Call(by_parity), noise(4, 3), input_shapes={"x": "2:9x3"})
    assert_agrees(
        irt.to_coreml(Call(by_parity), noise(4, 3), input_shapes={"x": "6x3,4x3"}), by_parity, torch.ones(6, 3)
    )


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: torch.cat([x.argmax(1, keepdim=True), torch.multinomial(x.exp(), 1)]), "multinomial"),
        (lambda x: torch.linalg.cholesky(x.double()) + x.double(), "linalg_cholesky"),
    ],
)
def test_an_unsupported_op_with_a_64_bit_result_is_named(function, name):
    with pytest.raises(irt.UnsupportedError, match=rf"^1 op .*\n  aten.{name} at .*test_against_torch.py:\d+"):
        irt.optimize(exported(function, torch.eye(3)), "coreml")


def test_a_branch_on_a_value_is_refused_with_its_line():
    with pytest.raises(irt.InputError, match=r"test_against_torch.py:\d+: .*torch.cond"):
        irt.to_coreml(Call(lambda x: x if x.sum() > 0 else -x), noise(3))


def test_a_write_to_a_buffer_that_overlaps_another_is_refused():
    model, whole = Call(lambda x: model.a.add_(x).sum() + model.b), torch.zeros(4)
    model.a, model.b = nn.Buffer(whole[:3]), nn.Buffer(whole[2:])
    with pytest.raises(irt.UnsupportedError, match="a part of which is also 'b'"):
        irt.to_coreml(model, noise(3))


@pytest.mark.parametrize(("model", "message"), [(torch.relu, "only an nn.Module"), ({"w": IDS}, "state dict")])
def test_what_is_no_module_is_refused(model, message):
    with pytest.raises(irt.UsageError, match=message):
        irt.to_coreml(model, IDS)


def test_examples_in_one_tuple_get_a_hint():
    with pytest.raises(irt.InputError, match=r"give them as \*examples"):
        irt.to_coreml(torch.nn.ReLU().eval(), (torch.ones(2),))


def test_a_misspelt_option_is_no_example():
    with pytest.raises(irt.UsageError, match="did you mean 'check'"):
        irt.to_coreml(Classifier().eval(), IDS, mask=torch.ones(1, 4), chek=True)


def test_inspect_takes_an_exported_program():
    assert irt.inspect(exported(lambda x: x @ x.T, noise(3, 4))).ops["aten.matmul"] == 1


def test_a_custom_op_is_listed_until_it_has_a_meaning():
    @torch.library.custom_op("test::swish", mutates_args=())
    def swish(x: torch.Tensor, beta: float) -> torch.Tensor:
        return x * torch.sigmoid(beta * x)

    swish.register_fake(lambda x, beta: torch.empty_like(x))

    def function(x):
        return swish(x, 1.5), torch.linalg.eigvalsh(x)

    with pytest.raises(irt.UnsupportedError, match=r"(?s)2 ops.*test.swish at .*test_against_torch.py:\d+.*eigvalsh"):
        irt.optimize(exported(function, noise(3, 3)), "coreml")
    irt.define_torch_op("test::swish")(lambda x, beta: x * ops.sigmoid(x * beta))
    assert_agrees(exported(lambda x: swish(x, 1.5), noise(3)), lambda x: swish(x, 1.5), noise(3))


def test_every_forward_op_of_core_aten_has_a_view():
    from irt.dialects.aten.views import MEANINGS

    names = {name.split(".")[0] for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")}
    packets = {name[6:]: getattr(torch.ops.aten, name[6:]) for name in names}
    core = {name for name, op in packets.items() if any(torch.Tag.core in getattr(op, o).tags for o in op.overloads())}
    lacking = {name for name in core if "backward" not in name and f"aten.{name}" not in MEANINGS}
    assert lacking <= {"rand", "randn", "randperm", "resize_", "sym_is_contiguous", "sym_storage_offset", "sym_stride"}


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda path: torch.save(nn.Linear(2, 2).state_dict(), path), "weights but no graph"),
        (lambda path: torch.jit.script(nn.Linear(2, 2)).save(path), "TorchScript"),
    ],
)
@pytest.mark.parametrize("name", ["model.pt", "model.pt2"])
def test_other_files_of_pytorch_say_what_to_do(save, message, name, tmp_path):
    save(str(tmp_path / name))
    with pytest.raises(irt.InputError, match=f"{message}.*torch.export.save"):
        irt.load(tmp_path / name)
