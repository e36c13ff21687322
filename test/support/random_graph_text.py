"""Spells the steps of a random graph in StableHLO, MIL and linalg, by hand, so that no table of irt is involved.

A graph with symbolic sizes is spelt as a listing.
"""

import numpy as np

MLIR_TYPES = {"float32": "f32", "float16": "f16", "int32": "i32", "bool": "i1"}
MIL_TYPES = {"float32": "fp32", "float16": "fp16", "int32": "int32", "bool": "bool"}


def tensor(shape, dtype):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{MLIR_TYPES[dtype]}>"


def type_of(node):
    return tensor(node.shape, node.dtype)


def listed(items):
    return ", ".join(map(str, items))


def elements(array):
    if array.ndim:
        return f"[{listed(map(elements, array))}]"
    return str(array.item()).lower() if array.dtype.kind != "f" else f"{float(array):.9e}"


def dense(array):
    return f"dense<{elements(array.flat[0] if (array == array.flat[0]).all() else array)}>"


class Mlir:
    """Each method writes the ops that define `out`."""

    explicit_broadcasts = True
    native = ()

    def __init__(self):
        self.lines = []

    def temporary(self, text):
        name = f"%t{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def define(self, out, text):
        self.lines.append(f"%{out.name} = {text}")

    def text(self, inputs, outputs):
        arguments = listed(f"%{node.name}: {type_of(node)}" for node in inputs)
        types = listed(map(type_of, outputs))
        body = "\n  ".join([*self.lines, f"return {listed('%' + node.name for node in outputs)} : {types}"])
        return f"func.func @main({arguments}) -> ({types}) {{\n  {body}\n}}\n"


class StableHlo(Mlir):
    def op(self, out, name, operands, attrs=""):
        names, types = listed("%" + each.name for each in operands), listed(map(type_of, operands))
        self.define(
            out, f'"{name if "." in name else "stablehlo." + name}"({names}) {{{attrs}}} : ({types}) -> {type_of(out)}'
        )

    def scalar(self, value, dtype):
        return self.temporary(f"stablehlo.constant dense<{value}> : {tensor((), dtype)}")

    def constant(self, out, array):
        self.define(out, f"stablehlo.constant {dense(array)} : {type_of(out)}")

    def reshape(self, out, x):
        self.op(out, "reshape", [x])

    def transpose(self, out, x, perm):
        self.op(out, "transpose", [x], f"permutation = array<i64: {listed(perm)}>")

    def broadcast(self, out, x):
        axes = range(len(out.shape) - len(x.shape), len(out.shape))
        self.op(out, "broadcast_in_dim", [x], f"broadcast_dimensions = array<i64{': ' * bool(axes)}{listed(axes)}>")

    def slice(self, out, x, starts, stops, steps):
        named = {"start_indices": starts, "limit_indices": stops, "strides": steps}
        self.op(out, "slice", [x], listed(f"{name} = array<i64: {listed(items)}>" for name, items in named.items()))

    def concat(self, out, a, b, axis):
        self.op(out, "concatenate", [a, b], f"dimension = {axis}")

    def pad(self, out, x, low, high, value):
        fill = self.scalar(value, x.dtype)
        amounts = f"low = {low}, high = {high}, interior = {[0] * len(low)}"
        self.define(
            out, f"stablehlo.pad %{x.name}, {fill}, {amounts} : ({type_of(x)}, {tensor((), x.dtype)}) -> {type_of(out)}"
        )

    def elementwise(self, out, *operands, name):
        if order := {"less": "LT", "greater": "GT", "equal": "EQ"}.get(name):
            return self.op(out, "compare", operands, f"comparison_direction = #stablehlo<comparison_direction {order}>")
        names = {
            "bitwise_and": "and",
            "exp": "exponential",
            "negative": "negate",
            "sigmoid": "logistic",
            "where": "select",
            "erf": "chlo.erf",
        }
        return self.op(out, names.get(name, name), operands)

    def cast(self, out, x):
        self.op(out, "convert", [x])

    def reduce(self, out, x, combine, axes):
        start = self.scalar(reduction_start(combine, x.dtype), x.dtype)
        types = f"({type_of(x)}, {tensor((), x.dtype)}) -> {type_of(out)}"
        how = f"applies stablehlo.{combine} across dimensions = {axes}"
        self.define(out, f"stablehlo.reduce(%{x.name} init: {start}) {how} : {types}")

    def gather(self, out, x, indices, axis):
        rank = len(indices.shape)
        offsets = [i for i in range(len(out.shape)) if not axis <= i < axis + rank]
        numbers = f"offset_dims = {offsets}, collapsed_slice_dims = [{axis}], start_index_map = [{axis}]"
        sizes = listed(1 if i == axis else size for i, size in enumerate(x.shape))
        attrs = f"dimension_numbers = #stablehlo.gather<{numbers}, index_vector_dim = {rank}>"
        self.op(out, "gather", [x, indices], f"{attrs}, slice_sizes = array<i64: {sizes}>")

    def matmul(self, out, a, b):
        batch = list(range(len(b.shape) - 2))
        dims = f"batching_dims = {batch} x {batch}, contracting_dims = [{len(a.shape) - 1}] x [{len(batch)}]"
        self.define(
            out, f"stablehlo.dot_general %{a.name}, %{b.name}, {dims} : ({type_of(a)}, {type_of(b)}) -> {type_of(out)}"
        )

    def conv(self, out, x, kernel, stride, groups):
        attrs = "dimension_numbers = #stablehlo.conv<[b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1]>, batch_group_count = 1"
        attrs += f", feature_group_count = {groups}, window_strides = array<i64: {stride}, {stride}>"
        self.op(out, "convolution", [x, kernel], attrs)

    def pool(self, out, x, combine):
        start, scalar = self.scalar(reduction_start(combine, x.dtype), x.dtype), tensor((), x.dtype)
        body = f"%r = stablehlo.{combine} %a, %b : {scalar} stablehlo.return %r : {scalar}"
        region = f"({{^bb0(%a: {scalar}, %b: {scalar}): {body}}})"
        attrs = "{window_dimensions = array<i64: 1, 1, 2, 2>, window_strides = array<i64: 1, 1, 2, 2>}"
        types = f"({type_of(x)}, {scalar}) -> {type_of(out)}"
        self.define(out, f'"stablehlo.reduce_window"(%{x.name}, {start}) {region} {attrs} : {types}')


