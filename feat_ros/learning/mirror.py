"""Left-right symmetry, built into the weights.

A hidden layer's mirror image is its units in reverse order. If each weight equals its mirror image, the network
answers a mirrored input with the mirrored output. Averaging a gradient with its mirror image keeps that true, and
gives what a batch with every sample's mirror image in it would have, at no cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Reflection:
    """Value `i` of the mirror image is `sign[i]` times value `index[i]`."""

    index: Tensor
    sign: Tensor

    @classmethod
    def in_place(cls, size: int, sign: float = 1.0) -> Self:
        return cls(torch.arange(size), torch.full((size,), sign))

    @classmethod
    def joined(cls, parts: Sequence["Reflection"]) -> Self:
        """Of vectors laid end to end."""
        indices: list[Tensor] = []
        for part in parts:
            indices.append(part.index + sum(map(len, indices)))
        return cls(torch.cat(indices), torch.cat([part.sign for part in parts]))

    def __call__(self, values: Tensor) -> Tensor:
        return values.index_select(-1, self.index) * self.sign

    def first(self, size: int) -> "Reflection":
        return Reflection(self.index[:size], self.sign[:size])

    def symmetric(self, values: Tensor) -> Tensor:
        """The mean of `values` and their mirror image."""
        return (values + self(values)) / 2


def weight_reflections(inputs: Reflection, hidden: Sequence[int], outputs: Reflection) -> list[Reflection]:
    """Of each layer's flattened weight `[in, out]` and of its bias, in turn."""
    reversals = [Reflection(torch.arange(width).flip(0), torch.ones(width)) for width in hidden]
    found = []
    for before, after in pairwise((inputs, *reversals, outputs)):
        index = before.index[:, None] * len(after.index) + after.index
        found += [Reflection(index.flatten(), torch.outer(before.sign, after.sign).flatten()), after]
    return found
