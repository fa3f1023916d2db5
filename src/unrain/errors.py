"""The errors that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class UnrainError(Exception):
    """Something failed for a reason that the message names. The command exits with 1."""


class InputError(UnrainError, ValueError):
    """A picture, video, model or data set cannot be used."""


class TooLargeError(InputError):
    """An input is past a stated limit."""


class UsageError(UnrainError, ValueError):
    """A wrong call: an option, a recipe or a config. The command exits with 2."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into a message that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f"this needs the '{extra}' extra ({error.name} is missing): pip install '.[{extra}]' in unrain's checkout"
        ) from error
