"""Hashes of the source code behind a result: zvos's own, and that of the parts which a user brings."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from importlib.util import resolve_name
from pathlib import Path

from zvos.parts import import_target

PACKAGE = Path(__file__).parent
# What draws, reports or reads the command line cannot change a trained network or its score.
SHAPING = ("data", "flow", "losses", "masks", "metrics", "networks", "tasks")
SHAPING_FILES = ("attention_kernel.py", "images.py", "inference/predictor.py", "inference/smoothing.py")


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def own_hashes() -> dict[str, str]:
    """By path within the package."""
    patterns = [*(f"{folder}/**/*.py" for folder in SHAPING), *SHAPING_FILES]
    files = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    return {path.relative_to(PACKAGE.parent).as_posix(): _hash(path) for path in files}


def target_hashes(names: Iterable[str]) -> dict[str, str]:
    """The files that define the `names`, and those of the user's files that these import, by module.

    An installed package is followed only within itself, and Python's, torch's and Lightning's not at all.
    """
    hashes: dict[str, str] = {}
    waiting = []
    for name in names:
        module = inspect.getmodule(import_target(name))
        waiting += [name.rpartition(".")[0], module.__name__ if module else ""]
    packages = {name.partition(".")[0] for name in waiting} - {"torch", "lightning"}
    while waiting:
        name = waiting.pop()
        path, package = _source_file(name), name.partition(".")[0]
        if not path or name in hashes or package == "zvos" or package in sys.stdlib_module_names:
            continue
        if package in packages or not {"site-packages", "dist-packages"} & set(path.parts):
            hashes[name] = _hash(path)
            waiting += _imports(path, name if path.name == "__init__.py" else name.rpartition(".")[0])
    return dict(sorted(hashes.items()))


def _source_file(module: str) -> Path | None:
    """Found without importing it, since a function may import a module only when it runs."""
    for folder in sys.path if module else ():
        stem = Path(folder, *module.split("."))
        for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
            if path.is_file():
                return path.resolve()
    return None


def _imports(path: Path, package: str) -> Iterator[str]:
    yield package
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
