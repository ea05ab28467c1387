"""What an operator can set. Each field is also a CUBEFUSE_* variable."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    Field,
    HttpUrl,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from fusion.bounds.limits import BoundsLimits
from fusion.raster.inputs import Limits
from service.addresses import allowed


class Settings(BaseSettings, Limits, BoundsLimits):
    """The configuration of one process, with the limits on rasters and on bounds."""

    model_config = SettingsConfigDict(env_prefix="CUBEFUSE_", env_ignore_empty=True, frozen=True)

    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 8000
    data_dir: Path = Path("cubefuse-data")
    workers: NonNegativeInt = 1
    """Tasks at a time. Each uses every core and about 1 GB."""
    database_url: Annotated[str | None, Field(repr=False)] = None
    storage_url: str | None = None
    api_keys: Annotated[tuple[str, ...], NoDecode, Field(repr=False)] = ()
    public_url: str = ""
    """The address that clients use behind a proxy, with any path prefix and no final slash."""
    callbacks: Annotated[tuple[str, ...], NoDecode, Field(repr=False)] = ()
    """The prefixes that a job's `callback_url` may have."""
    callback_attempts: PositiveInt = 20
    sources: Annotated[tuple[str, ...], NoDecode, Field(repr=False)] = ()
    """The prefixes of the addresses that a job may name as inputs."""
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    tiles_per_task: PositiveInt = 16
    """A job with more tiles is split into tasks, which workers share."""
    heartbeat_seconds: Annotated[float, Field(gt=0, le=20)] = 5
    """A worker that misses six heartbeats loses its tasks to the others."""
    disk_wait_seconds: NonNegativeInt = 600
    max_task_memory_bytes: PositiveInt | None = None
    warm_seconds: NonNegativeFloat = 60
    """How long numerics processes wait for another task."""
    sweep_seconds: PositiveFloat = 300
    result_expiry_hours: PositiveFloat | None = None
    raster_expiry_hours: PositiveFloat | None = None

    max_upload_bytes: PositiveInt = 16 * 2**30
    max_source_seconds: PositiveFloat = 3600
    """For one try at one address, however steadily its bytes come."""
    max_spec_bytes: PositiveInt = 4 * 2**20
    max_files: PositiveInt = 1100
    max_queued_jobs: PositiveInt = 1000
    max_bounds_bytes: PositiveInt = 8 * 2**20
    max_bounds_requests: PositiveInt = 16
    min_free_bytes: NonNegativeInt = 256 * 2**20

    @field_validator("api_keys", "sources", "callbacks", mode="before")
    @classmethod
    def _split_at_commas(cls, keys: object) -> object:
        if isinstance(keys, str):
            return tuple(key.strip() for key in keys.split(",") if key.strip())
        return keys

    @field_validator("public_url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        if not url:
            return url
        if not re.fullmatch(r"https?://[^/?#@\s]+(/[\w.~-]+)*/?", url, re.ASCII):
            raise ValueError("give a host and a plain path, as in https://example.org/fusion")
        return str(HttpUrl(url)).rstrip("/")

    @field_validator("sources")
    @classmethod
    def _usable_prefixes(cls, prefixes: tuple[str, ...]) -> tuple[str, ...]:
        if not all(allowed(prefix, [prefix]) for prefix in prefixes):
            raise ValueError("write each as s3://bucket/path/, https://host/path/ or file:///path/")
        return prefixes

    @field_validator("callbacks")
    @classmethod
    def _callable_prefixes(cls, prefixes: tuple[str, ...]) -> tuple[str, ...]:
        if not all(each.startswith("http") and allowed(each, [each]) for each in prefixes):
            raise ValueError("write each as https://host/path/ or http://host/path/")
        return prefixes

    @property
    def limits(self) -> Limits:
        """The limits on rasters alone, which the numerics can be given without any secret."""
        return Limits(**self.model_dump(include=set(Limits.model_fields)))
