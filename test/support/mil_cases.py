"""A case for each meaning of each MIL op, with the result that it must give.

Without an expected value, coremltools' value inference is asked. An array becomes an input of the model wherever MIL
lets it; any other argument is a literal.
"""

from typing import Any, NamedTuple

import mil_formulas as formula
import numpy as np

RNG = np.random.default_rng(0)
CASES = []


class Case(NamedTuple):
    name: str
    arguments: dict
    expected: Any
    opset: int
    flexible: bool
    """Whether the op also leaves MIL when the sizes of its data are known only at run time."""


def case(name, expected=None, opset=18, flexible=True, **arguments):
    CASES.append(Case(name, arguments, expected, opset, flexible))


def floats(*shape):
    return RNG.standard_normal(shape, np.float32)


def ints(values):
    return np.array(values, np.int32)


def below(limit, *shape):
    return RNG.integers(0, limit, shape, np.uint8)


X, Y, IMAGE, POSITIVE = floats(2, 3, 4) * 4, floats(3, 1), floats(2, 4, 5, 6), np.abs(floats(2, 3)) + 0.1
N, M = ints([[7, -7, 3], [0, 5, -1]]), ints([2, 2, -3])
P, Q = X > 0, Y > 0

for name in ["abs", "atan", "ceil", "cos", "cosh", "erf", "exp", "exp2", "floor", "identity", "relu", "relu6", "sign"]:
    case(name, x=X)
case("silu", X * formula.sigmoid(X), x=X)
for name in ["sigmoid", "sin", "sinh", "softplus", "softsign", "square", "tan", "tanh", "gelu", "softmax", "shape"]:
    case(name, x=X)
for name in ["acos", "asin", "atanh"]:
    case(name, x=np.tanh(Y))
for name in ["sqrt", "rsqrt", "log", "inverse"]:
    case(name, x=POSITIVE)
for name in ["add", "sub", "mul", "real_div", "floor_div", "mod", "maximum", "minimum"]:
    case(name, x=X, y=Y)
for name in ["floor_div", "mod", "equal", "not_equal", "greater", "greater_equal", "less", "less_equal"]:
    case(name, x=N, y=ints([7, 2, -3]))
for name in ["logical_and", "logical_or", "logical_xor"]:
    case(name, x=P, y=Q)
for name in ["leaky_relu", "elu", "threshold", "thresholded_relu"]:
    case(name, x=X, alpha=0.3)
for name in ["clip", "sigmoid_hard", "linear_activation", "scaled_tanh", "clamped_relu"]:
    case(name, x=X, alpha=0.3, beta=0.8)
for mode in ("TANH_APPROXIMATION", "SIGMOID_APPROXIMATION"):
    case("gelu", x=X, mode=mode)
for dtype in ("int32", "fp16", "bool", "int8"):
    case("cast", x=X, dtype=dtype)
case("const", X, val=X)
case("logical_not", x=P)
case("pow", x=POSITIVE, y=floats(3))
case("round", x=np.float32([0.5, 1.5, -2.5, 2.6]))
case("real_div", ints([[3, -3, -1], [0, 2, 0]]), x=N, y=M)
case("inverse", np.float32([1e4]), x=np.float32([0]))
case("rsqrt", np.float32([1e6]), x=np.float32([0]))
case("rsqrt", x=POSITIVE, epsilon=0.5)
case("log", np.float16([np.log(1e-10)]), x=np.float16([0]), epsilon=1e-10)
case("select", cond=P, a=X, b=Y)
case("softmax", x=X, axis=1)
case("prelu", x=IMAGE, alpha=floats(4))
case("softplus_parametric", x=IMAGE, alpha=floats(4), beta=floats(4))
case("quantize", input=X * 40, scale=0.5, zero_point=np.uint8(100), output_dtype="uint8")
case("quantize", input=X, scale=[0.5, 0.1, 0.02], axis=-2, output_dtype="int8")
STEPS = below(256, 2, 3)
case("dequantize", np.float32((STEPS - 9.0) * 0.5), input=STEPS, scale=0.5, zero_point=np.uint8(9))
case("dequantize", np.float32(STEPS * [[0.5], [2]]), input=STEPS, scale=[0.5, 2.0], axis=0)

