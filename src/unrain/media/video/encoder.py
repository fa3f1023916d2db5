"""Encoding pictures into a container's video stream, in their own size, depth and colour space."""

import os
from fractions import Fraction
from typing import Any

import av
from av.codec.context import Flags
from av.container import OutputContainer
from av.video.reformatter import ColorRange

from unrain.errors import InputError
from unrain.media.video import sidedata
from unrain.media.video.encoding import CODECS, PRESETS, Container, Encoding
from unrain.media.video.yuv import COLOUR_TAGS, YuvFrame, pixel_format

LIVE_CRF = 20

_UNSPECIFIED = 2  # FFmpeg's number for a colour tag that is not set.
_NOT_IN_MOV = (b"\1", b"\2")  # Projections: a cube map, and a tile of a sphere.
_PRORES_PROFILES = {"yuv422p10le": "HQ", "yuv444p10le": "4444"}
# These describe each frame's own pixels, and no encoder here takes them.
_DYNAMIC_HDR = {"DOVI_RPU_BUFFER": "Dolby Vision", "DYNAMIC_HDR_PLUS": "HDR10+", "DYNAMIC_HDR_VIVID": "HDR Vivid"}

os.environ.setdefault("SVT_LOG", "0")


class Encoder:
    """The video stream of `output`, set up from the first picture, and from the stream that it is `like` if given.

    Pictures are scaled to `size`, a width and height as stored, or else to the first one's. `notes` says what was lost.
    No frame refers to a later one in the stream, so the stream can be cut anywhere and go on with a new encoder.
    """

    def __init__(
        self,
        output: OutputContainer,
        container: Container,
        first: YuvFrame,
        encoding: Encoding,
        rate: Fraction,
        *,
        aspect: Fraction | None = None,
        size: tuple[int, int] | None = None,
        like: av.VideoStream | None = None,
        live: bool = False,
    ) -> None:
        self.notes: list[str] = []
        self._container = container
        self._turns = not container.is_mp4 and (first.turn.transposes or first.turn.flip is not None)
        transposes = self._turns and first.turn.transposes
        width, height = (size or (first.frame.width, first.frame.height))[:: -1 if transposes else 1]
        name, form = _choose(encoding.choices(container), first, bool(width % 2 or height % 2), live)
        hdr = sidedata.Hdr.of(first.frame)
        encoder = "prores_ks" if name == "prores" and width % 2 else CODECS[name].encoder  # Slower, but takes any size.
        self.stream: av.VideoStream = output.add_stream(encoder, rate.limit_denominator(1001))  # type: ignore[assignment]
        if like:
            self._describe(like, first.frame, hdr, name)
        self.stream.time_base = first.frame.time_base
        context = self.stream.codec_context
        context.options = dict(_options(name, encoding, live, hdr))
        context.width, context.height, context.pix_fmt = width, height, form
        context.time_base, context.framerate = first.frame.time_base or 1 / rate, rate.limit_denominator(1001)
        context.max_b_frames = 0
        context.gop_size = 1 if CODECS[name].crf is None else max(round(rate * (2 if live else 8)), 1)
        context.thread_type = "SLICE" if live else "AUTO"
        for tag in COLOUR_TAGS:
            setattr(context, tag, getattr(first.frame, tag))
        if name == "prores":
            context.profile = _PRORES_PROFILES[form]
        if first.frame.color_range == ColorRange.JPEG and (
            name == "prores" or (name, container.muxer) == ("raw", "nut")
        ):
            context.color_range = ColorRange.MPEG  # These have no flag for full range.
        self._narrows = context.color_range != first.frame.color_range
        if aspect:
            context.sample_aspect_ratio = 1 / aspect if transposes else aspect
        if container.is_mp4:
            self.stream.set_display_matrix(first.turn.matrix)
            if name == "hevc":
                context.codec_tag = "hvc1"  # Apple's players take no other.
        self._keep_fields(first.frame, name)
        if (depth := av.VideoFormat(form).components[0].bits) < first.depth:
            self.notes.append(f"{first.depth} bits became {depth}, the most that {name} can hold here")
        try:
            context.open()
        except av.FFmpegError as error:
            raise InputError(f"{name} cannot encode {width}x{height} {form} video") from error

    def encode(self, picture: YuvFrame) -> list["av.Packet[Any]"]:
        """Encode a picture, and return the packets that are ready."""
        turned = picture.turn.transposes or picture.turn.flip is not None
        frame = picture.upright_frame() if turned and not self._container.is_mp4 else picture.stored_frame()
        context = self.stream.codec_context
        if resizes := (frame.width, frame.height) != (context.width, context.height):
            note = f"the picture changes size, so all of it was scaled to {context.width}x{context.height}"
            self.notes += [note] * (note not in self.notes)
        if resizes or self._narrows:
            levels = {"src_color_range": frame.color_range, "dst_color_range": context.color_range}
            frame = frame.reformat(context.width, context.height, context.pix_fmt, interpolation="LANCZOS", **levels)
        return self.stream.encode(frame)

    def flush(self) -> list["av.Packet[Any]"]:
        """The packets that were still to come."""
        return self.stream.encode(None)

    def _describe(self, like: av.VideoStream, first: av.VideoFrame, hdr: sidedata.Hdr, codec: str) -> None:
        """Pass on what `like` says about its picture."""
        container = self._container
        levels = {"mastering_display_metadata": hdr.mastering, "content_light_level": hdr.light}
        in_frames = {kind for kind, value in levels.items() if value}
        found = in_frames | sidedata.KINDS.keys() & like.codec_context.coded_side_data.keys()
        kept = in_frames.copy() if hdr.parameters(codec) else set()
        if found and (container.is_mp4 or container.is_matroska):
            wanted = found - ({"frame_cropping"} if self._turns else set())
            wanted -= {"ambient_viewing_environment"} if container.is_matroska else set()
            if container.muxer == "mov" and like.codec_context.coded_side_data.get("spherical", b"")[:1] in _NOT_IN_MOV:
                wanted -= {"spherical"}
            kept |= sidedata.hand_over(like, hdr, wanted, self.stream, CODECS[codec].fourcc)
        lost = [sidedata.KINDS[kind][0] for kind in sorted(found - kept)]
        lost += [name for kind, name in _DYNAMIC_HDR.items() if first.side_data.get(kind) is not None]
        if first.side_data.get("A53_CC") is not None and codec not in ("h264", "hevc"):
            lost.append("closed captions")
        if any(part.is_alpha for part in getattr(like.codec_context.format, "components", ())):
            lost.append("transparency")
        if codec == "raw" and not container.is_matroska and {first.colorspace, first.color_trc} != {_UNSPECIFIED}:
            lost.append("the tags that name the colour space")
        if lost:
            self.notes.append(f"{codec} in {container.muxer} could not keep {', '.join(lost)}")

    def _keep_fields(self, first: av.VideoFrame, codec: str) -> None:
        context, container = self.stream.codec_context, self._container
        order = sidedata.field_order(first)
        if order == sidedata.PROGRESSIVE:
            return
        if not self._turns:
            context.field_order = order
            if (codec == "h264" and not context.height % 4) or codec in ("prores", "ffv1"):
                context.flags |= Flags.interlaced_dct
                return
            if container.is_matroska or container.muxer in ("mov", "yuv4mpegpipe"):
                return
        field = "top" if order == sidedata.TOP_FIRST else "bottom"
        self.notes.append(f"{codec} in {container.muxer} could not mark the video as interlaced, {field} field first")


