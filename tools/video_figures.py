"""Measure the figures in docs/video.md, and write them there.

PYTHONPATH=tests python tools/video_figures.py [pairs] [things] [speed]
"""

import dataclasses
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
from servers import wait_for
from video import footage
from video.support import mediamtx, psnr, publishing

from unrain.bench import video as bench
from unrain.bench.video_clips import mirrored, panned, write_clip
from unrain.cli.process import tune
from unrain.inference import open_model
from unrain.media.video import Encoding
from unrain.streams import Live, VideoOptions, derain_file

PAGE = Path(__file__).parents[1] / "docs/video.md"
BITS = 9  # Of a frame's number, drawn as squares along its top.
WAYS = {
    "Default": ("fast", VideoOptions()),
    "`--lookahead 0`": ("fast", VideoOptions(lookahead=0)),
    "`--model quality`": ("quality", VideoOptions()),
    "`--no-temporal`": ("fast", VideoOptions(temporal=False)),
}


def table(*rows):
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def pairs(data, scratch):
    """Each way's gains on the written files, and how near the dry targets stay to themselves."""

    def scores(source, target, name, options):
        lossless = dataclasses.replace(options, encoding=Encoding(codec="ffv1"))
        derain_file(source, scratch / "out.mkv", open_model(name), lossless)
        return against(scratch / "out.mkv", target)

    def against(video, target):
        return np.array(list(map(psnr, *(map(footage.luma, footage.pictures(each)) for each in (video, target)))))

    inputs = sorted((data / "bench/video_pairs/input").iterdir())
    targets = [data / "bench/video_pairs/target" / each.name for each in inputs]
    rows = [["Gain in dB", "Mean", "NTURain", "Worst clip", "Yard", "Dry: mean, worst frame"]]
    for label, (name, options) in WAYS.items():
        gains = {
            source.stem: scores(source, target, name, options).mean() - against(source, target).mean()
            for source, target in zip(inputs, targets, strict=True)
        }
        dry = [scores(each, each, name, options) for each in (*targets, data / "video/dry_cars.mp4")]
        derain_file(data / "video/yard.mp4", scratch / "yard.mkv", open_model(name), options)
        yard = footage.gain(footage.rgb(data / "video/yard.mp4"), footage.rgb(scratch / "yard.mkv"))
        figures = np.mean(list(gains.values())), gains["nturain"], min(gains.values()), yard
        kept = f"{np.mean([each.mean() for each in dry]):.1f}, {min(each.min() for each in dry):.1f}"
        rows.append([label, *(f"{figure:+.1f}" for figure in figures), kept])
    return table(*rows)


def things(data, scratch):
    """What survives, by default and with no look-ahead."""
    model, columns = open_model("fast"), []
    yard, tennis = (footage.pictures(data / f"video/{name}.mp4") for name in ("yard", "tennis"))
    scenes = [footage.filmed(photo, 16, size=(480, 288)) for photo in footage.photos(data, 8)]
    for ahead in (2, 0):
        kept = footage.things_kept(yard[:360], model, lookahead=ahead)
        print({name: round(float(share), 2) for name, share in kept.items()}, file=sys.stderr)
        stick, fountain = (
            np.mean([footage.contrast_kept(scene, thing, model, lookahead=ahead) for scene in scenes])
            for thing in (footage.stick, footage.fountain)
        )
        ball, _ = footage.tennis_ball_kept(tennis, footage.cleaned(tennis, model, lookahead=ahead))
        columns.append([f"{share:.0%}" for share in (stick, fountain, min(kept.values()), ball)])
    names = (
        "A dry stick, 2 pixels wide, moving 25 a frame: contrast",
        "A dry fountain: contrast",
        "The worst of nine balls, birds and walkers drawn on the yard: frames",
        "A real tennis ball: frames",
    )
    return table(["Kept", "Default", "`--lookahead 0`"], *zip(names, *columns, strict=True))