for name in ["sum", "prod", "max", "min", "mean", "log_sum_exp", "l1_norm", "l2_norm", "sum_square", "log_sum"]:
    case(f"reduce_{name}", x=np.abs(X) if name == "log_sum" else X, axes=[0, -1])
    case(f"reduce_{name}", x=POSITIVE, keep_dims=True)
case("reduce_argmax", x=X)
case("reduce_argmin", X.argmin(1, keepdims=True).astype(np.uint16), x=X, axis=1, keep_dims=True, output_dtype="uint16")
case("cumsum", x=X, axis=1, reverse=True)
case("cumsum", X.cumsum(0) - X, x=X, exclusive=True)
case("cumsum", X.sum(2, keepdims=True) - X.cumsum(2), x=X, axis=-1, exclusive=True, reverse=True)
case("argsort", ints(np.argsort(-X)), x=X)
case("argsort", ints(np.argsort(X, 1)), x=X, axis=1, ascending=True)
case("topk", [-np.sort(-X)[..., :2], ints(np.argsort(-X)[..., :2])], x=X, k=2)
case("topk", np.sort(X, 1), x=X, k=-1, axis=1, ascending=True, return_indices=False)
case("topk", [X.max(2)[..., None], X.argmax(2)[..., None].astype(np.uint16)], x=X, output_indices_dtype="uint16")

W, B, GAMMA = floats(5, 4), floats(5), floats(4)
case("linear", x=X, weight=W, bias=B)
case("linear", np.float16(np.float16(X) @ W.T), x=np.float16(X), weight=W)
case("matmul", x=X, y=W, transpose_y=True)
case("matmul", x=X, y=floats(2, 3, 2), transpose_x=True)
case("matmul", X @ GAMMA, x=X, y=GAMMA)
for other in (floats(2, 6, 5, 3), floats(1, 6, 1, 3)):
    product = np.einsum("nchw,nwhu->nchu", IMAGE, other)
    case("einsum", product, flexible=len(other) == 2, values=(IMAGE, other), equation="nchw,nwhu->nchu")
QKV = {"query": floats(2, 3, 4), "key": floats(2, 5, 4), "value": floats(2, 5, 2)}
MASK, ADDED = np.tri(3, 5, dtype=bool), floats(3, 5)
for mask, added in ((MASK, np.float32(np.where(MASK, 0, -np.inf))), (ADDED, ADDED)):
    case("scaled_dot_product_attention", formula.attention(*QKV.values(), added), flexible=False, **QKV, attn_mask=mask)
case("layer_norm", x=X, axes=[-1], gamma=GAMMA, beta=floats(4), epsilon=0.1, flexible=False)
case("layer_norm", formula.standardised(X, (0, 2)) + X[:, :1], x=X, axes=[0, 2], beta=X[:, 0], flexible=False)
case("layer_norm", formula.standardised(X, (0, 1, 2)), x=X)
CHANNEL = GAMMA[:, None, None]
case("instance_norm", formula.standardised(IMAGE, (2, 3)) * CHANNEL + CHANNEL**2, x=IMAGE, gamma=GAMMA, beta=GAMMA**2)
NORMAL = (IMAGE - CHANNEL) / np.sqrt(CHANNEL**2 + 0.1)
case("batch_norm", NORMAL - CHANNEL, x=IMAGE, mean=GAMMA, variance=GAMMA**2, beta=-GAMMA, epsilon=0.1, flexible=False)
case("l2_norm", x=IMAGE, epsilon=0.5)
for size in (2, 3):
    case("local_response_norm", formula.local_response_norm(IMAGE, size, 0.5, 0.75, 1), x=IMAGE, size=size, alpha=0.5)