def reduction_start(combine, dtype):
    if combine == "add":
        return "0" if dtype == "int32" else "0.0"
    ends = {"float32": ("0xFF800000", "0x7F800000"), "float16": ("0xFC00", "0x7C00"), "int32": (-(2**31), 2**31 - 1)}
    return ends[dtype][combine == "minimum"]


FLOAT_ARITHMETIC = {"add": "addf", "subtract": "subf", "multiply": "mulf", "divide": "divf", "negative": "negf"}
FLOAT_ARITHMETIC |= {"maximum": "maximumf", "minimum": "minimumf", "less": "cmpf olt,", "greater": "cmpf ogt,"}
INTEGER_ARITHMETIC = {"add": "addi", "subtract": "subi", "multiply": "muli", "maximum": "maxsi", "minimum": "minsi"}
INTEGER_ARITHMETIC |= {"less": "cmpi slt,", "greater": "cmpi sgt,", "equal": "cmpi eq,", "bitwise_and": "andi"}
CONVERSIONS = {
    ("f32", "f16"): "truncf",
    ("f16", "f32"): "extf",
    ("i1", "i32"): "extui",
    **{
        pair: name
        for f in ("f32", "f16")
        for pair, name in [((f, "i32"), "fptosi"), (("i32", f), "sitofp"), (("i1", f), "uitofp")]
    },
}


