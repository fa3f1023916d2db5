"""Picture quality, on HxWx3 uint8 RGB, by the conventions of the Rain13K tables. Needs only numpy."""

from unrain.metrics.naturalness import niqe
from unrain.metrics.reference import psnr, ssim
from unrain.metrics.signals import Channel

__all__ = ["Channel", "niqe", "psnr", "ssim"]