K, HALF = floats(4, 4, 2, 3), floats(4, 2, 2, 3)
case("conv", formula.conv(IMAGE, K, (4, 4)) + CHANNEL, x=IMAGE, weight=K.tolist(), bias=GAMMA.tolist())
for pad_type, before in (("same", (0, 0)), ("same_lower", (1, 1))):
    result = formula.conv(IMAGE, K, (3, 3), 2, before=before)
    case("conv", result, flexible=False, x=IMAGE, weight=K, strides=[2, 2], pad_type=pad_type)
CUSTOM = {"x": IMAGE, "weight": HALF.tolist(), "groups": 2, "pad_type": "custom", "pad": [1, 0, 2, 1]}
case("conv", formula.conv(IMAGE, HALF, (3, 5), (2, 1), (1, 2), (1, 2), 2), **CUSTOM, strides=[2, 1], dilations=[1, 2])
RESULT = formula.conv_transpose(IMAGE, HALF, (9, 7), (2, 1), (1, 2), (1, 2), 2)
case("conv_transpose", RESULT, **CUSTOM, strides=[2, 1], dilations=[1, 2])
RESULT = formula.conv_transpose(IMAGE, HALF, (10, 11), 2, 1, (1, 2), 2)
case("conv_transpose", RESULT, flexible=False, **CUSTOM, strides=[2, 2], output_shape=[2, 4, 10, 11])
RESULT = formula.conv_transpose(IMAGE, K, (5, 6), before=(0, 1)) + CHANNEL
case("conv_transpose", RESULT, x=IMAGE, weight=K.tolist(), bias=GAMMA.tolist(), pad_type="same")

WINDOW = {"x": IMAGE, "kernel_sizes": [3, 3], "strides": [2, 2]}
PADDED = {**WINDOW, "pad_type": "custom", "pad": [1, 1, 1, 1]}
FRAMED = np.pad(IMAGE, [(0, 0), (0, 0), (1, 1), (1, 1)])
case("max_pool", formula.pool(np.max, IMAGE, (2, 2), (3, 3), 2), **WINDOW, pad_type="valid")
case("max_pool", formula.pool(np.max, IMAGE, (3, 3), (3, 3), 2, (1, 0)), flexible=False, **WINDOW, pad_type="same")
case("max_pool", formula.pool(np.max, IMAGE, (3, 4), (3, 3), 2, 1), flexible=False, **PADDED, ceil_mode=True)
RESULT = formula.pool(np.max, IMAGE, (3, 4), (2, 2), 2, 1)  # A fourth row of windows would start in the padding.
case("max_pool", RESULT, flexible=False, **PADDED | {"kernel_sizes": [2, 2]}, ceil_mode=True)
case("avg_pool", formula.pool(np.mean, FRAMED, (3, 3), (3, 3), 2), **PADDED)
case("avg_pool", formula.pool(np.mean, FRAMED, (3, 4), (3, 3), 2), flexible=False, **PADDED, ceil_mode=True)
RESULT = formula.pool(np.mean, IMAGE, (3, 3), (3, 3), 2, 1)
case("avg_pool", RESULT, **PADDED, exclude_padding_from_average=True)
case("l2_pool", np.sqrt(formula.pool(np.sum, IMAGE**2, (3, 3), (3, 3), 2, 1)), **PADDED)

