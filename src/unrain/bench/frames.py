"""Pictures full of fine rain to time models on, drawn with numpy and Pillow alone."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

PIXELS_A_STREAK = 500


def rainy_pair(width: int, height: int, seed: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """A scene with rain all over it, and the same scene dry."""
    random = np.random.default_rng(seed)
    scene = _scene(width, height, random)
    rainy = Image.composite(Image.new("RGB", scene.size, "white"), scene, _streaks(width, height, random))
    return np.array(rainy), np.array(scene)


def write_photos(folder: Path, width: int, height: int, count: int) -> None:
    """Fill a new folder with rainy JPEG files, no two alike."""
    folder.mkdir()
    for seed in range(count):
        Image.fromarray(rainy_pair(width, height, seed)[0]).save(folder / f"{seed:04}.jpg", quality=92)


def _scene(width: int, height: int, random: np.random.Generator) -> Image.Image:
    """Overlapping shapes of every size with a little grain, which have about a photo's edges and file size."""
    scene = Image.new("RGB", (width, height), (90, 100, 110))
    draw = ImageDraw.Draw(scene)
    count = width * height // 1500 + 8
    radii = np.sort(np.minimum(8 * (1 + random.pareto(1.5, count)), 300))[::-1]
    colours = random.integers(35, 150, (count, 1)) + random.integers(-20, 20, (count, 3))
    for (x, y), radius, colour in zip(random.random((count, 2)) * (width, height), radii, colours, strict=True):
        draw.ellipse((x - radius, y - radius * 0.7, x + radius, y + radius * 0.7), tuple(colour.tolist()))
    grain = random.integers(0, 5, (height, width, 1), np.uint8)
    return Image.fromarray(np.asarray(scene.filter(ImageFilter.BoxBlur(0.5))) + grain)


def _streaks(width: int, height: int, random: np.random.Generator) -> Image.Image:
    """The rain's opacity, drawn at twice the size so that its lines are smooth."""
    layer = Image.new("L", (2 * width, 2 * height))
    draw = ImageDraw.Draw(layer)
    count = width * height // PIXELS_A_STREAK + 1
    starts = random.random((count, 2)) * (2 * width, 2 * height + 60) - (0, 60)
    angles = random.uniform(-0.3, 0.3) + random.normal(0, 0.03, count)
    ends = starts + random.uniform(25, 80, (count, 1)) * np.stack([np.sin(angles), np.cos(angles)], axis=1)
    for line, opacity in zip(np.hstack([starts, ends]).tolist(), random.integers(40, 150, count).tolist(), strict=True):
        draw.line(line, opacity, width=2)
    return layer.filter(ImageFilter.BoxBlur(0.7)).reduce(2)
