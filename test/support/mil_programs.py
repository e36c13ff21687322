"""MIL programs with control flow, lists and state, which one op alone cannot show."""

import re

MATRIX = "tensor<fp32, [?, 2]>"
LIST = f"list<{MATRIX}, 3>"
BRANCHES = f"""({MATRIX} x) {{
    fp32 total = reduce_sum(x = x);
    bool positive = greater(x = total, y = fp32(0));
    {MATRIX} y = cond(pred = positive)
        () {{ {MATRIX} a = relu(x = x); }} -> (a)
        () {{ {MATRIX} b = abs(x = x); }} -> (b);
}} -> (y)"""
POWERS = f"""({MATRIX} x) {{
    {LIST} new = make_list(init_length = int32(3), dynamic_length = bool(false), elem_shape = (string("n"), int32(2)));
    int32 n, {LIST} powers, {MATRIX} last = while_loop(loop_vars = (int32(0), new, x))
        (int32 i, {LIST} ls, {MATRIX} a) {{
            int32 length = list_length(ls = ls);
            bool more = less(x = i, y = length);
        }} -> (more)
        (int32 i, {LIST} ls, {MATRIX} a) {{
            int32 j = add(x = i, y = int32(1));
            {LIST} longer = list_write(ls = ls, index = i, value = a);
            {MATRIX} b = mul(x = a, y = x);
        }} -> (j, longer, b);
    tensor<fp32, [2, ?, 2]> ends = list_gather(ls = powers, indices = tensor<int32, [2]>([2, 0]));
    tensor<fp32, [2, ?, 2]> y = relu(x = ends);
}} -> (y)"""
GROWING_LIST = """(tensor<fp32, [3, 2]> x) {
    list<tensor<fp32, [2]>, ?> short = make_list(init_length = int32(1), elem_shape = int32(2));
    list<tensor<fp32, [2]>, ?> long = list_scatter(ls = short, indices = tensor<int32, [3]>([2, 0, 1]), value = x);
    tensor<fp32, [2]> y = list_read(ls = long, index = int32(2));
} -> (y)"""
ACCUMULATOR = """(state<tensor<fp16, [2]>> sum, tensor<fp16, [2]> x) {
    tensor<fp16, [2]> old = read_state(input = sum);
    write_state(input = sum, data = x);
    tensor<fp16, [2]> new = read_state(input = sum);
    tensor<fp16, [2]> y = sub(x = new, y = old);
} -> (y)"""
PROGRAM_OPS = {"classify", "coreml_update_state"} | {
    *re.findall(r"cond|while_loop|\w*list_\w+|make_list|\w+_state", BRANCHES + POWERS + GROWING_LIST + ACCUMULATOR)
}
"""The ops whose meaning is pinned here."""