case("reshape", x=X, shape=[0, -1, 2], opset=15)
case("reshape", x=X, shape=[0, -1, 3, 0])
case("reshape", X.reshape(2, 3, 4), x=X.reshape(6, 4), shape=ints([2, -1, 0]))
LIKE = {"ref_tensors": (floats(5, 4), X), "begins": (1, 0), "ends": (0, 2), "end_masks": (True, False)}
case("reshape_like", X.reshape(4, 2, 3), x=X, **LIKE)
case("flatten2d", x=IMAGE, axis=-1)
case("expand_dims", x=X, axes=[0, -2])
case("squeeze", x=floats(1, 3, 1, 2))
case("squeeze", X[:, :1, 0], x=X[:, :1, :1], axes=[0, 2], flexible=False)
case("transpose", x=X, perm=[-1, 0, 1])
case("reverse", x=X, axes=[0, -1])
case("reverse", x=X)
case("concat", values=(X, floats(2, 1, 4)), axis=-2)
case("concat", np.stack([X, -X], 2).reshape(2, 6, 4), values=(X, -X), axis=1, interleave=True)
case("stack", values=(X, -X), axis=-2)
case("tile", x=X, reps=[1, 2, 3])
case("tile", x=Y, reps=[1, 4])
case("tile", x=Y, reps=ints([2, 3]))
case("fill", shape=[2, 3], value=1.5)
case("fill", shape=ints([2, 3]), value=7)
case("fill_like", ref_tensor=X, value=True)
case("range_1d", start=9, end=0, step=-4)
case("range_1d", start=0.5, end=2.0, step=0.4)
case("range_1d", start=ints(2), end=ints(9), step=ints(3))
for mode in ("constant", "reflect", "replicate"):
    case("pad", x=X, pad=[1, 2, 3, 0], mode=mode, constant_val=1.5)
    case("pad", x=X, pad=ints([2, 1]), mode=mode)
case("band_part", x=IMAGE, lower=1, upper=2)
case("band_part", np.triu(IMAGE), x=IMAGE, lower=0)
case("one_hot", np.eye(4, dtype=np.int32)[[2, 0, 3]], indices=ints([2, 0, 3]), one_hot_vector_size=4)
case(
    "one_hot",
    np.float32([[-1, 2], [2, -1]]),
    indices=ints([1, 0]),
    one_hot_vector_size=2,
    axis=0,
    on_value=2.0,
    off_value=-1.0,
)

for bounds in (list, ints):
    case("slice_by_index", X[1:, -2:9, :-1:2], x=X, begin=bounds([1, -2, 0]), end=bounds([2, 9, -1]), stride=[1, 1, 2])
    masks = {"begin_mask": [False, True, False], "end_mask": [False, True, False], "squeeze_mask": [True, False, False]}
    case(
        "slice_by_index",
        X[-1, ::-1, 3:0:-2],
        x=X,
        begin=bounds([-1, 1, 3]),
        end=bounds([0, 1, 0]),
        stride=[1, -1, -2],
        **masks,
    )
    case("slice_by_size", X[1:, -2:, 1:3], x=X, begin=bounds([1, -2, 1]), size=bounds([1, -1, 2]))
    for index, stride in ((np.s_[-1, :, 1:3], 1), (np.s_[-1, :, 1:4:2], 2)):
        update, limits = floats(3, 2), {"begin": bounds([-1, 2, 1]), "end": bounds([0, 0, index[2].stop])}
        case(
            "slice_update",
            formula.assigned(X, index, update),
            x=X,
            update=update,
            **limits,
            stride=[1, 1, stride],
            **masks,
        )
case("crop", IMAGE[..., 1:, 2:-1], x=IMAGE, crop_height=[1, 0], crop_width=[2, 1])
case("split", x=X, axis=-1, num_splits=2)
case("split", x=X, axis=1, split_sizes=[2, 1])
case("sliding_windows", np.stack([IMAGE[:, :, :3], IMAGE[:, :, 2:]], 2), x=IMAGE, axis=-2, size=3, stride=2)

ROWS, PAIRS, ALONG = ints([[2, 0], [1, 2]]), ints([[1, 2], [0, 0], [1, 0]]), ints(below(4, 2, 3, 2))
case("gather", X[:, ROWS], x=X, indices=ROWS.astype(np.uint16), axis=1)
case("gather", X[[-1, 0]], opset=16, x=X, indices=ints([-1, 0]))
case("gather", np.stack([X[0][:, ROWS[0]], X[1][:, ROWS[1]]]), x=X, indices=ROWS, axis=2, batch_dims=1)
case("gather_along_axis", np.take_along_axis(X, ALONG, 2), x=X, indices=ALONG, axis=-1, validate_indices=True)
case("gather_nd", X[*PAIRS.T], x=X, indices=PAIRS)
case("gather_nd", X[:, -1], opset=16, x=X, indices=ints([[-1], [-1]]), batch_dims=1)
MODES = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "max": np.maximum, "min": np.minimum}
UPDATES = floats(3, 4)
for mode, combine in (MODES | {"update": lambda old, new: new}).items():
    RESULT = formula.scattered(X, map(tuple, PAIRS), UPDATES, combine)
    case("scatter_nd", RESULT, data=X, indices=PAIRS, updates=UPDATES, mode=mode)
