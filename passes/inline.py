from irt import Context, Promise, define_pass
from irt.toolkit import erase_unused_functions, inline_where


@define_pass(Promise.EXACT, form="any")
def inline(context: Context) -> None:
    """Replace each call by the body of its callee, and drop the private functions that are then unused.

    A recursive call stays, and so does one that carries an annotation, such as a sharding, or whose callee does.
    The body of a `shard_map` stays a function where it was one.
    """
    inline_where(context, lambda callee: True)
    erase_unused_functions(context.module)
