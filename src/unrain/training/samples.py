"""Training samples: each kind of source, and their mix."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from unrain.colour import luma
from unrain.training.image_cache import BUNDLED, ImageCache, Part, Picture
from unrain.training.recipe import Source, Variety
from unrain.weather import air, camera, showers, streaks
from unrain.weather.drops import beads, drops
from unrain.weather.filters import axes, blur, clouds, look_up, region, turn
from unrain.weather.rng import BatchRng
from unrain.weather.scenes import recolour, scenes, shallow_focus

GROUPS = 32
"""A pool is made in about this many groups. Sizes, such as the length of streaks, are drawn once a group."""
SHOWERS = {"near": showers.near, "dense": showers.dense, "splashy": showers.splashy}
GLASS = {"drops": drops, "beads": beads}


class Sampler:
    """Makes pairs as N6HW uint8 tensors: the rainy picture, then its target."""

    def __init__(
        self,
        images: ImageCache,
        photos: tuple[str, ...],
        size: int,
        teacher: Callable[[Tensor], Tensor] | None = None,
        variety: Variety | None = None,
    ) -> None:
        self.images, self.photos, self.size = images, photos or (BUNDLED,), size
        self.teacher, self.variety = teacher, variety or Variety()

    def mix(self, rng: BatchRng, sources: Sequence[Source], count: int, part: Part) -> Tensor:
        """`count` pairs from the sources, by their shares, grouped by source.

        If any source is `guessed`, a seventh channel is 255 for its pairs and 0 for the others.
        """
        shares = np.array([source.share for source in sources])
        counts = rng.host.multinomial(count, shares / shares.sum())
        group = max(4, count // GROUPS)
        pairs = torch.cat(
            [
                self.pairs(rng, source, min(group, total - done), part)
                for source, total in zip(sources, counts.tolist(), strict=True)
                for done in range(0, total, group)
            ]
        )
        if not any(source.guessed for source in sources):
            return pairs
        marks = pairs.new_tensor(np.repeat([255 * source.guessed for source in sources], counts))
        return torch.cat([pairs, marks.view(-1, 1, 1, 1).expand_as(pairs[:, :1])], dim=1)

    @torch.no_grad()
    def pairs(self, rng: BatchRng, source: Source, count: int, part: Part) -> Tensor:
        """`count` pairs from one source."""
        pairs = self._simulate(rng, source, count * source.hardest, part)
        if source.hardest > 1:
            pairs = pairs[(self._teach(pairs) - pairs[:, 3:]).square().mean((1, 2, 3)).topk(count).indices]
        if source.hold:
            pairs[:, 3:] = self._teach(pairs)
        return pairs.clamp(0, 255).byte()

    def _teach(self, pairs: Tensor) -> Tensor:
        """What the teacher makes of the rainy pictures, in levels."""
        assert self.teacher is not None
        at_once = 16 if pairs.is_cuda else 4
        return torch.cat([(self.teacher(some[:, :3] / 255) * 255).round() for some in pairs.split(at_once)])

    def _simulate(self, rng: BatchRng, source: Source, count: int, part: Part) -> Tensor:
        scale = rng.size(*source.scale)
        if source.kind in ("pairs", "twins"):
            pairs = self.images.bank(source.kind, source.folders, part, source.side).crops(rng, count, self.size, scale)
            if source.augment:
                pairs = rng.sometimes(0.5, lambda rng, some: _vary_amount(rng, some, *source.amount), pairs)
                pairs = rng.sometimes(0.7, recolour, pairs)
        else:
            clean = self._scenes(rng, source, count, scale**0.5, part)
            pairs = torch.cat([self.weather(rng, source, clean, scale, part), clean], dim=1)
        if source.augment:
            pairs = rng.sometimes(self.variety.partial * source.camera, _confine, pairs)
            pairs = rng.sometimes(self.variety.graded * source.camera, camera.grade, pairs)
            pairs = rng.sometimes(source.camera, camera.record, pairs)
        if source.misaligned:
            pairs = _misalign(rng, pairs, source.misaligned)
        return (pairs * 255).round()

    def _scenes(self, rng: BatchRng, source: Source, count: int, scale: float, part: Part) -> Tensor:
        """Dry pictures for the source, N3HW in 0..1."""
        photos = self.images.bank("photos", source.photos or self.photos, part, source.side)
        if not source.augment:
            return photos.crops(rng, count, self.size, scale)
        plain = int(rng.host.binomial(count, self.variety.plain))
        cuts = [photos.crops(rng, plain, self.size, scale)] if plain else []
        cuts += [scenes(rng, photos, count - plain, self.size, scale)] if plain < count else []
        clean = torch.cat(cuts)
        if source.kind == "beads":  # With the pane in focus, the scene mostly is not.
            return rng.sometimes(0.7, lambda rng, some: blur(some, rng.spread(len(some), 0.8, 7)), clean)
        return rng.sometimes(self.variety.shallow * source.camera, shallow_focus, clean)

    def weather(self, rng: BatchRng, source: Source, clean: Tensor, scale: float, part: Part) -> Tensor:
        """Dry pictures with the source's weather on them."""
        count, size = len(clean), clean.shape[-1]
        match source.kind:
            case "streaks":
                return streaks.blend(rng, clean, streaks.drawn(rng, count, size, scale))
            case "near" | "dense" | "splashy":
                return streaks.blend(rng, clean, SHOWERS[source.kind](rng, count, size, scale))
            case "layers" | "downpour":
                depth = int(rng.host.integers(source.depth[0], source.depth[1] + 1))
                if source.kind == "layers":
                    layers = self.images.bank("layers", source.folders, part)
                    rain = streaks.stacked(rng, layers, count, size, depth, scale)
                else:
                    rain = streaks.downpour(rng, count, size, depth, scale)
                blended = rng.chance(count, source.camera * source.augment)
                added = clean + (streaks.clear_gaps(rng, rain) if depth > 1 else rain)
                return torch.where(blended, streaks.blend(rng, clean, rain), added.clamp_max(1))
            case "moved":
                pairs = self.images.bank("pairs", source.folders, part, source.side).crops(rng, count, size, scale)
                rain = pairs[:, :3] - pairs[:, 3:]
                return (clean + (_vary_layer(rng, rain) if source.augment else rain)).clamp(0, 1)
            case "drops" | "beads":
                return GLASS[source.kind](rng, clean, scale)
            case "snow":
                return air.snow(rng, clean, scale)
            case "fog":
                return air.fog(rng, clean)
            case _:
                return clean