def _choose(names: tuple[str, ...], picture: YuvFrame, odd: bool, live: bool) -> tuple[str, str]:
    """The codec and the pixel format that keep most of the picture."""
    if names[0] == "raw":
        return "raw", pixel_format(picture.sampling if picture.sampling != "440" else "444", picture.depth)
    # Few players take H.264 of more than 8 bits, but only H.264 is coded in fields.
    if picture.depth > 8 and "hevc" in names and not picture.frame.interlaced_frame:
        names = ("hevc", *names)
    samplings = ("420", "422", "444") if live or picture.sampling == "420" else (picture.sampling, "444", "420")
    for depth in sorted((8, 10, 12, 16), key=lambda bits: (bits < picture.depth, abs(bits - picture.depth))):
        for name in names:
            known = {form.name for form in av.Codec(CODECS[name].encoder, "w").video_formats or ()}
            # H.264 and HEVC have odd sizes only with whole chroma.
            for sampling in ("444",) if odd and name in ("h264", "hevc") else samplings:
                if pixel_format(sampling, depth) in known:
                    return name, pixel_format(sampling, depth)
    raise InputError(f"{names[0]} cannot encode {picture.frame.format.name} video")


def _options(name: str, encoding: Encoding, live: bool, hdr: sidedata.Hdr) -> dict[str, str]:
    codec = CODECS[name]
    options = dict(codec.options)
    if codec.crf is not None:
        speed = PRESETS.index(encoding.preset or codec.preset)
        options[codec.speed_option] = str(codec.speeds[speed])
        options["crf"] = str(encoding.crf if encoding.crf is not None else LIVE_CRF if live else codec.crf)
        if name == "vp9" and speed < PRESETS.index("medium"):
            options["deadline"] = "realtime"
    if live and name in ("h264", "hevc"):
        options["tune"] = "zerolatency"
    elif name == "h264" and options["preset"] == "superfast":
        # With the look-ahead of `veryfast`, files are as good and nearly as small as its, in two thirds of the time.
        options["x264-params"] += ":mbtree=1:rc-lookahead=10"
    for parameter in hdr.parameters(name):
        options["x264-params" if name == "h264" else "x265-params"] += f":{parameter}"
    return options
