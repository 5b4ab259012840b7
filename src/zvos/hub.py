"""Pretrained transformers models, from the Hugging Face hub's local cache or else from the hub."""

from pathlib import Path
from typing import Any

from zvos.errors import ZvosError

FILES = ("config.json", "model.safetensors")


def load_pretrained(architecture: str, name: str) -> Any:
    """A frozen fp32 model of one of transformers' classes. `name` is a repository's, or a folder."""
    folder = Path(name) if Path(name).is_dir() else _fetch(name)
    import torch
    import transformers
    from transformers.utils import logging

    shown, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.set_verbosity_error()  # published configs set off deprecation notices
    logging.disable_progress_bar()
    try:
        model = getattr(transformers, architecture).from_pretrained(folder, dtype=torch.float32, local_files_only=True)
    except OSError as error:
        raise ZvosError(f"{folder} does not hold a {architecture}: it needs {' and '.join(FILES)}") from error
    finally:
        logging.set_verbosity(verbosity)
        if shown:
            logging.enable_progress_bar()
    return model.eval().requires_grad_(False)


def _fetch(name: str) -> Path:
    import huggingface_hub as hub

    try:
        paths = [hub.try_to_load_from_cache(name, file) for file in FILES]
        if not all(isinstance(path, str) for path in paths):
            hub.get_hf_file_metadata(hub.hf_hub_url(name, FILES[0]))  # fails at once, where a download keeps retrying
            paths = [hub.hf_hub_download(name, file) for file in FILES]
    except Exception as error:  # the hub's client passes on the errors of whichever HTTP library it uses
        raise ZvosError(
            f"Cannot download {name} from the Hugging Face hub ({type(error).__name__}): "
            "connect once, or use the model fast, which needs no download"
        ) from error
    return Path(str(paths[0])).parent
