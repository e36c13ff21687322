from irt import Context, Promise, decoding, define_pass


@define_pass(Promise.EXACT)
def limit_context(context: Context, *, tokens: int = 512) -> None:
    """Make a language model read one sequence, without padding, of at most so many `tokens`.

    A symbolic batch becomes 1. Inputs such as `attention_mask` and `position_ids` go, as they then say nothing.
    """
    context.run("inline")
    main = context.module.main
    if context.record(main.op, "limit-context"):
        for name in decoding.limit_length(main, tokens):
            context.note(main.op, f"the input '{name}' is gone: the model now reads one sequence without padding")
        decoding.require_rows_for_context(main)
