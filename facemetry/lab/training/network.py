"""Fitting small networks by Adam."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from facemetry.arrays import Floats
from facemetry.network import Network, sigmoid


def fit_network(
    inputs: Floats,
    targets: Floats,
    *,
    hidden: int,
    loss: Literal["squared", "logistic"],
    seed: int,
    steps: int = 3000,
) -> Network:
    """A network from `inputs` (n, d) to `targets` (n, ...), or to their logit under the logistic loss."""
    rng = np.random.default_rng(seed)
    inputs, targets = inputs.astype(np.float32), targets.astype(np.float32)
    network = new_network(inputs, hidden, targets.shape[1:], rng)

    def gradients() -> list[Floats]:
        batch = rng.integers(len(inputs), size=256)
        outputs = network(inputs[batch])
        errors = (sigmoid(outputs) if loss == "logistic" else outputs) - targets[batch]
        return backpropagate(network, inputs[batch], errors / len(batch), decay=1e-4)

    descend([network.first, network.second], gradients, steps=steps, rate=0.01)
    return network


def new_network(inputs: Floats, hidden: int, outputs: tuple[int, ...], rng: np.random.Generator) -> Network:
    """An untrained network, whose outputs are all zero."""
    width = inputs.shape[1]
    first = rng.normal(0, 0.5 / np.sqrt(width), (width + 1, hidden)).astype(np.float32)
    second = np.zeros((hidden + 1, *outputs), np.float32)
    return Network(inputs.mean(axis=0), inputs.std(axis=0) + np.float32(1e-3), first, second)


def backpropagate(network: Network, inputs: Floats, errors: Floats, decay: float) -> list[Floats]:
    """Gradients of both layers, given `errors`, the loss's gradient at the outputs."""
    hidden = network.hidden(inputs)
    inner = errors.reshape(len(inputs), -1) @ network.second[:-1].reshape(hidden.shape[1], -1).T
    layers = (
        (network.standardised(inputs), inner * (1 - hidden**2), network.first),
        (hidden, errors, network.second),
    )
    return [
        np.concatenate([values.T @ error + decay * weights[:-1], error.sum(axis=0, keepdims=True)])
        for values, error, weights in layers
    ]


def descend(
    parameters: Sequence[Floats], gradients: Callable[[], list[Floats]], steps: int, rate: float
) -> None:
    """Change `parameters` in place, at a rate that falls to zero."""
    means, squares = ([np.zeros_like(p) for p in parameters] for _ in range(2))
    for step in range(1, steps + 1):
        size = rate * min(step / 50, 1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for parameter, gradient, mean, square in zip(parameters, gradients(), means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            parameter -= size * mean / (np.sqrt(square) + 1e-8)