class Linalg(Mlir):
    def empty(self, out):
        return self.temporary(f"tensor.empty() : {type_of(out)}")

    def filled(self, out, value):
        element = MLIR_TYPES[out.dtype]
        scalar = self.temporary(f"arith.constant {value} : {element}")
        return self.temporary(
            f"linalg.fill ins({scalar} : {element}) outs({self.empty(out)} : {type_of(out)}) -> {type_of(out)}"
        )

    def generic(self, out, operands, maps, body, loops=None, reduced=(), start=None):
        """`maps` has the index expressions of each operand and of `out`. `body` computes %r from %a, %b, %c and %o."""
        loops = len(out.shape) if loops is None else loops
        spelt = listed(f"affine_map<({listed(dims(loops))}) -> ({listed(each)})>" for each in maps)
        kinds = listed('"reduction"' if loop in reduced else '"parallel"' for loop in range(loops))
        ins = f"ins({listed('%' + each.name for each in operands)} : {listed(map(type_of, operands))})"
        outs = f"outs({self.empty(out) if start is None else self.filled(out, start)} : {type_of(out)})"
        element = MLIR_TYPES[out.dtype]
        arguments = listed(f"%{letter}: {MLIR_TYPES[each.dtype]}" for letter, each in zip("abc", operands))
        region = f"^bb0({arguments}, %o: {element}): {body} linalg.yield {'%r' if body else '%a'} : {element}"
        attrs = f"{{indexing_maps = [{spelt}], iterator_types = [{kinds}]}}"
        self.define(out, f"linalg.generic {attrs} {ins} {outs} {{{region}}} -> {type_of(out)}")

    def constant(self, out, array):
        self.define(out, f"arith.constant {dense(array)} : {type_of(out)}")

    def reshape(self, out, x):
        flat, source = tensor([int(np.prod(x.shape))], x.dtype), f"%{x.name}"
        if len(x.shape) > 1:
            source = self.temporary(
                f"tensor.collapse_shape {source} [{list(range(len(x.shape)))}] : {type_of(x)} into {flat}"
            )
        if len(out.shape) > 1:
            groups = f"[{list(range(len(out.shape)))}] output_shape {list(out.shape)}"
            return self.define(out, f"tensor.expand_shape {source} {groups} : {flat} into {type_of(out)}")
        return self.define(out, f"tensor.cast {source} : {flat} to {flat}")

    def transpose(self, out, x, perm):
        outs = f"outs({self.empty(out)} : {type_of(out)})"
        self.define(out, f"linalg.transpose ins(%{x.name} : {type_of(x)}) {outs} permutation = {perm}")

    def broadcast(self, out, x):
        aligned = list(zip(dims(len(out.shape)), out.shape))[len(out.shape) - len(x.shape) :]
        reads = [dim if size == own else 0 for (dim, size), own in zip(aligned, x.shape)]
        self.generic(out, [x], [reads, dims(len(out.shape))], "")

    def slice(self, out, x, starts, stops, steps):
        self.define(
            out, f"tensor.extract_slice %{x.name}{starts} {list(out.shape)} {steps} : {type_of(x)} to {type_of(out)}"
        )

    def concat(self, out, a, b, axis):
        self.define(
            out, f"tensor.concat dim({axis}) %{a.name}, %{b.name} : ({type_of(a)}, {type_of(b)}) -> {type_of(out)}"
        )

    def pad(self, out, x, low, high, value):
        element = MLIR_TYPES[x.dtype]
        fill, positions = (
            self.temporary(f"arith.constant {value} : {element}"),
            listed(f"%i{i}: index" for i in range(len(low))),
        )
        region = f"{{^bb0({positions}): tensor.yield {fill} : {element}}}"
        self.define(out, f"tensor.pad %{x.name} low{low} high{high} {region} : {type_of(x)} to {type_of(out)}")

    def elementwise(self, out, *operands, name):
        self.generic(out, operands, [dims(len(out.shape))] * (len(operands) + 1), scalar_op(name, operands))

    def cast(self, out, x):
        old, new = MLIR_TYPES[x.dtype], MLIR_TYPES[out.dtype]
        self.generic(out, [x], [dims(len(out.shape))] * 2, f"%r = arith.{CONVERSIONS[old, new]} %a : {old} to {new}")

    def reduce(self, out, x, combine, axes):
        loops = dims(len(x.shape))
        kept = [dim for axis, dim in enumerate(loops) if axis not in axes]
        body = scalar_op(combine, [x, x]).replace("%b", "%o")
        self.generic(out, [x], [loops, kept], body, len(loops), axes, reduction_start(combine, x.dtype))

    def gather(self, out, x, indices, axis):
        loops, rank = dims(len(out.shape)), len(indices.shape)
        outer = [i for i in range(len(loops)) if not axis <= i < axis + rank]
        body = (
            "".join(f"%i{i} = linalg.index {i} : index " for i in outer) + "%row = arith.index_cast %a : i32 to index "
        )
        positions = [f"%i{i}" for i in outer]
        positions.insert(axis, "%row")
        body += f"%r = tensor.extract %{x.name}[{listed(positions)}] : {type_of(x)}"
        self.generic(out, [indices], [loops[axis : axis + rank], loops], body)

    def named(self, out, name, a, b):
        ins = f"ins(%{a.name}, %{b.name} : {type_of(a)}, {type_of(b)})"
        self.define(out, f"linalg.{name} {ins} outs({self.filled(out, '0.0')} : {type_of(out)}) -> {type_of(out)}")

    def matmul(self, out, a, b):
        if len(a.shape) == len(b.shape) <= 3:
            return self.named(out, "batch_matmul" if len(a.shape) == 3 else "matmul", a, b)
        *batch, row, column, depth = dims(len(out.shape) + 1)
        maps = [[*batch, row, depth], [*batch[: len(b.shape) - 2], depth, column], [*batch, row, column]]
        element = MLIR_TYPES[out.dtype]
        body = f"%p = arith.mulf %a, %b : {element} %r = arith.addf %o, %p : {element}"
        return self.generic(out, [a, b], maps, body, len(out.shape) + 1, [len(out.shape)], "0.0")

    def conv(self, out, x, kernel, stride, groups):
        self.named(out, f"conv_2d_nchw_fchw {{strides = dense<{stride}> : vector<2xi64>}}", x, kernel)

    def pool(self, out, x, combine):
        window, start = tensor((2, 2), x.dtype), self.filled(out, reduction_start(combine, x.dtype))
        ins = f"ins(%{x.name}, {self.temporary(f'tensor.empty() : {window}')} : {type_of(x)}, {window})"
        name = f"linalg.pooling_nchw_{'sum' if combine == 'add' else 'max'} {{strides = dense<2> : vector<2xi64>}}"
        self.define(out, f"{name} {ins} outs({start} : {type_of(out)}) -> {type_of(out)}")


