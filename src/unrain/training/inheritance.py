"""What a network takes from the one that it starts from."""

import torch
from torch import Tensor, nn

from unrain.errors import UsageError
from unrain.nets import Net


@torch.no_grad()
def inherit(net: Net, parent: Net) -> None:
    """Give `net` the weights of `parent`. It may have more layers and more channels, which start untrained.

    Inherited channels take nothing from new ones, so a network that is only wider starts as the same function, as in
    Net2Net (Chen et al., 2016).
    """
    own, given = net.state_dict(), parent.state_dict()
    if lost := given.keys() - own.keys():
        raise UsageError(f"recipe: `options` can add layers to `start`, but they take away {min(lost)}")
    grown = any(own[name].shape != value.shape for name, value in given.items())
    for name, value in given.items():
        # New channels need their own int8 range, which is fitted when rounding begins. If it is on, the old one stays.
        if grown and not net.int8 and name.endswith("log_step"):
            continue
        new, old = (_by_position(name, each) for each in (own[name], value))
        if any(more < fewer for more, fewer in zip(new.shape, old.shape, strict=True)):
            raise UsageError(f"recipe: `options` can widen `start`, but they narrow {name}")
        corner = tuple(map(slice, old.shape))
        new[corner[:2]] = 0
        new[corner] = old


@torch.no_grad()
def move_towards(net: nn.Module, parent: nn.Module, share: float) -> None:
    """Move the weights `share` of the way back to those of `parent`. Layers that have grown since stay."""
    own = net.state_dict()
    for name, value in parent.state_dict().items():
        if value.is_floating_point() and value.shape == own[name].shape:
            own[name].lerp_(value.to(own[name].device), share)


def _by_position(name: str, values: Tensor) -> Tensor:
    """A view whose first two axes are position and output channel. A U-Net's `up` layers fill four positions."""
    if not values.ndim:
        return values[None]
    return torch.unflatten(values, 0, (4 if name.split(".")[-2:-1] == ["up"] else 1, -1))
