"""Dry things that resemble rain and must survive. Each effect paints one into a batch of scenes."""

import functools
import string

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from unrain.colour import luma
from unrain.weather.atlas import Atlas
from unrain.weather.dice import Dice
from unrain.weather.filters import axes, blur, clouds, defocus, region, rotated
from unrain.weather.strokes import strokes, widen


def _paint(dice: Dice, scenes: Tensor, mask: Tensor) -> Tensor:
    count = len(scenes)
    colour = dice.uniform(count, 0, 1.5).clamp_max(1) + dice.uniform(count, -1, 1, 3) * dice.spread(count, 0.01, 0.3)
    return torch.lerp(scenes, colour.clamp(0, 1), mask.clamp(0, 1) * dice.uniform(count, 0.5, 1.3).clamp_max(1))


def flat(dice: Dice, scenes: Tensor) -> Tensor:
    """One colour, or a gentle gradient."""
    count, size = len(scenes), scenes.shape[-1]
    colour = dice.uniform(count, -0.1, 1.1) + dice.uniform(count, -0.5, 0.5, 3) * dice.chance(count, 0.6)
    return (colour + clouds(dice, count, size, 300, 3) * 0.05 * dice.chance(count, 0.5)).clamp(0, 1)


def _across(dice: Dice, size: int, angle: Tensor) -> Tensor:
    """Each pixel's distance across a family of lines that converge and sag a little."""
    count = len(angle)
    along, across = rotated(*axes(size, dice.device), angle)
    sag = along.square() * dice.uniform(count, -2e-4, 2e-4)
    return across * (1 + along * dice.uniform(count, -1e-3, 1e-3)) + sag + dice.uniform(count, 0, 120)


def _somewhere(dice: Dice, count: int, size: int) -> Tensor:
    """A mask of a part of each picture, or of all of it."""
    return region(dice, count, size).maximum(dice.chance(count, 0.45))


def fence(dice: Dice, scenes: Tensor) -> Tensor:
    """Railings, mesh and wires: unbroken lines, evenly spaced."""
    count, size = len(scenes), scenes.shape[-1]
    angle, period = dice.randn(count, 1, 1, 1) * 0.5, dice.spread(count, 5, 120)
    width = dice.spread(count, 0.6, 3).minimum(period / 3)

    def lines(angle: Tensor) -> Tensor:
        return (width / 2 + 0.5 - (_across(dice, size, angle) % period - period / 2).abs()).clamp(0, 1)

    mask = lines(angle).maximum(lines(angle + dice.uniform(count, 0.9, 1.6)) * dice.chance(count, 0.4))
    return _paint(dice, scenes, mask * _somewhere(dice, count, size))


def slats(dice: Dice, scenes: Tensor) -> Tensor:
    """Corrugated iron, blinds, curtains and facades: dense stripes of light and shade, evenly spaced or not."""
    count, size = len(scenes), scenes.shape[-1]
    phase = _across(dice, size, dice.randn(count, 1, 1, 1) * 0.35) * dice.spread(count, 0.3, 2)
    folds = sum(torch.sin(phase * dice.spread(count, 0.15, 1.3) + dice.uniform(count, 0, 7)) for _ in range(4))
    wave = phase.sin() + folds * dice.uniform(count, -0.5, 0.8).clamp_min(0) + dice.uniform(count, -0.7, 0.7)
    shade = 1 + torch.tanh(wave * dice.spread(count, 0.5, 2.5)) * dice.uniform(count, 0.1, 0.9)
    surface = blur(scenes, dice.spread(count, 0.5, 20)) + dice.uniform(count, 0, 0.25)
    return torch.lerp(scenes, (surface * shade).clamp(0, 1), _somewhere(dice, count, size))


def fibres(dice: Dice, scenes: Tensor) -> Tensor:
    """Hair, fur and grass: curved strokes, light over dark, in the colour of what they grow on."""
    count, size = len(scenes), scenes.shape[-1]
    angle, where = dice.randn(count, 1, 1, 1) * 0.7, region(dice, count, size)
    length, scatter = dice.size(12, 90), dice.uniform(count, 0.2, 0.9)
    base = blur(scenes, dice.spread(count, 5, 20)) * dice.uniform(count, 0.6, 1.2, 3) + 0.05
    for gain in (dice.uniform(count, 0.1, 0.6), dice.uniform(count, 1.2, 2.2)):
        lines = strokes(dice, size, length, dice.uniform(count, 0.08, 0.25), angle, scatter, bend=1.6)
        lines = widen(dice, lines, dice.spread(count, 0.7, 2.5)) * 2.5
        scenes = torch.lerp(scenes, (base * gain).clamp(0, 1), lines.clamp(0, 1) * where)
    return scenes


def text(dice: Dice, scenes: Tensor) -> Tensor:
    """Captions, signs and time stamps."""
    count, size = len(scenes), scenes.shape[-1]
    return _paint(dice, scenes, _pages(dice.device).crops(dice, count, size, dice.size(0.6, 1.5)))


def page(dice: Dice, scenes: Tensor) -> Tensor:
    """A document or a screen: lines of print on a plain ground, upright or on its side."""
    count, size = len(scenes), scenes.shape[-1]
    ink = _pages(dice.device, full=True).crops(dice, count, size, dice.size(0.6, 2))
    ink = dice.sometimes(0.3, lambda _, some: some.mT, ink * dice.uniform(count, 0.8, 2)).clamp_max(1)
    paper = torch.lerp(blur(scenes, dice.spread(count, 20, 60)), torch.ones_like(scenes), dice.uniform(count, 0.5, 1.4))
    printed = paper.clamp_max(1) * (1 - ink * dice.uniform(count, 0.5, 1.3).clamp_max(1))
    return torch.where(dice.chance(count, 0.3), 1 - printed, printed)


@functools.cache
def _pages(device: torch.device, full: bool = False) -> Atlas:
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
    return Atlas(pages, device)


def stars(dice: Dice, scenes: Tensor) -> Tensor:
    """Points of light, most of them faint, in a dark sky above a dark scene."""
    count, size = len(scenes), scenes.shape[-1]
    points = (dice.rand(count, 1, size, size) < dice.spread(count, 5e-4, 0.03)) * dice.rand(count, 1, size, size) ** 5
    sigma = dice.uniform(count, 0.4, 1.1)
    points = blur(points * (0.7 + 0.3 * dice.rand(count, 3, size, size)), sigma) * 8 * sigma.square()
    glare = dice.spread(count, 1.2, 3.5)
    points += blur((points - 0.4).clamp_min(0), glare) * glare.square() * dice.uniform(count, -4, 8).clamp_min(0)
    sky = blur(scenes, dice.spread(count, 8, 40)) * dice.uniform(count, 0, 0.3) + points
    return torch.lerp(scenes * 0.25, sky, _somewhere(dice, count, size)).clamp(0, 1)


def night(dice: Dice, scenes: Tensor) -> Tensor:
    """A dark scene in pools of coloured light, with lamps in or out of focus."""
    count, size = len(scenes), scenes.shape[-1]
    pools = torch.sigmoid(2 * clouds(dice, count, size, 120) - 1) * dice.uniform(count, 0.5, 1.2, 3)
    radius = dice.spread(count, 1.5, 12)
    lamps = (dice.rand(count, 1, size, size) < 3e-4 * luma(scenes)) * dice.rand(count, 3, size, size).add(0.3)
    lamps = defocus(lamps, radius) * radius.square() * dice.uniform(count, 1.5, 4)
    return (scenes**1.5 * (0.1 + pools) + lamps + blur(lamps, radius * 3)).clamp(0, 1)
