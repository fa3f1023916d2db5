"""Layers that the papers' networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class InstanceNorm(nn.Module):
    """Affine instance normalisation. Unlike torch's, it keeps channels last and takes a map of one pixel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, features: Tensor) -> Tensor:
        if torch.compiler.is_compiling():  # plain arithmetic, which the compiler fuses with its neighbours
            variance, mean = torch.var_mean(features.float(), dim=(2, 3), correction=0, keepdim=True)
            scale = self.weight[:, None, None] * torch.rsqrt(variance + 1e-5)
            return ((features - mean) * scale + self.bias[:, None, None]).to(features.dtype)
        if torch.onnx.is_in_onnx_export():  # one node
            return functional.instance_norm(features, weight=self.weight, bias=self.bias)
        # The CPU's kernel for channels last is ten times as slow in bf16 as these two copies with the plain one.
        normalised = torch.group_norm(features.contiguous(), len(self.weight), self.weight, self.bias)
        return normalised.contiguous(memory_format=torch.channels_last)


class FromPicture(nn.Conv2d):
    """RGB to features at 1/`fold` of the size: a plain 3x3 when `fold` is 1."""

    def __init__(self, width: int, fold: int = 1, centred: bool = True) -> None:
        super().__init__(3, width, fold + 2, stride=fold, padding=1)
        self.centred = centred

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(centre(input) if self.centred else input)


class ToResidual(nn.Conv2d):
    """Features to an RGB residual at `fold` times the size. It starts at zero, so a new network changes nothing."""

    def __init__(self, width: int, fold: int = 1, gain: float = 1.0) -> None:
        super().__init__(width, 3 * fold**2, 3, padding=1)
        self.fold, self.gain = fold, gain

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, input: Tensor) -> Tensor:
        return functional.pixel_shuffle(super().forward(input), self.fold).float() * self.gain


def centre(picture: Tensor) -> Tensor:
    """0..1 to about zero mean and unit variance."""
    return (picture - 0.5) * 4


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, *, bias: bool = True) -> nn.Conv2d:
    """A convolution that divides the size by `stride` and starts by keeping the variance."""
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=bias)
    _start(layer, inputs * size**2)
    return layer


def up(inputs: int, outputs: int, size: int = 2) -> nn.ConvTranspose2d:
    """A transposed convolution that doubles the size and starts by keeping the variance."""
    layer = nn.ConvTranspose2d(inputs, outputs, size, 2, (size - 1) // 2, output_padding=size % 2)
    _start(layer, inputs * size**2 / 4)
    return layer


def _start(layer: nn.Conv2d | nn.ConvTranspose2d, fan_in: float) -> None:
    nn.init.normal_(layer.weight, std=fan_in**-0.5)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
