from irt import Settings, define_pipeline


@define_pipeline
def cleanup(settings: Settings) -> list[str]:
    """Simplify for any target. The module stays in its dialect."""
    return [
        "inline",
        "forward-loop-invariants",
        "cse",
        "fold-positions",
        "fold-ranges",
        "canonicalize",
        "simplify-guards",
        "sink-reshapes{goal=cancel}",
        "fold-constants",
        "cse",
        "dce",
    ]
