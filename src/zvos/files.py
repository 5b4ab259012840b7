"""Where caches live, how folders are listed, and how a file is written whole or not at all."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"  # a wheel's, or a clone's


def cache_dir(name: str) -> Path:
    """A folder for things that can be computed again, under `$ZVOS_CACHE` or the user's cache folder."""
    return Path(os.environ.get("ZVOS_CACHE") or platformdirs.user_cache_dir("zvos")) / name


def fingerprint(settings: object) -> str:
    """A short, stable name for plain data."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()[:10]


@contextmanager
def atomic(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a hidden path beside `path` that replaces it on success. `durable` also survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def natural_key(name: str) -> tuple[list[int | str], str]:
    """Sort `frame2` before `Frame10`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name.lower()))], name


def list_files(folder: Path | str, suffixes: Collection[str]) -> list[str]:
    """Names of the visible files with one of the lower-case `suffixes`, in natural order."""
    names = (name for name in os.listdir(folder) if not name.startswith("."))
    return sorted((name for name in names if os.path.splitext(name)[1].lower() in suffixes), key=natural_key)
