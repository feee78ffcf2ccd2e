"""A network with one hidden layer."""

from dataclasses import dataclass

import numpy as np

from facemetry.arrays import Floats

FURTHEST_INPUT = 5.0  # standard deviations; training says nothing about what lies beyond


@dataclass(frozen=True, eq=False)
class Network:
    """`mean` and `spread` (d,) standardise the inputs; `first` is (d + 1, h), `second` (h + 1, ...).

    The last row of each layer is its bias.
    """

    mean: Floats
    spread: Floats
    first: Floats
    second: Floats

    def standardised(self, inputs: Floats) -> Floats:
        return np.clip((inputs - self.mean) / self.spread, -FURTHEST_INPUT, FURTHEST_INPUT)

    def hidden(self, inputs: Floats) -> Floats:
        return np.asarray(np.tanh(self.standardised(inputs) @ self.first[:-1] + self.first[-1]))

    def __call__(self, inputs: Floats) -> Floats:
        """(n, ...) outputs for `inputs` (n, d)."""
        return np.asarray(self.hidden(inputs) @ self.second[:-1] + self.second[-1])


def sigmoid(values: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values))
