"""Video files and cameras, on PyAV. The names here need only the standard library."""

from unrain.media.video.address import is_camera, redact
from unrain.media.video.encoding import CODECS, Encoding, is_video

__all__ = ["CODECS", "Encoding", "is_camera", "is_video", "redact"]
