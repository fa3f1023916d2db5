"""How the video network is tuned: on a site's clips, mixed with replay so that nothing else is lost."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from unrain.hub.learning import replay
from unrain.hub.learning.footage import Footage
from unrain.inference import Model
from unrain.media.video.yuv import YuvFrame
from unrain.streams.options import VideoOptions
from unrain.streams.restorer import VideoRestorer
from unrain.training import checkpoint
from unrain.training.recipe import Recipe, Source

LOOKAHEADS = (0, 0, 0, 0, 0, 0, 0, 2)
"""Cameras have none. A little keeps the model fit for files."""
PROBES, PROBE_FRAMES = 4, 10
"""How much of each site's rain the parent's verdict is tried on."""


def recipe(common: Recipe, folder: Path, sites: Sequence[Footage], parent: Model, *, pooled: bool) -> Recipe:
    """The recipe for the clips that `footage.prepare` has put in `folder`.

    A hub has no dry footage of other places, so a verdict that is trained here soon takes any real video for rain.
    The layers that it depends on are therefore frozen, unless it misses a site's rain.
    """
    rainy, scenes = (str(folder),), tuple(str(folder / name) for name in ("target", "dry") if (folder / name).is_dir())
    keeps_verdict = all(_finds_rain(parent, site) for site in sites)
    sources = (
        Source("clips", 50, rainy, augment=False, camera=0, things=0.35),
        Source("clips", 18, rainy, camera=0.5),
        Source("dry", 3 if keeps_verdict else 20, scenes, augment=False, camera=0.85),
        Source("dry", 10 if keeps_verdict else 25, camera=0.85),
        *(replace(source, share=(5 if pooled else 2.5) * source.share) for source in replay.VIDEO_RAIN),
    )
    if keeps_verdict:
        frozen = checkpoint.load(common.start).net.tuning.verdict
        common = replace(common, stages=tuple(replace(each, freeze=frozen) for each in common.stages), lr=3 * common.lr)
    return replace(
        common,
        sources=sources,
        clips=scenes,
        lookaheads=LOOKAHEADS,
        batch=12,
        crop=96,
        frames=12,
        pool=min(64, common.steps),
        reuse=4,
    )


def _finds_rain(model: Model, site: Footage) -> bool:
    """Whether a camera would judge as rainy most of the site's rainy clips."""
    verdicts = []
    for clip in site.rainy[:: -(-len(site.rainy) // PROBES)]:
        frames = map(YuvFrame.of_rgb, clip.frames[:PROBE_FRAMES])
        *_, last = VideoRestorer(model, VideoOptions(lookahead=0)).run(frames)
        verdicts.append(last.verdict == "rain")
    return fmean(verdicts) > 0.5
