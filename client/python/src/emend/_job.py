"""Jobs, and their form on the wire."""

import base64
import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypedDict, Unpack


@dataclass(frozen=True)
class File:
    """A document that is in memory."""

    name: str
    data: bytes


class Budget(TypedDict, total=False):
    """The most that a job may use. The timeout is a duration, such as "30s"."""

    attempts: int
    tokens: int
    usd: float
    timeout: str


class Options(TypedDict, total=False):
    """The keys of a job besides its input. A repeated id is the same job; without one, it gets a random one."""

    id: str | int
    files: Sequence[File | str | os.PathLike[str]]
    meta: object
    budget: Budget
    deadline: datetime
    model: str


class Job:
    """One job among many. Its input is text, other data that can be JSON, a `Path` or a `File`."""

    def __init__(self, input: object = None, **options: Unpack[Options]) -> None:
        self.input = input
        self.options = options


def message(job: object, shared: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of a job or a bare input. It always has an id, so that it is safe to send again."""
    own = job if isinstance(job, Job) else Job(job)
    keys = {key: value for key, value in {**shared, **own.options}.items() if value is not None}
    keys["id"] = str(keys.get("id", "")) or uuid.uuid4().hex
    files = keys.pop("files", [])
    files = [files] if isinstance(files, str | os.PathLike | File) else list(files)
    if isinstance(own.input, bytes | bytearray):
        raise TypeError("an input cannot be bytes: decode it, or pass emend.File(name, data)")
    if isinstance(own.input, os.PathLike | File):
        files.insert(0, own.input)
    elif own.input is not None:
        keys["input"] = own.input
    if files:
        keys["files"] = [_encode(file) for file in files]
    return keys


def _encode(file: File | str | os.PathLike[str]) -> dict[str, str]:
    if not isinstance(file, File):
        file = File(Path(file).name, Path(file).read_bytes())
    return {"name": file.name, "data": base64.b64encode(file.data).decode()}
