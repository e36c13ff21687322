"""An input-only dialect with a file format of its own, as a plug-in. Each line of a file is one op:

toy
x = input 2 ?
y = scale x 0.5
z = softmax y
output z
"""

import irt
from irt import Op, ops
from irt.ir import DYNAMIC, F32, NAME, Block, FileLocation, Function, TensorType, Value

VIEWS = irt.Table()


@VIEWS("toy.scale")
def scale(op):
    return op.operands[0] * float(op.attrs["words"][0])


@VIEWS("toy.gram")
def gram(op):
    (x,) = op.operands
    return x @ ops.matmul(x, x, transpose_a=True)


@VIEWS("toy.softmax")
def softmax(op):
    e = ops.exp(op.operands[0])
    return e / ops.reduce_sum(e, -1)


class Toy(irt.Dialect):
    name = "toy"
    namespaces = ("toy",)
    views = VIEWS
    written_as = "stablehlo"


class ToyFormat(irt.Format):
    name = "toy"
    saved_as = "mlir"

    def recognises(self, source):
        return source.text.startswith(b"toy\n")

    def read(self, source):
        body, values, inputs = Block(), {}, []
        for number, line in enumerate(source.text.decode().splitlines()[1:], 2):
            match line.split():
                case [name, "=", "input", *sizes]:
                    shape = tuple(DYNAMIC if size == "?" else int(size) for size in sizes)
                    body.arguments.append(values.setdefault(name, Value(TensorType(shape, F32))))
                    inputs.append({NAME: name})
                case [name, "=", kind, operand, *words]:
                    x, at = values[operand], FileLocation(source.name, number)
                    values[name] = body.insert(Op(f"toy.{kind}", [x], [x.type], {"words": words}, location=at)).result
                case ["output", *names]:
                    body.insert(Op("func.return", [values[name] for name in names]))
        module = irt.Module("toy")
        module.add(Function.create("main", body))
        module.main.op.attrs["arg_attrs"] = inputs
        return module


irt.define_dialect(Toy())
irt.define_format(ToyFormat())