def _confine(rng: BatchRng, pairs: Tensor) -> Tensor:
    """Keep the weather in one part of each picture, as in a view through a window or past a roof."""
    rainy, clean = pairs.chunk(2, dim=1)
    return torch.cat([torch.lerp(clean, rainy, region(rng, len(pairs), pairs.shape[-1])), clean], dim=1)


def _misalign(rng: BatchRng, pairs: Tensor, pixels: float) -> Tensor:
    """Give each target a shift, a smooth warp and another exposure."""
    count, size = len(pairs), pairs.shape[-1]
    rainy, clean = pairs.chunk(2, dim=1)
    flow = pixels * (rng.uniform(count, -1, 1, 2) + clouds(rng, count, size, 64, 2) / 4)
    y, x = axes(size, rng.device)
    moved = look_up(clean, y + flow[:, :1], x + flow[:, 1:], "bicubic")
    return torch.cat([rainy, (moved * (1 + pixels * rng.uniform(count, -0.03, 0.03))).clamp(0, 1)], dim=1)


def _vary_layer(rng: BatchRng, rain: Tensor) -> Tensor:
    count = len(rain)
    rain = torch.lerp(luma(rain), rain, rng.uniform(count, 0, 1))
    rain = torch.where(rng.chance(count, 0.3), rain.flip(2), rain)
    rain = rng.sometimes(0.4, lambda rng, some: turn(some, rng.uniform(len(some), -0.4, 0.4)), rain)
    return rain * rng.spread(count, 0.8, 3)


def _vary_amount(rng: BatchRng, pairs: Tensor, least: float, most: float) -> Tensor:
    rainy, clean = pairs.chunk(2, dim=1)
    return torch.cat([torch.lerp(clean, rainy, rng.spread(len(pairs), least, most)).clamp(0, 1), clean], dim=1)


def simulate(
    sources: Sequence[Source], photos: tuple[str, ...], count: int, size: int, seed: int
) -> tuple[Picture, Picture]:
    """A fixed set of rainy pictures and their targets, each NxHxWx3."""
    pairs = Sampler(ImageCache(holdout=0), photos, size).mix(BatchRng(seed), sources, count, "all")
    rainy, clean = (half.permute(0, 2, 3, 1).contiguous().numpy() for half in pairs.chunk(2, dim=1))
    return rainy, clean
