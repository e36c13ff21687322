"""Rules, the driver that applies them, and the passes and pipelines that they make up."""
