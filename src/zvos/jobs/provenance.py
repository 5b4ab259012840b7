"""Which code and which data a job's result comes from."""

import platform
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from zvos import parts
from zvos.code_hashes import PACKAGE, own_hashes, target_hashes
from zvos.files import fingerprint

LIBRARIES = ("torch", "torchvision", "timm", "lightning", "kornia", "numpy", "opencv-python-headless", "transformers")
Provenance = dict[str, Any]


@cache
def _libraries() -> dict[str, str]:
    """Without the part that tells a CPU build from a GPU's."""
    found = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name).partition("+")[0]
    return found


def gather(specs: Iterable[Any], files: Mapping[str, str]) -> Provenance:
    """`specs` may name a user's code. `files` has a fingerprint for each thing that the job reads."""
    sources = own_hashes() | target_hashes(set(parts.targets(list(specs))))
    return {
        "code": fingerprint([sources, _libraries()]),
        "data": fingerprint(files),
        "zvos": metadata.version("zvos"),
        "python": platform.python_version(),
        "libraries": _libraries(),
        "sources": sources,
        "files": dict(files),
    }


def changes(before: Provenance, now: Provenance) -> list[str]:
    """What differs, in words."""
    wording = {"files": "{}", "sources": "the code of {}", "libraries": "the version of {}"}
    return [
        words.format(name)
        for kind, words in wording.items()
        for name in sorted({*before[kind], *now[kind]})
        if before[kind].get(name) != now[kind].get(name)
    ]


def git_states() -> dict[str, dict[str, str]]:
    """The commit and the uncommitted changes of the working directory's repository, and of zvos's if it is a clone."""

    def git(folder: Path, *arguments: str) -> str:
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=True, timeout=60)
        return done.stdout.decode(errors="replace")

    states = {}
    for folder in (Path.cwd(), *([PACKAGE] if PACKAGE.parent.name == "src" else [])):
        with suppress(OSError, subprocess.SubprocessError):
            root, commit = git(folder, "rev-parse", "--show-toplevel", "HEAD").splitlines()
            states[root] = {"commit": commit, "diff": git(folder, "diff", "HEAD", "--no-ext-diff", "--no-color")}
    return states
