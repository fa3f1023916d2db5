"""The edge's config file."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from unrain.edge.values import Device, Location, ModelName, Place, Polygon, Size, Text, existing
from unrain.errors import UsageError
from unrain.media.video import Encoding, is_camera, redact
from unrain.media.video.camera import Camera
from unrain.media.video.outlet import Outlet
from unrain.protocol import MAX_CAMERAS
from unrain.web.server import Address

MEGABYTE = 10**6


class Section(BaseModel):
    """A table of the file. An unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


class CameraConfig(Section):
    """`[cameras.NAME]`."""

    source: Place = Field(repr=False)
    output: Place | None = Field(None, repr=False, validate_default=True)
    model: ModelName | None = None
    strength: float = Field(1.0, ge=0, le=2)
    temporal: bool = True
    upload: bool = False
    privacy: list[Polygon] = []
    daily_budget: Size = ByteSize(100 * MEGABYTE)
    sample_every: float = Field(60, ge=0)

    @field_validator("source")
    @classmethod
    def _source_exists(cls, source: str) -> str:
        if not is_camera(source):
            return str(existing(Path(source)))
        Camera(source, timeout=0)  # it checks the address, and connects to nothing
        return source

    @field_validator("output")
    @classmethod
    def _output_suits(cls, output: str | None, info: ValidationInfo) -> str | None:
        source = info.data.get("source")
        if source and output == source:
            raise ValueError("this is the source")
        if source and _is_folder(source):
            if output is None or is_camera(output):
                raise ValueError("a watched folder needs a folder here")
            if Path(output).is_relative_to(source) or Path(source).is_relative_to(output):
                raise ValueError("neither this folder nor the watched one may lie inside the other")
        elif source and output:
            Outlet(output, Encoding(), timeout=0)  # it checks its target, and opens nothing
        return output

    @property
    def is_folder(self) -> bool:
        """Whether the source is a watched folder of stills."""
        return _is_folder(self.source)

    def summary(self) -> str:
        """One line for the owner to check, with no password in it."""
        route = f"{redact(self.source)} -> {redact(self.output) if self.output else 'no output'}"
        if not self.upload:
            return f"{route}; uploads nothing"
        budget = self.daily_budget.human_readable(decimal=True, separator=" ")
        return f"{route}; uploads up to {budget} a day; privacy masks: {len(self.privacy)}"


def _is_folder(source: str) -> bool:
    return not is_camera(source) and Path(source).is_dir()


class HubConfig(Section):
    """`[hub]`."""

    url: Text
    token: SecretStr | None = None
    ca_file: Annotated[Location, AfterValidator(existing)] | None = None
    report_every: float = Field(15, gt=0)
    outbox_quota: Size = ByteSize(1000 * MEGABYTE)

    @field_validator("url")
    @classmethod
    def _private(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("give an address such as https://hub.example.com:8700")
        if parts.username or parts.query or parts.fragment:
            raise ValueError("give the address alone, with no login or query")
        if parts.scheme == "http" and not Address(parts.hostname).loopback:
            raise ValueError("a hub on another machine needs https://")
        return url.rstrip("/")


class StatusConfig(Section):
    """`[status]`."""

    host: Text = "127.0.0.1"
    port: int = Field(default=8710, ge=0, le=65535)


class Config(Section):
    """The whole file."""

    cameras: dict[Annotated[str, StringConstraints(pattern=r"^\w[\w .-]{0,63}$")], CameraConfig] = Field(
        min_length=1, max_length=MAX_CAMERAS
    )
    model: ModelName = "fast"
    device: Device = "auto"
    threads: int | None = Field(None, ge=1)
    data_dir: Location = Field(Path("unrain-edge"), validate_default=True)
    status: StatusConfig = StatusConfig()
    hub: HubConfig | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        outputs: dict[str, str] = {}
        for name, camera in self.cameras.items():
            if camera.upload and not self.hub:
                raise ValueError(f"cameras.{name}.upload: there is no [hub] to upload to")
            if camera.output and outputs.setdefault(camera.output, name) != name:
                raise ValueError(f"cameras.{name}.output: camera {outputs[camera.output]} writes there too")
        return self


def load_config(path: Path) -> Config:
    """Read a config file. A UsageError names each mistake with its key."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return Config.model_validate(table, context={"folder": path.absolute().parent})
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = "text goes in straight \"quotes\", and text with a backslash in 'single' ones"
        raise UsageError(f"{path}: not valid TOML: {error}; {hint}") from None
    except ValidationError as error:
        raise UsageError("\n".join(f"{path}: {_explain(mistake)}" for mistake in error.errors())) from None


def _explain(mistake: ErrorDetails) -> str:
    where = [part for part in mistake["loc"] if part != "[key]"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in where).removeprefix(".")
    if mistake["type"] == "extra_forbidden":
        why = f"unknown key{_suggestion(where)}"
    elif where[:1] == ["cameras"] and len(where) < 3 and mistake["type"] != "too_long":
        why = "give each camera a table such as [cameras.gate], named with up to 64 letters, digits, - and _"
    elif mistake["type"] == "missing":
        why = "this key is required"
    else:
        why = mistake["msg"].removeprefix("Value error, ")
    return f"{key}: {why}" if key else why


def _suggestion(where: list[str | int]) -> str:
    sections: dict[object, type[Section]] = {"cameras": CameraConfig, "hub": HubConfig, "status": StatusConfig}
    key, known = str(where[-1]), (sections[where[0]] if len(where) > 1 else Config).model_fields
    if key in Config.model_fields:
        return "; it belongs above the first [table]"
    close = difflib.get_close_matches(key.lower(), known, n=1)
    return f"; did you mean {close[0]}?" if close else f"; the keys here are {', '.join(known)}"
