"""Random weights for a PyTorch model that bear on its output."""

import torch


def vary_weights(model: torch.nn.Module) -> None:
    """Freshly made, a model has flat attention and biases of zeros, which would hide a wrong conversion."""
    for layer in model.modules():
        if type(layer).__name__ in ("Linear", "Conv1D") and layer.weight.std() < 0.03:
            layer.weight.normal_(std=getattr(layer, "in_features", len(layer.weight)) ** -0.5)
    for weight in model.parameters():
        if weight.is_floating_point() and weight.numel() and weight.min() == weight.max():
            weight += 0.1 * torch.randn_like(weight)