case("scatter", formula.scattered(X, [1, -1], X, np.add), opset=15, data=X, indices=ints([1, -1]), updates=X)
RESULT = formula.assigned(X, np.s_[..., [3, 0]], -X[..., :2])
case("scatter", RESULT, data=X, indices=ints([3, 0]), updates=-X[..., :2], axis=-1, mode="update")
RESULT = formula.scattered(X, [(*at[:2], i) for at, i in np.ndenumerate(ALONG)], X[..., :2].flat, np.add)
case("scatter_along_axis", RESULT, data=X, indices=ALONG, updates=X[..., :2], axis=2)
case("reverse_sequence", np.stack([X[0][:, [2, 1, 0, 3]], X[1]]), x=X, lengths=ints([3, 0]), seq_axis=2)
case("non_zero", ints(np.argwhere(P)), x=P)

EVEN = IMAGE[:, :, :4]
SHUFFLED = formula.blocks(EVEN[:, :, None], 2, 2).reshape(2, 16, 2, 3)
case("space_to_depth", formula.blocks(EVEN, 1, 2), x=EVEN, block_size=2)
case("depth_to_space", EVEN, x=formula.blocks(EVEN, 1, 2), block_size=2)
case("pixel_unshuffle", SHUFFLED, x=EVEN, downscale_factor=np.uint32(2))
case("pixel_shuffle", EVEN, x=SHUFFLED, upscale_factor=2)
BATCHED = formula.blocks(np.pad(IMAGE, [(0, 0), (0, 0), (1, 0), (0, 2)]), 0, 2)
case("space_to_batch", BATCHED, x=IMAGE, block_shape=[2, 2], paddings=[[1, 0], [0, 2]])
case("batch_to_space", IMAGE, x=BATCHED, block_shape=[2, 2], crops=[[1, 0], [0, 2]])

# Apple's own grids, for two pixels that become five.
for mode, grid in {
    "UNALIGN_CORNERS": [0, 0.1, 0.5, 0.9, 1],
    "STRICT_ALIGN_CORNERS": [0, 0.25, 0.5, 0.75, 1],
    "ALIGN_CORNERS": [0, 0.25, 0.5, 0.75, 1],
    "DEFAULT": [0, 0.4, 0.8, 1, 1],
    "OFFSET_CORNERS": [0.1, 0.3, 0.5, 0.7, 0.9],
}.items():
    small = IMAGE[..., :2, :2]
    RESULT = formula.interpolated(small, grid, grid)
    case("resize_bilinear", RESULT, x=small, target_size_height=5, target_size_width=5, sampling_mode=mode)
    case("resize", RESULT, x=small, shape=ints([9, 5, 5]), resized_dims=np.uint32(2), sampling_mode=mode)
SCALES = {"x": IMAGE, "scale_factor_height": 2.0, "scale_factor_width": 0.75}
case("upsample_bilinear", formula.interpolated(IMAGE, np.linspace(0, 4, 10), np.linspace(0, 5, 4)), **SCALES)
RESULT = formula.interpolated(IMAGE, np.arange(10) / 2 - 0.25, np.arange(4) * 1.5 + 0.25)
case("upsample_bilinear", RESULT, **SCALES, align_corners=False)
RESULT = formula.interpolated(IMAGE, np.arange(10) / 2, np.arange(4) * 1.5)
case("upsample_bilinear", RESULT, **SCALES, align_corners=False, half_pixel_centers=False)
case("upsample_nearest_neighbor", IMAGE.repeat(2, 2)[..., [0, 1, 3, 4]], **SCALES)
case("resize_nearest_neighbor", IMAGE[..., [0, 2, 3, 5]], x=IMAGE, target_size_height=5, target_size_width=4)
NEAREST = {"resized_dims": np.uint32(2), "interpolation_mode": "NEAREST_NEIGHBOR"}
case("resize", IMAGE[..., [0, 2, 3, 5]], x=IMAGE, shape=[0, 4], **NEAREST)

