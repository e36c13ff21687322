"""The dialect's three tables, put together."""

from __future__ import annotations

import functools

from irt.dialects.dialect import Table
from irt.dialects.linalg import (
    build_contractions,
    build_iree,
    build_tensors,
    control,
    expand_iree,
    fusion,
    globals,
    view_tensors,
)
from irt.dialects.linalg.view_nests import structured

_NAMED = """
    generic map reduce elementwise fill copy transpose broadcast contract dot matmul matvec vecmat batch_matmul
    batch_matvec batch_vecmat batch_reduce_matmul quantized_matmul quantized_batch_matmul
    conv_1d conv_1d_ncw_fcw conv_1d_nwc_wcf conv_2d conv_2d_nchw_fchw conv_2d_nchw_fchw_q conv_2d_ngchw_fgchw
    conv_2d_ngchw_gfchw conv_2d_ngchw_gfchw_q conv_2d_nhwc_fhwc conv_2d_nhwc_fhwc_q conv_2d_nhwc_hwcf
    conv_2d_nhwc_hwcf_q conv_2d_nhwgc_gfhwc conv_2d_nhwgc_gfhwc_q conv_3d conv_3d_ncdhw_fcdhw conv_3d_ndhwc_dhwcf
    conv_3d_ndhwc_dhwcf_q depthwise_conv_1d_ncw_cw depthwise_conv_1d_nwc_wc depthwise_conv_1d_nwc_wcm
    depthwise_conv_2d_nchw_chw depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nhwc_hwc_q depthwise_conv_2d_nhwc_hwcm
    depthwise_conv_2d_nhwc_hwcm_q depthwise_conv_3d_ncdhw_cdhw depthwise_conv_3d_ndhwc_dhwc
    depthwise_conv_3d_ndhwc_dhwcm pooling_nchw_max pooling_nchw_sum pooling_ncw_max pooling_ncw_sum pooling_ndhwc_max
    pooling_ndhwc_min pooling_ndhwc_sum pooling_nhwc_max pooling_nhwc_max_unsigned pooling_nhwc_min
    pooling_nhwc_min_unsigned pooling_nhwc_sum pooling_nwc_max pooling_nwc_max_unsigned pooling_nwc_min
    pooling_nwc_min_unsigned pooling_nwc_sum
"""
_STRUCTURED = [f"linalg.{name}" for name in _NAMED.split()]


def views() -> Table:
    loads = dict.fromkeys(globals.LOADS, globals.loaded_weight)
    return Table(view_tensors.VIEWS | dict.fromkeys(_STRUCTURED, structured) | loads)


def expansions() -> Table:
    nests = dict.fromkeys(_STRUCTURED, functools.partial(structured, leaving=True))
    return Table(view_tensors.EXPANSIONS | expand_iree.EXPANSIONS | control.EXPANSIONS | nests)


def builders() -> Table:
    files = (fusion, build_tensors, build_contractions, build_iree, control)
    return Table({name: builder for file in files for name, builder in file.BUILDERS.items()})
