"""Dry things that resemble rain and must survive. Each effect paints one into a batch of scenes."""

import functools
import string

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from unrain.colour import luma
from unrain.weather.filters import axes, blur, clouds, defocus, region, rotated
from unrain.weather.image_bank import ImageBank
from unrain.weather.rng import BatchRng
from unrain.weather.strokes import strokes, widen


def _paint(rng: BatchRng, scenes: Tensor, mask: Tensor) -> Tensor:
    count = len(scenes)
    colour = rng.uniform(count, 0, 1.5).clamp_max(1) + rng.uniform(count, -1, 1, 3) * rng.spread(count, 0.01, 0.3)
    return torch.lerp(scenes, colour.clamp(0, 1), mask.clamp(0, 1) * rng.uniform(count, 0.5, 1.3).clamp_max(1))


def flat(rng: BatchRng, scenes: Tensor) -> Tensor:
    """One colour, or a gentle gradient."""
    count, size = len(scenes), scenes.shape[-1]
    colour = rng.uniform(count, -0.1, 1.1) + rng.uniform(count, -0.5, 0.5, 3) * rng.chance(count, 0.6)
    return (colour + clouds(rng, count, size, 300, 3) * 0.05 * rng.chance(count, 0.5)).clamp(0, 1)


def _across(rng: BatchRng, size: int, angle: Tensor) -> Tensor:
    """Each pixel's distance across a family of lines that converge and sag a little."""
    count = len(angle)
    along, across = rotated(*axes(size, rng.device), angle)
    sag = along.square() * rng.uniform(count, -2e-4, 2e-4)
    return across * (1 + along * rng.uniform(count, -1e-3, 1e-3)) + sag + rng.uniform(count, 0, 120)


def _somewhere(rng: BatchRng, count: int, size: int) -> Tensor:
    """A mask of a part of each picture, or of all of it."""
    return region(rng, count, size).maximum(rng.chance(count, 0.45))


def fence(rng: BatchRng, scenes: Tensor) -> Tensor:
    """Railings, mesh and wires: unbroken lines, evenly spaced."""
    count, size = len(scenes), scenes.shape[-1]
    angle, period = rng.randn(count, 1, 1, 1) * 0.5, rng.spread(count, 5, 120)
    width = rng.spread(count, 0.6, 3).minimum(period / 3)

    def lines(angle: Tensor) -> Tensor:
        return (width / 2 + 0.5 - (_across(rng, size, angle) % period - period / 2).abs()).clamp(0, 1)

    mask = lines(angle).maximum(lines(angle + rng.uniform(count, 0.9, 1.6)) * rng.chance(count, 0.4))
    return _paint(rng, scenes, mask * _somewhere(rng, count, size))


def slats(rng: BatchRng, scenes: Tensor) -> Tensor:
    """Corrugated iron, blinds, curtains and facades: dense stripes of light and shade, evenly spaced or not."""
    count, size = len(scenes), scenes.shape[-1]
    phase = _across(rng, size, rng.randn(count, 1, 1, 1) * 0.35) * rng.spread(count, 0.3, 2)
    folds = sum(torch.sin(phase * rng.spread(count, 0.15, 1.3) + rng.uniform(count, 0, 7)) for _ in range(4))
    wave = phase.sin() + folds * rng.uniform(count, -0.5, 0.8).clamp_min(0) + rng.uniform(count, -0.7, 0.7)
    shade = 1 + torch.tanh(wave * rng.spread(count, 0.5, 2.5)) * rng.uniform(count, 0.1, 0.9)
    surface = blur(scenes, rng.spread(count, 0.5, 20)) + rng.uniform(count, 0, 0.25)
    return torch.lerp(scenes, (surface * shade).clamp(0, 1), _somewhere(rng, count, size))


