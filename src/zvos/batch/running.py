"""Segmenting many inputs, each of which is finished, has failed, or is still to do."""

import errno
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from zvos.batch.ledger import Ledger, file_digest
from zvos.batch.outputs import Outputs, Writer
from zvos.batch.replacing import STAGING, present_results, settle
from zvos.batch.units import Unit
from zvos.checkpoint import load_network
from zvos.errors import ZvosError
from zvos.files import fingerprint
from zvos.inference.output_names import FOLDERS, LOCK
from zvos.inference.segmenter import Segmenter
from zvos.inference.sources import Source, open_source
from zvos.video.part import WHOLE, Part
from zvos.video.source_frame import BadInput, DamagedInput

Watcher = Callable[[Iterable[Any], Source], Iterable[Any]]  # passes on a source's results, to show progress


class Outcome(NamedTuple):
    unit: Unit
    masks: int = 0  # in its folder
    error: str | None = None
    done_before: bool = False
    edits: Path | None = None  # where the user's edits of earlier results were moved


def code_of(segmenter: Segmenter) -> str:
    """A fingerprint of zvos's source, and of the user's that the model runs."""
    files = set(Path(__file__).parents[1].rglob("*.py"))
    if segmenter.trust_code:
        files |= {Path(inspect.getfile(type(part))) for part in load_network(segmenter.path, True)[0].modules()}
    return fingerprint(sorted(map(file_digest, files)))


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process dies."""
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise BadInput(f"Another zvos is writing to {folder}: wait for it, or choose another folder") from None
    except OSError as error:
        raise BadInput(f"Cannot write to {folder}: {_reason(error)}") from error
    try:
        yield
    finally:
        lock.release()


def _reason(error: OSError) -> str:
    in_the_way = isinstance(error, FileExistsError | NotADirectoryError)
    return "a file stands where a folder must be" if in_the_way else error.strerror or str(error)


@dataclass(frozen=True)
class Batch:
    segmenter: Segmenter
    outputs: Outputs
    part: Part = WHOLE
    overwrite: bool = False
    watch: Watcher = lambda results, _: results

    def run(self, units: list[Unit], out: Path) -> Iterator[Outcome]:
        """Only what would fail every input raises an error: the model, a full disk, or another run in `out`."""
        with ExitStack() as held:
            if units[0].folder != out:
                held.enter_context(_locked(out))
            for unit in units:
                try:
                    source = open_source(unit.input, self.part)
                    with _locked(unit.folder):
                        outcome = self._complete(unit, source)
                except BadInput as error:
                    outcome = Outcome(unit, error=str(error))
                except OSError as error:
                    outcome = Outcome(unit, error=f"Cannot write to {unit.folder}: {_reason(error)}")
                    if error.errno in (errno.ENOSPC, errno.EDQUOT):
                        raise ZvosError(outcome.error) from error
                yield outcome

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """All but the input that shapes the results, under the names that an error gives them."""
        segmenter = self.segmenter
        return {
            "model": file_digest(segmenter.path),
            "code": code_of(segmenter),
            **segmenter.options,
            **asdict(self.outputs),
            "transparent": sorted(self.outputs.transparent),
            "start or end": fingerprint(asdict(self.part)),
        }

    def _complete(self, unit: Unit, source: Source) -> Outcome:
        recipe = {"input": unit.signature, **self._settings}
        edits = settle(unit.folder)  # in case a run was killed here
        earlier, present = Ledger.read(unit.folder), present_results(unit.folder)
        if earlier and earlier.finished and earlier.recipe == recipe and earlier.files.keys() <= set(present):
            return Outcome(unit, _count_masks(earlier), earlier.damage, done_before=True, edits=edits)
        self._check_replaceable(unit, earlier, present, recipe)
        try:
            ledger, damage = self._write(unit, source, unit.folder / STAGING if earlier else unit.folder, recipe)
            if damage and earlier and present and earlier.finished and not earlier.damage:
                raise BadInput(f"{damage}. The earlier results in {unit.folder} are kept")
            ledger.finish(damage)
        finally:
            edits = settle(unit.folder) or edits
        return Outcome(unit, _count_masks(ledger), damage, edits=edits)

    def _check_replaceable(self, unit: Unit, earlier: Ledger | None, present: list[str], recipe: dict) -> None:
        for kind in FOLDERS:
            if (unit.folder / kind).is_file():
                raise BadInput(f"Cannot write to {unit.folder}: {kind} in it is not a folder")
        for name in present:
            if not earlier or name not in earlier.files:
                raise BadInput(f"{unit.folder} already holds {name}, which zvos did not write: choose another folder")
        if not earlier or not present or self.overwrite or earlier.recipe == recipe:
            return
        changed = [key for key in recipe if earlier.recipe.get(key) != recipe[key]]
        failed = not earlier.finished or (earlier.damage and changed == ["input"])
        if not (failed and earlier.input == unit.address):
            what = f" (changed since: {', '.join(changed)})" if earlier.recipe else ""
            raise BadInput(
                f"{unit.folder} holds the results of an earlier run{what}: choose another folder, or pass --overwrite"
            )

    def _write(self, unit: Unit, source: Source, folder: Path, recipe: dict[str, Any]) -> tuple[Ledger, str | None]:
        """The ledger, not yet finished, and what was wrong with the input if only a part of it could be read."""
        with closing(self.segmenter.run(source, pixels=self.outputs.need_pixels)) as run:
            results = iter(self.watch(run, source))
            first = next(results)  # an input that gives nothing claims no folder
            ledger = Ledger.begin(folder, unit.address, recipe)
            with Writer(ledger, self.outputs) as writer:
                try:
                    for frame, logits in chain([first], results):
                        writer.write(frame, logits)
                except DamagedInput as error:
                    return ledger, str(error)
        return ledger, None


def _count_masks(ledger: Ledger) -> int:
    return sum(name.startswith("masks/") for name in ledger.files)
