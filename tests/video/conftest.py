import pytest


@pytest.fixture(autouse=True, scope="session")
def _tools(program):
    program("ffmpeg")
    program("ffprobe")
