"""Telling that a file was cut short. Demuxers take the cut for the end, but containers state their own length."""

from pathlib import Path
from typing import BinaryIO

_EBML = b"\x1a\x45\xdf\xa3"
_SEGMENT = b"\x18\x53\x80\x67"


def is_cut(path: Path) -> bool:
    """Whether an MP4, Matroska or AVI file ends before its outermost parts say that it does."""
    size = path.stat().st_size
    with path.open("rb") as file:
        while file.tell() < size:
            start = file.tell()
            length = _length_of_part(file)
            if length is None:
                return False
            file.seek(min(start + length, size + 1))
        return file.tell() > size


def _length_of_part(file: BinaryIO) -> int | None:
    """The length of the part that starts here, header included. None if that is not stated, as in a live recording."""
    head = file.read(16).ljust(16, b"\0")
    if head[:4] == b"RIFF":
        length = int.from_bytes(head[4:8], "little")
        return 8 + length if 0 < length < 0xFFFFFFFF else None
    if head[:4] in (_EBML, _SEGMENT):
        width = 9 - head[4].bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(head[4 : 4 + width]) & unknown
        return 4 + width + length if length != unknown else None
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"skip", b"wide", b"uuid", b"meta", b"sidx"):
        length = int.from_bytes(head[:4])
        length = int.from_bytes(head[8:]) if length == 1 else length
        return length if length >= 8 else None
    return None
