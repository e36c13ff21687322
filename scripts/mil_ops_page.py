"""Derives docs/mil-ops.md from the schema and the tables of meanings. Run this file to write it again."""

import json
from pathlib import Path

from irt.dialects.mil import schema
from irt.dialects.mil.expansions import EXPANSIONS, UNSUPPORTED
from irt.dialects.mil.views import VIEWS

PAGE = Path(__file__).parents[1] / "docs" / "mil-ops.md"
INTRODUCTION = """\
# MIL ops

<!-- Written by scripts/mil_ops_page.py. -->

Every op can be read, kept and written as MIL. A *supported* op can also run on NumPy, XLA and IREE, and be converted to
StableHLO. An unsupported one stops a run or a conversion with an error that gives its name, location and reason.

Passes see a supported op in one of two ways.

- **Viewed**: as [vocabulary](architecture.md#one-vocabulary) ops. A form of it that would take several MIL ops to write
  back, such as a reflecting `pad` or a slice with run-time bounds, stays whole. So does a resize or a recurrent layer
  that would be written back as another op.
- **Whole**: as the MIL op itself, until the model leaves MIL.

## Leaving MIL

| MIL | Becomes |
|---|---|
| A state `s` | An input `s` and one more output, `s_next`. |
| A list | A tensor with a row for each element. Its length is dynamic if it may grow at a run-time index |
| `classify` | The int32 position of the best class, and the tensor of probabilities |
| `constexpr_*` | In StableHLO and linalg, a dense constant that is computed when its values are needed |
| `lstm`, `gru`, `rnn` | That op for each direction. It is spelt out as a loop, or as up to four straight steps |
| `upsample_*`, `resize*` | `resize` |
| `resample`, `affine`, `crop_resize` | `grid_sample` |

Some forms need static sizes, which `--input-shape` gives: `same` padding or `ceil_mode` with a stride, and the
axes that a norm's parameters or a kernel run along.

## Where Apple's documentation leaves room

| Op | irt takes it that |
|---|---|
| `gather*`, `scatter*` | A negative index counts from the end until iOS 16, and is out of bounds from iOS 17 |
| `round`, `quantize` | A tie goes to the even integer |
| `real_div` | Integers round towards zero |
| `log`, `rsqrt` | In fp16, the default `epsilon` is 0 |
| `avg_pool` | What `ceil_mode` adds beyond the padding never counts |
| `upsample_nearest_neighbor` | A sample takes the pixel that holds its corner |
| `resize`, `resize_nearest_neighbor` | A nearest sample takes the pixel that holds its centre |
| `resample` | In `nearest` mode, a tie goes away from zero |
| `crop_resize` | A sample outside the image is `pad_value` |
| `gru` | The reset gate acts on the state; with `reset_after`, on the state's product and `bias` |
| `lstm`, `gru`, `rnn` | In the `reverse` direction, outputs come in the order in which they are computed |

## Ops

| Op | Since iOS | Supported |
|---|---|---|
"""


def status(name):
    if f"mil.{name}" in EXPANSIONS and name not in UNSUPPORTED:
        return "Viewed" if f"mil.{name}" in VIEWS else "Whole"
    return f"No: {UNSUPPORTED[name]}"


def page():
    known = json.loads(Path(schema.__file__).with_suffix(".json").read_bytes())
    since = {name: schema.first_opset(name) for name in known if not name.startswith("_")}
    rows = sorted((since | {"const": 15, "coreml_update_state": 18}).items())
    return INTRODUCTION + "".join(f"| `{name}` | {opset} | {status(name)} |\n" for name, opset in rows)


if __name__ == "__main__":
    PAGE.write_text(page())
