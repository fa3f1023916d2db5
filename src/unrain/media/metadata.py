"""A picture's metadata, kept as the bytes that it came in, less the parts that would now be stale."""

import re
import struct
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from PIL import ExifTags, Image

EXIF_PREFIX = b"Exif\0\0"
PHOTOSHOP_IPTC = 0x0404
_PHOTOSHOP_THUMBNAILS = (0x0409, 0x040C)
_SHOWN_AS_SRGB = {bytes((primaries, curve)) for primaries in (1, 2) for curve in (1, 2, 6, 13)}

# Previews, and pointers to the gain map or clip that followed a phone's JPEG.
_STALE_XMP = re.compile(
    rb"<((?:xmp|xap):Thumbnails|G?Container:Directory)\b(?:[^>]*/>|.*?(?:</\1>|\Z))"
    rb"|\s(?:hdrgm:Version|G?Camera:(?:MotionPhoto|MicroVideo)\w*)=(?:\"[^\"]*\"|'[^']*')",
    re.DOTALL,
)
_XMP_ORIENTATION = re.compile(rb"tiff:Orientation(?:=[\"']|>)([1-8])")

# Pillow warns about each odd tag, but such tags are passed on untouched.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")


@dataclass
class Metadata:
    """What is written back with the pixels, as far as the format can hold it."""

    exif: bytes = b""
    """A TIFF structure, with no prefix."""
    xmp: bytes = b""
    icc: bytes = b""
    photoshop: dict[int, bytes] = field(default_factory=dict)
    """Photoshop's resources by number. IPTC is one of them."""
    cicp: bytes = b""
    """The code points of the primaries and the transfer curve, where they are not sRGB's."""
    orientation: int = field(init=False)

    def __post_init__(self) -> None:
        self.exif = _without_thumbnail(self.exif.removeprefix(EXIF_PREFIX))
        self.xmp = _STALE_XMP.sub(b"", self.xmp)
        self.photoshop = {key: data for key, data in self.photoshop.items() if key not in _PHOTOSHOP_THUMBNAILS}
        self.cicp = b"" if self.cicp in _SHOWN_AS_SRGB else self.cicp
        in_xmp = _XMP_ORIENTATION.search(self.xmp)
        stated = self.tags().get(ExifTags.Base.Orientation, int(in_xmp[1]) if in_xmp else 1)
        self.orientation = stated if stated in range(1, 9) else 1

    @classmethod
    def of(cls, info: dict[Any, Any], **more: Any) -> Self:
        """From a dictionary in the form of Pillow's `info`."""
        blocks = (info.get(key) or b"" for key in ("exif", "xmp", "icc_profile"))
        exif, xmp, icc = (block.encode() if isinstance(block, str) else block for block in blocks)
        return cls(exif, xmp, icc, **more)

    def info(self) -> dict[str, Any]:
        """In the form of Pillow's `info`, and of the options of its `save`."""
        blocks = {"exif": self.exif and EXIF_PREFIX + self.exif, "xmp": self.xmp, "icc_profile": self.icc}
        return {key: block for key, block in blocks.items() if block}

    def tags(self) -> Image.Exif:
        """The EXIF tags that can be read. Broken EXIF does not make a picture unusable."""
        tags = Image.Exif()
        with suppress(SyntaxError, ValueError, struct.error):
            tags.load(self.exif)
        return tags


def _without_thumbnail(exif: bytes) -> bytes:
    """Unlink and blank the second directory's picture. Nothing moves, as maker notes hold absolute offsets."""
    order = "<" if exif.startswith(b"II") else ">"
    edited = bytearray(exif)
    with suppress(struct.error):
        (first,) = struct.unpack_from(f"{order}I", exif, 4)
        link = first + 2 + 12 * struct.unpack_from(f"{order}H", exif, first)[0]
        (second,) = struct.unpack_from(f"{order}I", exif, link)
        if second:
            edited[link : link + 4] = bytes(4)
            (count,) = struct.unpack_from(f"{order}H", exif, second)
            values = dict(struct.unpack_from(f"{order}H6xI", exif, second + 2 + 12 * n) for n in range(count))
            if start := values.get(ExifTags.Base.JpegIFOffset):
                span = slice(start, start + values.get(ExifTags.Base.JpegIFByteCount, 0))
                edited[span] = b"" if span.stop >= len(exif) else bytes(len(exif[span]))
    return bytes(edited)


def parse_photoshop(block: bytes) -> dict[int, bytes]:
    """Split a block of Photoshop's resources."""
    resources, at = {}, 0
    with suppress(struct.error):
        while block.startswith(b"8BIM", at):
            key, name_length = struct.unpack_from(">HB", block, at + 4)
            at += 6 + (name_length + 2 & ~1)
            (size,) = struct.unpack_from(">I", block, at)
            resources[key] = block[at + 4 : at + 4 + size]
            at += 4 + size + size % 2
    return resources


def join_photoshop(resources: dict[int, bytes]) -> bytes:
    """The reverse of `parse_photoshop`."""
    return b"".join(
        struct.pack(">4sH2xI", b"8BIM", key, len(data)) + data + bytes(len(data) % 2) for key, data in resources.items()
    )
