"""Deciding how a set's or a method's masks are read, and reading them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from random import Random

import numpy as np

from zvos.errors import ZvosError
from zvos.masks.encodings import Encoding, Ids, Logits, Nonzero, OnColour, Range, parse_encoding
from zvos.masks.evidence import Evidence, examine, readings
from zvos.masks.pixels import Pixels, read_pixels

SAMPLE = 64  # files that show an object, from which the encoding is decided


@dataclass(frozen=True)
class MaskReader:
    """Reads files in one encoding. Where a sample decided it, a file that is plainly in another is an error."""

    encoding: Encoding
    option: str | None = None  # how the user names an encoding, such as `--encoding {}`; None: no file is doubted
    soft: bool = False  # the files hold more than yes and no

    @property
    def several(self) -> bool:
        """Whether the encoding can tell objects apart, which the mask then merges."""
        return not isinstance(self.encoding, Range | Logits)

    def __call__(self, path: str) -> np.ndarray:
        return self.mask(read_pixels(path), path)

    def mask(self, pixels: Pixels, path: str) -> np.ndarray:
        mask = self.encoding.mask(pixels)
        if self.option and self._may_be_misread(pixels, mask) and (evidence := examine(pixels)):
            alone = readings([evidence])
            other = alone[0].mask(pixels)
            wrong = np.count_nonzero(mask != other) > max(np.count_nonzero(mask | other) / 10, mask.size / 2000)
            if wrong and self.encoding not in alone:
                both = OnColour() if evidence.graded or self.soft else Nonzero()
                fix = alone[0] if evidence.background or alone == [Ids()] else both
                raise ZvosError(
                    f"The mask {path} looks like {alone[0]}, but the others like {self.encoding}. "
                    f"Save them all in one way, or say how to read them all, as with {self.option.format(fix)}"
                )
        return mask

    def _may_be_misread(self, pixels: Pixels, mask: np.ndarray) -> bool:
        if pixels.indexed and self.encoding in (Ids(), Nonzero()):
            return False
        if self.encoding in (Ids(), Nonzero()) and pixels.levels.max() > 127:
            return bool(mask.any())  # its edges may be soft, or void. If it is empty, it is all void.
        return bool(mask.all() or not mask.any())


def choose_reader(
    videos: Iterable[Sequence[str]],
    named: object,
    *,
    what: str,
    option: str,
    usual: str | None = None,
    predicted: bool = False,
) -> MaskReader:
    """The reader for all the masks of a set or a method.

    Args:
        videos: The files of each video.
        named: The user's choice of encoding, which is never doubted, or None.
        what: The masks, for messages, as in `The labels in DIR`.
        option: How the user names an encoding, as in `--encoding {}`.
        usual: The encoding that such masks are published in. It settles what the files leave open.
        predicted: Soft predictions may be faint where they found nothing, so those are not doubted.
    """
    given = None if named is None else parse_encoding(named)
    sample = dict(islice(_examined(spread(videos)), SAMPLE))
    soft = any(evidence.graded or evidence.low > 0 for evidence in sample.values())
    if given:
        return MaskReader(given, soft=soft)
    found = readings(list(sample.values()))
    if usual and parse_encoding(usual) in found:
        found = [parse_encoding(usual)]
    if len(found) > 1:
        choices = "; or ".join(f"{option.format(encoding)} if {encoding.meaning}" for encoding in found)
        raise ZvosError(f"{what} can be read in more than one way (see {next(iter(sample))}). Give {choices}")
    reader = MaskReader(found[0], None if predicted and soft else option, soft)
    for path, evidence in sample.items():
        if readings([evidence]) != found:
            reader(path)  # better refused now than hours into a run
    return reader


def spread[T](videos: Iterable[Sequence[T]]) -> Iterator[T]:
    """Everything of every video, in a fixed order that visits each video once before any twice."""
    rng, listed = Random(0), list(videos)
    rng.shuffle(listed)

    def shuffled(files: Sequence[T]) -> Iterator[T]:
        yield from rng.sample(files, len(files))

    return (file for turn in zip_longest(*map(shuffled, listed)) for file in turn if file)


def _examined(files: Iterable[str]) -> Iterator[tuple[str, Evidence]]:
    for file in files:
        try:
            pixels = read_pixels(file)
        except ZvosError:
            continue  # whatever needs the file names it
        if evidence := examine(pixels):
            yield file, evidence
