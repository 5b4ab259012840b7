"""Predictions that are made once and kept, a sequence at a time.

A model's folder is named after all that shapes its masks, and each sequence's records the frames that it was made from.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from filelock import FileLock

from zvos.batch.ledger import file_digest
from zvos.batch.running import code_of
from zvos.errors import ZvosError
from zvos.files import fingerprint, write_json
from zvos.images import read_frame, write_png
from zvos.inference.segmenter import Segmenter
from zvos.inference.sources import Source, SourceFrame
from zvos.records import read_json
from zvos.refine.logits import to_mask, to_probability
from zvos.structures import DataSet, Video

RECORD = "made.json"


def keep_predictions(segmenter: Segmenter, data: DataSet, parent: Path, label: str) -> Path:
    """A folder under `parent` with the masks and probabilities of every labelled frame of `data.test`."""
    if any(video.frames[i] in own.files for video in data.test for i, own in video.labels.items()):
        raise ZvosError(f"{label} needs the frames, and --data names only annotations: give the data set's folder")
    model = {"weights": file_digest(segmenter.path), "code": code_of(segmenter)}
    model |= segmenter.options | {"device": segmenter.device}
    frames = fingerprint([(video.name, video.frames[0]) for video in data.test])
    folder = parent / f"{fingerprint(model)}-{data.name}-{frames}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        write_json(folder / RECORD, {"method": label, "checkpoint": str(segmenter.path), **model})
        for number, video in enumerate(data.test, start=1):
            source = fingerprint([[(Path(f).name, file_digest(Path(f))) for f in video.frames], sorted(video.labels)])
            target = folder / video.name
            if read_json(target / RECORD) != {"frames": source, "results": _results(target)}:
                print(f"Segmenting {video.name} with {label} ({number} of {len(data.test)})", file=sys.stderr)
                shutil.rmtree(target, ignore_errors=True)
                _predict(segmenter, video, target)
                write_json(target / RECORD, {"frames": source, "results": _results(target)})
    return folder


def _results(folder: Path) -> str:
    """So that a mask which was edited or lost is not scored as the model's."""
    return fingerprint([(file.parent.name, file.name, file_digest(file)) for file in sorted(folder.glob("*/*.png"))])


def _predict(segmenter: Segmenter, video: Video, folder: Path) -> None:
    source = Source(
        video.name,
        len(video.frames),
        video.name,
        lambda: (SourceFrame(Path(file).stem, read_frame(file)) for file in video.frames),
    )
    for index, (frame, logits) in enumerate(segmenter.run(source)):
        if index in video.labels:
            levels = np.rint(255 * to_probability(logits, frame.size)).astype(np.uint8)
            write_png(folder / "masks" / f"{frame.name}.png", to_mask(logits, frame.size))
            write_png(folder / "probabilities" / f"{frame.name}.png", levels)
