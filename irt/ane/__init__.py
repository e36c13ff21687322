"""Apple's Neural Engine: predicted placement, fp16 hazards, and cutting a model into chunks."""

FITTING = ("fit-windows", "split-oversized", "split-long-axes")
"""The passes that give an op a form within the limits of the chip."""
