"""Apple's Neural Engine: predicted placement, fp16 hazards, and cutting a model into chunks."""
