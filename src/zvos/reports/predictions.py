"""A folder of a method's masks, paired with the frames that a data set scores."""

from collections.abc import Mapping
from pathlib import Path

from zvos.data.sets.annotations import find_masks
from zvos.data.sets.index import images_in
from zvos.masks.reader import choose_reader
from zvos.metrics.protocols import scored
from zvos.metrics.saved import MaskFiles, SavedMasks
from zvos.structures import DataSet


def open_predictions(
    root: Path, folders: Mapping[str, Path], data: DataSet, encoding: object, option: str
) -> SavedMasks:
    """The masks for `data.test`. A sequence's folder holds them itself, or as `zvos segment` writes them.

    See `choose_reader` for `encoding` and `option`.
    """

    def gather(places: Mapping[str, Path], named: object) -> MaskFiles:
        files = {video.name: find_masks(places[video.name], video, scored(data.protocol, video)) for video in data.test}
        listed = (list(own.values()) for own in files.values())
        return MaskFiles(
            files, choose_reader(listed, named, what=f"The masks in {root}", option=option, predicted=True)
        )

    own = {video.name: folders[video.name] for video in data.test}
    masks = {name: folder / "masks" if images_in(folder / "masks") else folder for name, folder in own.items()}
    soft = {name: folder / "probabilities" for name, folder in own.items()}
    has_soft = all(map(images_in, soft.values()))
    return SavedMasks(data.test, data.protocol, gather(masks, encoding), gather(soft, "0-255") if has_soft else None)


def count_sequences(count: int) -> str:
    return f"{count} sequence{'' if count == 1 else 's'}"