def speed(data, scratch):
    yard, model = data / "video/yard.mp4", open_model("fast")
    rates = [["Size", "Frames/s", "With `--lookahead 0`", "Against ffmpeg", "Live delay", "Dropped", "Cameras a core"]]
    for run in bench.measure(model, clip=yard, frames=90)["runs"]:
        print(run, file=sys.stderr)
        if run["camera"] == "panning":
            ratio = against_ffmpeg(yard, run["width"], run["height"], scratch)
            file = [f"{run['fps']:.0f}", f"{run['fps_no_lookahead']:.0f}", f"{ratio:.1f}x"]
            live = [f"{run['delay_ms']:.0f} ms", f"{run['dropped']:.0%}", f"{run['cameras_a_core']:.1f}"]
            rates.append([f"{run['height']}p", *file, *live])
    median = np.median(added_delays(yard, model, scratch)) * 1000
    return f"{table(*rates)}\n\nRTSP to RTSP at 720p, a viewer gets a frame {median:.0f} ms later than from the camera."


def against_ffmpeg(yard, width, height, scratch):
    """How many times as long the whole command takes as decoding and encoding alone, at the best of two."""

    def seconds(*command):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start

    clip = write_clip(scratch / "pan.mp4", panned(itertools.islice(mirrored(yard, width, height), 300)))
    copy = ("ffmpeg", "-y", "-i", clip, "-c:v", "libx264", "-preset", "superfast", "-crf", "16", scratch / "copy.mp4")
    outputs = (scratch / f"{height}-{turn}.mp4" for turn in range(2))
    derain = (sys.executable, "-m", "unrain", "run", clip, "--lookahead", "0", "-o")
    ours, theirs = np.min([(seconds(*derain, output), seconds(*copy)) for output in outputs], axis=0)
    return ours / theirs


def added_delays(yard, model, scratch):
    """Seconds between each frame's arrival at a viewer of the camera, and at a viewer of the derained stream."""

    def numbered():
        for number, frame in enumerate(itertools.islice(mirrored(yard, 1280, 720), 360)):
            frame[:48, : 48 * BITS] = np.repeat([255 * (number >> bit & 1) for bit in range(BITS)], 48)[:, None]
            yield frame

    def arrivals(url):
        found, end = {}, time.monotonic() + 11  # Less than the clip, so that no number comes twice.
        with av.open(url, container_options={"rtsp_transport": "tcp", "analyzeduration": "1"}, timeout=30) as stream:
            for frame in itertools.takewhile(lambda _: time.monotonic() < end, stream.decode(video=0)):
                row = np.frombuffer(frame.planes[0], np.uint8).reshape(720, -1)[24, 24 : 48 * BITS : 48]
                found[sum(1 << bit for bit in range(BITS) if row[bit] > 128)] = time.monotonic()
        return dict(list(found.items())[60:])

    clip = write_clip(scratch / "numbered.mp4", numbered())
    with (
        mediamtx(shutil.which, scratch) as (url, _),
        publishing(clip, f"{url}/cam"),
        Live(f"{url}/cam", model, output=f"{url}/clean") as live,
        ThreadPoolExecutor() as pool,
    ):
        wait_for(lambda: live.status().frames > 30)
        before, after = pool.map(arrivals, (f"{url}/cam", f"{url}/clean"))
    return [after[number] - before[number] for number in before.keys() & after.keys()]


if __name__ == "__main__":
    tune()
    for part in sys.argv[1:] or ("pairs", "things", "speed"):
        with tempfile.TemporaryDirectory() as folder:
            measure = {"pairs": pairs, "things": things, "speed": speed}[part]
            text = measure(Path(os.environ["UNRAIN_DATA"]), Path(folder))
        print(text)
        marked = re.compile(f"(<!-- {part} -->\n).*?(<!-- /{part} -->)", re.DOTALL)
        PAGE.write_text(marked.sub(rf"\g<1>{text}\n\g<2>", PAGE.read_text()))