GRID = floats(2, 2, 3, 2)
SAMPLING = {"x": IMAGE, "sampling_mode": "bilinear", "padding_mode": "constant", "padding_value": 0.0}
SAMPLING |= {"coordinates_mode": "normalized_minus_one_to_one", "align_corners": True}
for mode, extension in {
    "constant": "constant",
    "border": "edge",
    "reflection": "reflect",
    "symmetric": "symmetric",
}.items():
    RESULT = formula.resampled(IMAGE, (GRID[..., 1] + 1) * 2, (GRID[..., 0] + 1) * 2.5, extension)
    case("resample", RESULT, flexible=False, **SAMPLING | {"padding_mode": mode}, coordinates=GRID)
SAMPLING_NEAREST = {"sampling_mode": "nearest", "coordinates_mode": "normalized_zero_to_one", "align_corners": False}
RESULT = formula.resampled(
    IMAGE, np.rint(GRID[..., 1] * 2.5 - 0.5), np.rint(GRID[..., 0] * 3 - 0.5), "constant", constant_values=3
)
case("resample", RESULT, flexible=False, **SAMPLING | SAMPLING_NEAREST | {"padding_value": 3.0}, coordinates=GRID / 2)
TRANSFORMS = floats(2, 6) / 2
MOVED = TRANSFORMS.reshape(2, 2, 3) @ [np.tile([-1, 0, 1], 2), np.repeat([-1, 1], 3), np.ones(6)] + 1
RESULT = formula.resampled(IMAGE, MOVED[:, 1].reshape(2, 2, 3) * 2, MOVED[:, 0].reshape(2, 2, 3) * 2.5, "constant")
case("affine", RESULT, flexible=False, **SAMPLING, transform_matrix=TRANSFORMS, output_height=2, output_width=3)

CROP = {"x": IMAGE, "target_height": 2, "target_width": 3, "sampling_mode": "ALIGN_CORNERS", "flexible": False}
CROPS = formula.interpolated(IMAGE, [1, 2.5], [4, 3, 2])
case("crop_resize", CROPS[None], opset=15, **CROP, roi=np.float32([1, 4, 2.5, 2]).reshape(1, 1, 4, 1, 1))
case(
    "crop_resize",
    CROPS[None, 1:],
    opset=16,
    **CROP,
    roi=np.float32([1, 2, 8, 5, 4]).reshape(1, 1, 5, 1, 1),
    spatial_scale=0.5,
)
RESULT = formula.assigned(formula.interpolated(IMAGE[1:], [1, 3], [2.5, 5, 7.5]), np.s_[..., 2], 9)
CENTRED = {"box_coordinate_mode": "CENTER_SIZE_WIDTH_FIRST", "normalized_coordinates": True, "pad_value": 9.0}
case("crop_resize", RESULT, **CROP, **CENTRED, boxes=np.float32([[1, 0.5, 1, 0.5]]), box_indices=ints([1]))

# The first two boxes overlap and are of different classes; the third lies apart.
BOXES, SCORES = np.float32([[[0, 0, 2, 2], [0.2, 0, 2, 2], [5, 5, 1, 1]]]), np.float32([[[0.7, 0], [0, 0.9], [0.2, 0]]])
NMS = {"iou_threshold": 0.5, "max_boxes": 5, "flexible": False}
KEPT = [np.pad(x[:, [1, 2]], [(0, 0), (0, 3), (0, 0)]).mT for x in (BOXES, SCORES)]
case("non_maximum_suppression", [*KEPT, ints([[1, 2, -1, -1, -1]])], boxes=BOXES.mT, scores=SCORES.mT, **NMS)
KEPT = [
    *(np.pad(x[:, [1, 0]], [(0, 0), (0, 3), (0, 0)]) for x in (BOXES, SCORES)),
    ints([[1, 0, -1, -1, -1]]),
    ints([2]),
]
case(
    "non_maximum_suppression",
    KEPT,
    15,
    boxes=BOXES,
    scores=SCORES,
    **NMS,
    score_threshold=0.3,
    per_class_suppression=True,
)


