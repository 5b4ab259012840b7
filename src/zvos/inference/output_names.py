"""What an output folder holds. Batches write these, and the search for inputs passes them over."""

from pathlib import Path

FOLDERS = ("masks", "probabilities", "cutouts")
VIDEOS = ("overlay.mp4", "transparent.webm", "transparent.mov")
EDITED = "edited"  # earlier results that the user had changed
LEDGER = ".zvos-ledger"
FILE_LIST = ".zvos-files"  # release 0.1's ledger: the files' names alone, one a line
LOCK = ".zvos-lock"


def is_output(folder: Path) -> bool:
    return any((folder / name).exists() for name in (LEDGER, FILE_LIST, LOCK))
