"""Settings of the whole process, which the command may choose and the library may not."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3


def tune() -> None:
    """Spend no time on idle threads and page faults, which would be a fifth of a video's."""
    # Pictures, the stages of a video and cameras have threads of their own.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    if platform.libc_ver()[0] == "glibc":  # It hands freed frames back to the system, to ask for them again at once.
        for setting, mebibytes in ((_TRIM_THRESHOLD, 128), (_TOP_PAD, 64), (_MMAP_THRESHOLD, 32)):
            ctypes.CDLL(None).mallopt(setting, mebibytes << 20)