def layer(gates, suffix=""):
    shapes = {"weight_ih": (gates * 3, 4), "weight_hh": (gates * 3, 3), "bias": (gates * 3,)}
    return {name + suffix: floats(*shape) / 2 for name, shape in shapes.items()}


RNN, GRU, LSTM, BACK, H, C = layer(1), layer(3), layer(4), layer(4, "_back"), floats(2, 3), floats(2, 3)
for sequence in (floats(2, 2, 4), floats(6, 2, 4)):  # Unrolled, and a loop.
    given = {"x": sequence, "initial_h": H, "output_sequence": True}
    RESULT = formula.recurrent(
        lambda x, h: [np.tanh(x @ RNN["weight_ih"].T + h @ RNN["weight_hh"].T + RNN["bias"])], sequence[::-1], H
    )
    case("rnn", RESULT, **given, **RNN, direction="reverse")
    case("gru", formula.recurrent(formula.gru_cell(*GRU.values()), sequence, H), **given, **GRU)
    RESULT = formula.recurrent(formula.lstm_cell(*LSTM.values()), sequence, H, C, sequence=False)
    case("lstm", RESULT, x=sequence, initial_h=H, initial_c=C, **LSTM)
EXTRA = floats(9)
RESULT = formula.recurrent(formula.gru_cell(*GRU.values(), EXTRA, reset_after=True), sequence, H)
case("gru", RESULT, **given, **GRU, input_bias=EXTRA, reset_after=True)
CELL = formula.lstm_cell(*LSTM.values(), EXTRA, 0.4, lambda x: np.clip(0.2 * x + 0.5, 0, 1))
OPTIONS = {"peephole": EXTRA, "clip": 0.4, "recurrent_activation": "hard_sigmoid"}
case("lstm", formula.recurrent(CELL, sequence, H, C), **given, initial_c=C, **LSTM, **OPTIONS)
BOTH = {"x": sequence, "initial_h": floats(2, 6), "initial_c": floats(2, 6)}
RESULT = formula.bidirectional_lstm(
    formula.lstm_cell(*LSTM.values()), formula.lstm_cell(*BACK.values()), *BOTH.values()
)
case("lstm", RESULT, flexible=False, **BOTH, **LSTM, **BACK, direction="bidirectional", output_sequence=True)

DATA, SCALE, LUT, SPARSE = below(256, 4, 6), floats(2, 3), floats(2, 1, 256, 2), below(2, 4, 6)
NONZERO, SHAPE = DATA[SPARSE != 0], np.uint32([4, 6])
case("constexpr_cast", source_val=np.float16(X), output_dtype="fp32")
case("constexpr_affine_dequantize", quantized_data=DATA, zero_point=np.uint8(128), scale=floats(6), axis=-1)
case("constexpr_blockwise_shift_scale", data=DATA, scale=SCALE, offset=below(256, 2, 3))
case("constexpr_lut_to_dense", indices=DATA, lut=LUT, vector_axis=0)
case("constexpr_lut_to_dense", opset=16, indices=below(256, 18), lut=floats(64), shape=SHAPE)
case("constexpr_sparse_to_dense", nonzero_data=NONZERO, mask=SPARSE)
case(
    "constexpr_sparse_to_dense",
    opset=16,
    nonzero_data=NONZERO,
    mask=np.packbits(SPARSE, bitorder="little"),
    shape=SHAPE,
)
case("constexpr_sparse_blockwise_shift_scale", data_mask=SPARSE, nonzero_data=NONZERO, scale=SCALE)
case("constexpr_lut_to_sparse", indices_mask=SPARSE, indices_nonzero_data=NONZERO, lut=LUT, vector_axis=1)