def fibres(rng: BatchRng, scenes: Tensor) -> Tensor:
    """Hair, fur and grass: curved strokes, light over dark, in the colour of what they grow on."""
    count, size = len(scenes), scenes.shape[-1]
    angle, where = rng.randn(count, 1, 1, 1) * 0.7, region(rng, count, size)
    length, scatter = rng.size(12, 90), rng.uniform(count, 0.2, 0.9)
    base = blur(scenes, rng.spread(count, 5, 20)) * rng.uniform(count, 0.6, 1.2, 3) + 0.05
    for gain in (rng.uniform(count, 0.1, 0.6), rng.uniform(count, 1.2, 2.2)):
        lines = strokes(rng, size, length, rng.uniform(count, 0.08, 0.25), angle, scatter, bend=1.6)
        lines = widen(rng, lines, rng.spread(count, 0.7, 2.5)) * 2.5
        scenes = torch.lerp(scenes, (base * gain).clamp(0, 1), lines.clamp(0, 1) * where)
    return scenes


def text(rng: BatchRng, scenes: Tensor) -> Tensor:
    """Captions, signs and time stamps."""
    count, size = len(scenes), scenes.shape[-1]
    return _paint(rng, scenes, _pages(rng.device).crops(rng, count, size, rng.size(0.6, 1.5)))


def page(rng: BatchRng, scenes: Tensor) -> Tensor:
    """A document or a screen: lines of print on a plain ground, upright or on its side."""
    count, size = len(scenes), scenes.shape[-1]
    ink = _pages(rng.device, full=True).crops(rng, count, size, rng.size(0.6, 2))
    ink = rng.sometimes(0.3, lambda _, some: some.mT, ink * rng.uniform(count, 0.8, 2)).clamp_max(1)
    paper = torch.lerp(blur(scenes, rng.spread(count, 20, 60)), torch.ones_like(scenes), rng.uniform(count, 0.5, 1.4))
    printed = paper.clamp_max(1) * (1 - ink * rng.uniform(count, 0.5, 1.3).clamp_max(1))
    return torch.where(rng.chance(count, 0.3), 1 - printed, printed)


@functools.cache
def _pages(device: torch.device, full: bool = False) -> ImageBank:
    random = np.random.default_rng(0)
    letters = list(string.ascii_letters + string.digits + "Il1/|!:.,-" * 2 + " " * 14)
    pages = []
    for height in (10, 13, 17, 24, 36):
        page, font = Image.new("L", (512, 512)), ImageFont.load_default(height)
        for top in range(0, 512, height * 3 // 2):
            if random.random() < 0.5 or full:
                line = "".join(random.choice(letters, (2000 if full else 600) // height))
                ImageDraw.Draw(page).text(
                    (int(random.integers(-100, 0 if full else 300)), top), line, fill=255, font=font
                )
        pages.append(np.asarray(page)[..., None])
    return ImageBank(pages, device)


def stars(rng: BatchRng, scenes: Tensor) -> Tensor:
    """Points of light, most of them faint, in a dark sky above a dark scene."""
    count, size = len(scenes), scenes.shape[-1]
    points = (rng.rand(count, 1, size, size) < rng.spread(count, 5e-4, 0.03)) * rng.rand(count, 1, size, size) ** 5
    sigma = rng.uniform(count, 0.4, 1.1)
    points = blur(points * (0.7 + 0.3 * rng.rand(count, 3, size, size)), sigma) * 8 * sigma.square()
    glare = rng.spread(count, 1.2, 3.5)
    points += blur((points - 0.4).clamp_min(0), glare) * glare.square() * rng.uniform(count, -4, 8).clamp_min(0)
    sky = blur(scenes, rng.spread(count, 8, 40)) * rng.uniform(count, 0, 0.3) + points
    return torch.lerp(scenes * 0.25, sky, _somewhere(rng, count, size)).clamp(0, 1)


def night(rng: BatchRng, scenes: Tensor) -> Tensor:
    """A dark scene in pools of coloured light, with lamps in or out of focus."""
    count, size = len(scenes), scenes.shape[-1]
    pools = torch.sigmoid(2 * clouds(rng, count, size, 120) - 1) * rng.uniform(count, 0.5, 1.2, 3)
    radius = rng.spread(count, 1.5, 12)
    lamps = (rng.rand(count, 1, size, size) < 3e-4 * luma(scenes)) * rng.rand(count, 3, size, size).add(0.3)
    lamps = defocus(lamps, radius) * radius.square() * rng.uniform(count, 1.5, 4)
    return (scenes**1.5 * (0.1 + pools) + lamps + blur(lamps, radius * 3)).clamp(0, 1)