def dims(count):
    return [f"d{i}" for i in range(count)]


def scalar_op(name, operands):
    element, arguments = MLIR_TYPES[operands[-1].dtype], listed(["%a", "%b", "%c"][: len(operands)])
    if name == "sigmoid":
        steps = f"%n = arith.negf %a : {element} %e = math.exp %n : {element} %one = arith.constant 1.0 : {element}"
        return f"{steps} %s = arith.addf %e, %one : {element} %r = arith.divf %one, %s : {element}"
    table = (INTEGER_ARITHMETIC if element.startswith("i") else FLOAT_ARITHMETIC) | {"where": "select"}
    spelt = f"arith.{table[name]}" if name in table else "math." + {"abs": "absf", "power": "powf"}.get(name, name)
    return f"%r = {spelt} {arguments} : {element}"


def mil_type(shape, dtype):
    return f"tensor<{MIL_TYPES[dtype]}, {list(shape)}>" if shape else MIL_TYPES[dtype]


def mil_literal(value):
    if isinstance(value, str):
        return f'string("{value}")'
    array = np.asarray(value)
    array = array.astype(np.int32) if array.dtype.kind == "i" else array
    return f"{mil_type(array.shape, array.dtype.name)}({elements(array)})"


class Mil:
    explicit_broadcasts = False
    native = ("softmax", "relu", "gelu", "silu", "reduce_mean", "layer_norm", "linear")

    def __init__(self):
        self.lines = []

    def text(self, inputs, outputs):
        arguments = listed(f"{mil_type(node.shape, node.dtype)} {node.name}" for node in inputs)
        body, names = "\n    ".join(self.lines), listed(node.name for node in outputs)
        return f"program(1.3) {{\n  func main<ios18>({arguments}) {{\n    {body}\n  }} -> ({names});\n}}\n"

    def op(self, out, type, **arguments):
        def spelt(item):
            return (
                f"({listed(map(spelt, item))})"
                if isinstance(item, tuple)
                else getattr(item, "name", None) or mil_literal(item)
            )

        bound = listed(f"{name} = {spelt(item)}" for name, item in arguments.items())
        self.lines.append(
            f'{mil_type(out.shape, out.dtype)} {out.name} = {type}({bound})[name = string("{out.name}")];'
        )

    def constant(self, out, array):
        self.lines.append(f"{mil_type(out.shape, out.dtype)} {out.name} = const()[val = {mil_literal(array)}];")

    def reshape(self, out, x):
        self.op(out, "reshape", x=x, shape=list(out.shape))

    def transpose(self, out, x, perm):
        self.op(out, "transpose", x=x, perm=perm)

    def broadcast(self, out, x):
        self.op(out, "tile", x=x, reps=[new // old for new, old in zip(out.shape, x.shape, strict=True)])

    def slice(self, out, x, starts, stops, steps):
        self.op(out, "slice_by_index", x=x, begin=starts, end=stops, stride=steps)

    def concat(self, out, a, b, axis):
        self.op(out, "concat", values=(a, b), axis=axis)

    def pad(self, out, x, low, high, value):
        amounts = [amount for pair in zip(low, high) for amount in pair]
        self.op(out, "pad", x=x, pad=amounts, mode="constant", constant_val=np.array(value, x.dtype))

    def elementwise(self, out, *operands, name):
        names = {"subtract": "sub", "multiply": "mul", "divide": "real_div", "power": "pow", "where": "select"}
        names |= {"bitwise_and": "logical_and"}
        arguments = dict(zip(("cond", "a", "b") if name == "where" else "xy", operands))
        if name == "negative":
            return self.op(out, "mul", **arguments, y=np.array(-1, out.dtype))
        return self.op(out, names.get(name, name), **arguments)

    def cast(self, out, x):
        self.op(out, "cast", x=x, dtype=MIL_TYPES[out.dtype])

    def reduce(self, out, x, combine, axes):
        name = {"add": "sum", "maximum": "max", "minimum": "min"}[combine]
        self.op(out, f"reduce_{name}", x=x, axes=axes, keep_dims=len(out.shape) == len(x.shape))

    def gather(self, out, x, indices, axis):
        self.op(out, "gather", x=x, indices=indices, axis=axis)

    def matmul(self, out, a, b):
        self.op(out, "matmul", x=a, y=b)

    def conv(self, out, x, kernel, stride, groups):
        self.op(
            out,
            "conv",
            x=x,
            weight=kernel,
            strides=[stride] * 2,
            groups=groups,
            dilations=[1, 1],
            pad=[0] * 4,
            pad_type="valid",
        )

    def pool(self, out, x, combine):
        name = "avg_pool" if combine == "add" else "max_pool"
        self.op(out, name, x=x, kernel_sizes=[2, 2], strides=[2, 2], pad=[0] * 4, pad_type="valid")


SYMBOLS = {7: "a", 11: "b"}
"""Primes that no fixed size of a listing has as a factor, and the symbols that they stand for."""


def with_symbols(size, symbols):
    """The factors of `size`, with the value in `symbols` for each prime that is a key of it."""
    factors = []
    for prime, symbol in symbols.items():
        while size % prime == 0:
            factors, size = [*factors, symbol], size // prime
    return [size, *factors]


def spelt_size(size):
    return "*".join(map(str, with_symbols(size, SYMBOLS)))


def spelt_shape(sizes):
    return f"[{listed(map(spelt_size, sizes))}]"


class Listing:
    explicit_broadcasts = False
    native = ()

    def __init__(self):
        self.lines = []

    def binding(self, node):
        return f"{node.name}: <{''.join(f'[{spelt_size(size)}]x' for size in node.shape)}{MLIR_TYPES[node.dtype]}>"

    def text(self, inputs, outputs):
        body = "\n  ".join([*self.lines, f"return {listed(node.name for node in outputs)}"])
        return f"main({listed(map(self.binding, inputs))}):\n  {body}\n"

    def op(self, out, name, *arguments):
        self.lines.append(f"{self.binding(out)} = {name}({listed(getattr(x, 'name', x) for x in arguments)})")

    def constant(self, out, array):
        self.op(out, "constant", array.tolist(), MLIR_TYPES[out.dtype])

    def size(self, out, size):
        self.op(out, "constant", spelt_size(size), MLIR_TYPES[out.dtype])

    def reshape(self, out, x):
        self.op(out, "reshape", x, spelt_shape(out.shape))

    def transpose(self, out, x, perm):
        self.op(out, "transpose", x, perm)

    def broadcast(self, out, x):
        self.op(out, "broadcast_to", x, spelt_shape(out.shape))

    def slice(self, out, x, starts, stops, steps):
        self.op(out, "slice", x, starts, [-1 if stop == size else stop for stop, size in zip(stops, x.shape)], steps)

    def concat(self, out, a, b, axis):
        self.op(out, "concat", a, b, f"axis={axis}")

    def pad(self, out, x, low, high, value):
        self.op(out, "pad", x, value, low, high)

    def elementwise(self, out, *operands, name):
        self.op(out, name, *operands)

    def cast(self, out, x):
        self.op(out, "cast", x, MLIR_TYPES[out.dtype])

    def reduce(self, out, x, combine, axes):
        name = {"add": "sum", "maximum": "max", "minimum": "min"}[combine]
        self.op(out, "squeeze", f"reduce_{name}({x.name}, {axes})", axes)

    def gather(self, out, x, indices, axis):
        self.op(out, "gather", x, indices, axis)

    def matmul(self, out, a, b):
        self.op(out, "matmul", a, b)

    def conv(self, out, x, kernel, stride, groups):
        self.op(out, "conv", x, kernel, f"strides={[stride] * 2}", f"groups={groups}")

    def pool(self, out, x, combine):
        self.op(out, "reduce_window", x, repr(combine), (1, 1, 2, 2), (1, 1, 2, 2))


WRITERS = {"stablehlo": StableHlo, "mil": Mil, "linalg": Linalg}
