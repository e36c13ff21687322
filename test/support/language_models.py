"""Small causal language models in JAX, without a cache, and some that only look like one."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn

import irt

VOCABULARY, WIDTH, HEADS, DEPTH, POSITIONS = 50, 32, 4, 8, 40
MIXERS, MODELS, REFUSED = [], {}, {}


def weight(name, *shape):
    rng = np.random.default_rng(list(name.encode()))
    return jnp.asarray(rng.standard_normal(shape, np.float32) / np.float32(shape[0] ** 0.5))


def norm(x):
    return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)


def offsets(x):
    """For each token, how far each position lies before it."""
    positions = jnp.arange(x.shape[1])
    return positions[:, None] - positions


def rotated(x):
    angles = jnp.arange(x.shape[1])[:, None, None] * 100.0 ** -(jnp.arange(DEPTH // 2) / DEPTH)
    a, b = jnp.split(x, 2, -1)
    return jnp.concatenate([a * jnp.cos(angles) - b * jnp.sin(angles), a * jnp.sin(angles) + b * jnp.cos(angles)], -1)


def causal(scores, x):
    return nn.softmax(jnp.where(offsets(x) >= 0, scores, -1e30))


def attention(x, name, weigh=causal, groups=HEADS, place=lambda x: x):
    fused = (x @ weight(name, WIDTH, (HEADS + 2 * groups) * DEPTH)).reshape(*x.shape[:2], -1, DEPTH)
    query, key, value = jnp.split(fused, [HEADS, HEADS + groups], 2)
    key, value = (jnp.repeat(each, HEADS // groups, 2) for each in (place(key), value))
    weights = weigh(jnp.einsum("bqhd,bkhd->bhqk", place(query), key) / DEPTH**0.5, x)
    return jnp.einsum("bhqk,bkhd->bqhd", weights, value).reshape(x.shape) @ weight(name + "out", WIDTH, WIDTH)


def mlp(x, name):
    return nn.silu(x @ weight(name + "up", WIDTH, 48)) @ weight(name + "down", 48, WIDTH)


def language_model(mix):
    def model(ids):
        table = weight("tokens", VOCABULARY, WIDTH)
        x = table[ids] * 7 + weight("positions", POSITIONS, WIDTH)[: ids.shape[1]]
        for name in ("first", "second"):
            x = x + mix(norm(x), name) + mlp(norm(x), name)
        return norm(x) @ table.T

    return model


def mixer(mix):
    MIXERS.append(mix)
    MODELS[mix.__name__] = language_model(mix)


def refused(cause):
    return lambda mix: REFUSED.update({mix.__name__: (language_model(mix), cause)})


def exported(model, batch=1):
    shape = jax.export.symbolic_shape(f"{batch}, n", constraints=[f"n <= {POSITIONS}"])
    return irt.loads(jax.export.export(jax.jit(model))(jax.ShapeDtypeStruct(shape, jnp.int32)).mlir_module())


@mixer
def plain(x, name):
    return attention(x, name)


@mixer
def rotary_groups(x, name):
    return attention(x, name, groups=2, place=rotated)


@mixer
def library_attention(x, name):
    query, key, value = (x @ weight(name + part, WIDTH, WIDTH) for part in "qkv")
    heads = [each.reshape(*x.shape[:2], HEADS, DEPTH) for each in (query, key, value)]
    return nn.dot_product_attention(heads[0], heads[1][:, :, :2], heads[2][:, :, :2], is_causal=True).reshape(x.shape)


@mixer
def sliding_window_and_soft_cap(x, name):
    def weigh(scores, x):
        return nn.softmax(5 * jnp.tanh(scores / 5) + jnp.where((offsets(x) >= 0) & (offsets(x) < 5), 0, -1e9))

    return attention(x, name, weigh, groups=1)


@mixer
def alibi(x, name):
    slopes = 0.5 ** jnp.arange(1, HEADS + 1)[:, None, None]
    return attention(x, name, lambda scores, x: causal(scores - slopes * offsets(x), x))


@mixer
def alibi_from_the_end(x, name):
    """The bias depends on the length, but only by what the softmax ignores."""
    bias = 0.5 ** jnp.arange(1, HEADS + 1)[:, None, None] * (jnp.arange(x.shape[1]) - x.shape[1])
    return attention(x, name, lambda scores, x: causal(scores + bias, x))


@mixer
def stored_mask(x, name):
    mask = jnp.asarray(np.tri(POSITIONS, dtype=np.float32))[: x.shape[1], : x.shape[1]]
    return attention(x, name, lambda scores, x: nn.softmax(scores * mask - 1e4 * (1 - mask)))


@mixer
def sinks(x, name):
    def weigh(scores, x):
        sink = jnp.broadcast_to(weight("sink", HEADS)[:, None, None], (*scores.shape[:-1], 1))
        return nn.softmax(jnp.concatenate([jnp.where(offsets(x) >= 0, scores, -jnp.inf), sink], -1))[..., :-1]

    return attention(x, name, weigh)


@mixer
def no_softmax(x, name):
    return attention(x, name, lambda scores, x: scores * (offsets(x) >= 0) * 0.9 ** jnp.abs(offsets(x)) / 4)


def conv(x, name, padding, dilation=1):
    kernel, layout = weight(name, 3, 1, WIDTH), ("NWC", "WIO", "NWC")
    return lax.conv_general_dilated(x, kernel, [1], [padding], None, [dilation], layout, WIDTH)


@mixer
def short_convolution(x, name):
    return nn.silu(conv(x, name, (2, 2)))[:, : x.shape[1]] if name == "first" else attention(x, name)


@mixer
def stacked_convolutions(x, name):
    return conv(
        jnp.tanh(conv(jnp.pad(x, [(0, 0), (4, 0), (0, 0)], constant_values=0.5), name, (0, 0), 2)), name, (2, 0)
    )


@mixer
def token_shift(x, name):
    return jnp.concatenate([jnp.broadcast_to(weight(name, 1, WIDTH), (x.shape[0], 1, WIDTH)), x[:, :-1]], 1) * x


@mixer
def channels_written_in_place(x, name):
    return attention(lax.dynamic_update_slice(x, jnp.tanh(x[..., :8]), (0, 0, 12)), name)


@mixer
def moving_maximum(x, name):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 1), (1, 1, 1), [(0, 0), (2, 0), (0, 0)])


@mixer
def experts(x, name):
    """Each token is repeated for each of the two experts that it chooses."""
    rows = x.reshape(-1, WIDTH)
    gates, chosen = lax.top_k(nn.softmax(rows @ weight(name + "router", WIDTH, 4)), 2)
    repeated = rows[jnp.repeat(jnp.arange(rows.shape[0]), 2)]
    results = jnp.einsum("tw,twv->tv", repeated, weight(name + "experts", 4, WIDTH, WIDTH)[chosen.reshape(-1)] / 3)
    return (results * gates.reshape(-1, 1)).reshape(-1, 2, WIDTH).sum(1).reshape(x.shape) + attention(x, name)


def routed(x, name, owners):
    rows = x.reshape(-1, WIDTH)
    gates, chosen = lax.top_k(rows @ weight(name + "router", WIDTH, 4), 2)
    weights = jnp.zeros((rows.shape[0], 4)).at[owners(rows.shape[0])[:, None], chosen].set(nn.softmax(gates))
    repeated = (jnp.tile(rows, (4, 1)) * weights.T.reshape(-1, 1)).reshape(4, -1, WIDTH)
    return (repeated @ weight(name + "experts", 4, WIDTH, WIDTH) / 3).sum(0).reshape(x.shape)


@mixer
def experts_that_get_all_tokens(x, name):
    return routed(x, name, jnp.arange) + attention(x, name)


@refused("it mixes positions")
def routes_written_into_other_rows(x, name):
    return routed(x, name, lambda count: jnp.arange(count) // 2)


@refused("softmax: no mask is shown")
def no_mask(x, name):
    return attention(x, name, lambda scores, x: nn.softmax(scores))


@refused("softmax: no mask is shown")
def mask_that_is_one_late(x, name):
    return attention(x, name, lambda scores, x: nn.softmax(jnp.where(offsets(x) >= -1, scores, -1e30)))


@refused("softmax: no mask is shown")
def soft_cap_after_the_mask(x, name):
    return attention(x, name, lambda scores, x: nn.softmax(5 * jnp.tanh(jnp.where(offsets(x) >= 0, scores, -1e30))))


@refused("softmax: no mask is shown")
def row_that_is_hidden_whole(x, name):
    return attention(x, name, lambda scores, x: nn.softmax(jnp.where(offsets(x) > 0, scores, -1e30)))


@refused("softmax: no mask is shown")
def mask_after_the_softmax(x, name):
    return attention(x, name, lambda scores, x: nn.softmax(scores) * (offsets(x) >= 0))


@refused("it mixes positions")
def softmax_along_the_queries(x, name):
    return attention(x, name, lambda scores, x: nn.softmax(jnp.where(offsets(x) >= 0, scores, -1e30), -2))


@refused("conv: it lets a token see later ones")
def centred_convolution(x, name):
    return conv(x, name, (1, 1))


@refused("reduce_sum: it mixes positions")
def mean_of_all_tokens(x, name):
    return x - x.sum(1, keepdims=True) / 9


@refused("it mixes positions")
def last_token_fed_back(x, name):
    return x * x[:, -1:]


@refused("it mixes positions")
def tokens_shuffled_by_a_reshape(x, name):
    return x.swapaxes(1, 2).reshape(x.shape)


@refused("depends on the length of the whole sequence")
def scale_by_the_length(x, name):
    return x * (jnp.arange(x.shape[1]) / x.shape[1])[:, None]


@refused("depends on the length of the whole sequence")
def other_angles_for_one_length(x, name):
    return x * jnp.sin(jnp.arange(x.shape[1]) * jnp.where(jnp.asarray(x.shape[1]) == 11, 2.0, 1.0))[:, None]


@refused("depends on the length of the whole sequence")
def row_chosen_by_the_length(x, name):
    return x + weight(name, POSITIONS, WIDTH)[: x.shape[1]][-1]


@refused("depends on the length of the whole sequence")
def channels_chosen_by_the_length(x, name):
    return lax.slice_in_dim(jnp.tile(x, 3), x.shape[1], x.shape[1] + WIDTH, axis=2)


@refused("depends on the length of the whole sequence")
def counter_folded_into_rows(x, name):
    return x * jnp.sin(jnp.arange(WIDTH * x.shape[1]).reshape(WIDTH, -1).T)


@refused("depends on the length of the whole sequence")
def bias_by_the_length_within_the_mask(x, name):
    bias = jnp.where(offsets(x) >= 0, 8 * offsets(x) / x.shape[1], -1e30)
    return attention(x, name, lambda scores, x: nn.softmax(scores + bias))


@refused("depends on the length of the whole sequence")
def shift_before_a_softmax_along_the_heads(x, name):
    bias = 0.5 ** jnp.arange(1, HEADS + 1)[:, None, None] * (jnp.arange(x.shape[1]) - x.shape[1])
    return attention(x, name, lambda scores, x: nn.softmax(scores + bias, 1) * (offsets(x) >= 0))


@refused("depends on the length of the whole sequence")
def sink_that_stands_at_the_length(x, name):
    def weigh(scores, x):
        sink = jnp.zeros((*scores.shape[:-1], 1))
        joined = jnp.concatenate([jnp.where(offsets(x) >= 0, scores, -1e30), sink], -1)
        return nn.softmax(joined + jnp.arange(x.shape[1] + 1) / 4)[..., :-1]

    return attention(x, name, weigh)


@refused("softmax: no mask is shown")
def padding_that_hides_a_row_whole(x, name):
    padding = jnp.where(x[:, None, None, :, 0] > 0, -1e4, 0)
    return attention(x, name, lambda scores, x: nn.softmax(scores + padding + jnp.where(offsets(x) >= 0, 0, -1e4)))


@refused("softmax: no mask is shown")
def capped_scores_over_the_norms_of_the_keys(x, name):
    """The cache holds a norm of 0 for later positions, and no mask that is added hides NaN."""
    norms, mask = jnp.linalg.norm(x[..., :4], axis=-1)[:, None, None], jnp.where(offsets(x) >= 0, 0, -jnp.inf)
    return attention(x, name, lambda scores, x: nn.softmax(jnp.tanh(scores / norms) + mask))


@refused("no mask is shown")
def masked_scores_over_the_norms_of_the_keys(x, name):
    norms = jnp.linalg.norm(x[..., :4], axis=-1)[:, None, None]
    return attention(x, name, lambda scores, x: scores * (offsets(x) >= 0) / norms / 4)


@mixer
def weights_over_their_sum(x, name):
    def weigh(scores, x):
        weights = nn.sigmoid(scores) * (offsets(x) >= 0)
        return weights / weights.sum(-1, keepdims=True)

    return attention(x, name, weigh)


@mixer
def layers_in_a_scan(x, name):
    def layer(x, weights):
        return attention(x @ weights, name, place=rotated), None

    return lax.scan(layer, x, weight(name, WIDTH, 2, WIDTH).swapaxes(0, 1))[0]
