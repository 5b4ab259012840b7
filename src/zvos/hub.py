"""Pretrained transformers models, from the Hugging Face hub's local cache or else from the hub."""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

from zvos.errors import ZvosError

FILES = ("config.json", "model.safetensors")
DINOV2 = "facebook/dinov2-small"


class Release(NamedTuple):
    revision: str
    sha256: str  # of the weights


# The shipped heads were trained on exactly these weights, and SAM 2's settings were chosen with them.
KNOWN = {
    DINOV2: Release(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056", "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
    ),
    "facebook/sam2.1-hiera-tiny": Release(
        "de431c4043854a71d8101e17995dfe596bf101a5", "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7"
    ),
}


def load_pretrained(architecture: str, name: str, **settings: Any) -> Any:
    """A frozen fp32 model of one of transformers' classes. `name` is a repository's, or a folder."""
    folder = fetch(name)
    import torch
    import transformers
    from transformers.utils import logging

    shown, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.set_verbosity_error()  # published configs set off deprecation notices
    logging.disable_progress_bar()
    try:
        model = getattr(transformers, architecture).from_pretrained(
            folder, dtype=torch.float32, local_files_only=True, **settings
        )
    except OSError as error:
        raise ZvosError(f"{folder} does not hold a {architecture}: it needs {' and '.join(FILES)}") from error
    finally:
        logging.set_verbosity(verbosity)
        if shown:
            logging.enable_progress_bar()
    return model.eval().requires_grad_(False)


def fetch(name: str) -> Path:
    """The folder that holds `FILES`, without importing torch. A known repository's weights are verified."""
    release = KNOWN.get(name)
    folder = Path(name) if Path(name).is_dir() else _download(name, release.revision if release else None)
    if release:
        _verify(folder / FILES[1], name, release.sha256)
    return folder


def _download(name: str, revision: str | None) -> Path:
    import huggingface_hub as hub

    try:
        paths = [hub.try_to_load_from_cache(name, file, revision=revision) for file in FILES]
        if not all(isinstance(path, str) for path in paths):
            # This fails at once, where a download keeps retrying.
            hub.get_hf_file_metadata(hub.hf_hub_url(name, FILES[0], revision=revision))
            paths = [hub.hf_hub_download(name, file, revision=revision) for file in FILES]
    except Exception as error:  # the hub's client passes on the errors of whichever HTTP library it uses
        raise ZvosError(
            f"Cannot download {name} from the Hugging Face hub ({type(error).__name__}): "
            "connect once, or use the model fast, which needs no download"
        ) from error
    return Path(str(paths[0])).parent


def _verify(weights: Path, name: str, sha256: str) -> None:
    """Check the file's hash, unless a stamp says that it was checked since it last changed."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    if not weights.is_file():
        raise ZvosError(f"{weights.parent} does not hold {name}: it needs {' and '.join(FILES)}")
    status = weights.stat()
    stamp = Path(HF_ASSETS_CACHE, "zvos", "verified", f"{sha256}-{status.st_ino}-{status.st_size}-{status.st_ctime_ns}")
    if os.path.exists(stamp):
        return
    with weights.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
            raise ZvosError(f"The weights of {name} are damaged or altered. Delete {weights.resolve()} and run again.")
    with contextlib.suppress(OSError):  # with a read-only cache, every load checks
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.touch()
