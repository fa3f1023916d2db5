"""Brightness, by the weights of BT.601."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

LUMA = (0.299, 0.587, 0.114)


def luma(pictures: "Tensor") -> "Tensor":
    """From N3HW to N1HW."""
    return LUMA[0] * pictures[:, :1] + LUMA[1] * pictures[:, 1:2] + LUMA[2] * pictures[:, 2:3]
