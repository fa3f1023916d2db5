"""HEIC, which is only read: its encoders are under the GPL. It comes back as JPEG, or as PNG if JPEG cannot hold it."""

from typing import BinaryIO

import numpy as np
import pi_heif

from unrain.media.metadata import Metadata
from unrain.media.raster import Format, Header, Picture


def probe(file: BinaryIO) -> Header:
    """The upright size, and the number of pictures, not counting previews, depth or gain maps."""
    heif, kind, _ = _open(file)
    return Header(kind, heif.size[0], heif.size[1], len(heif))


def read(file: BinaryIO) -> Picture:
    """Decode."""
    heif, kind, metadata = _open(file)
    return Picture(np.atleast_3d(np.array(heif)), kind, metadata=metadata)


def _open(file: BinaryIO) -> tuple[pi_heif.HeifFile, Format, Metadata]:
    heif = pi_heif.open_heif(file, convert_hdr_to_8bit=False)
    pi_heif.set_orientation(heif.info)  # the pixels come upright, so the tags are reset
    nclx = None if heif.info.get("icc_profile") else heif.info.get("nclx_profile")
    cicp = bytes((nclx["color_primaries"], nclx["transfer_characteristics"])) if nclx else b""
    metadata = Metadata.of(heif.info, cicp=cicp)
    return heif, Format.PNG if heif.has_alpha or heif.info["bit_depth"] > 8 or metadata.cicp else Format.JPEG, metadata
