"""The sets and the methods that `compare` is given, and the scores of each on each."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from zvos.checkpoint import SHIPPED, name_clash
from zvos.data.sets.annotations import open_annotations
from zvos.data.sets.folder import video_folders
from zvos.data.sets.index import subfolders
from zvos.errors import ZvosError
from zvos.metrics.saved import SavedMasks
from zvos.overlap import score_marks
from zvos.records import flatten, identity, read_job, read_json
from zvos.reports.comparison import Benchmark, MaskLookup, Method, Scored, accepted_marks
from zvos.reports.listings import read_attributes
from zvos.reports.predictions import count_sequences, open_predictions
from zvos.structures import DataSet
from zvos.video.source_frame import list_some

if TYPE_CHECKING:
    from zvos.inference.segmenter import Segmenter


@dataclass(frozen=True)
class Target:
    """A split that methods are scored on."""

    benchmark: Benchmark
    data: DataSet
    split: str

    @property
    def tested(self) -> DataSet:
        """The set with that split as its test."""
        return replace(self.data, test=getattr(self.data, self.split))


def open_target(
    name: str, root: Path, split: str, protocol: str | None, encoding: str | None, attributes: Path | None
) -> Target:
    data = open_annotations(root, (), encoding, f"--label-encoding {name}={{}}")
    data = replace(data, protocol=protocol or data.protocol)
    videos = {video.name: video for video in getattr(data, split)}
    if not videos:
        raise ZvosError(f"{root} has no {split} videos ({data.layout}). Choose another with --split")
    official = [root / "Annotations/db_info.yml", root / "db_info.yml", root.parent / "db_info.yml"]
    official += root.glob("*/Annotations/db_info.yml")
    if attributes:
        members = read_attributes(attributes, videos)
    else:
        members = _official_attributes([path for path in official if path.is_file()], list(videos))
    part = "" if data.unsplit or not (data.train or data.dev) else f"{split} split, "
    description = f"{name}, {part}{count_sequences(len(videos))}, {data.protocol} protocol"
    return Target(Benchmark(name, description, "merged" in data.layout, videos, members), data, split)


def _official_attributes(files: list[Path], sequences: list[str]) -> dict[str, list[str]]:
    """Nothing, where the file that lies beside the set is about other sequences."""
    try:
        return read_attributes(files[0], sequences) if files else {}
    except ZvosError:
        return {}


@dataclass(frozen=True)
class Entrant:
    """A method as the user gave it: either masks, or a model that makes them."""

    method: Method
    source: str
    segmenter: Segmenter | None

    def find_masks(self, target: Target, encoding: str | None) -> SavedMasks:
        """The masks that came with it."""
        root, folders = _folder_for(Path(self.source).expanduser(), target)
        if missing := [name for name in target.benchmark.videos if name not in folders]:
            raise ZvosError(
                f"{self.method.label} lacks {len(missing)} of the {len(target.benchmark.videos)} sequences of "
                f"{target.benchmark.name}: {list_some(missing, 5)}. There is no folder for them in {root}"
            )
        return open_predictions(root, folders, target.tested, encoding, f"--encoding {self.method.label}={{}}")

    def make_masks(self, target: Target, parent: Path) -> SavedMasks:
        from zvos.reports.kept import keep_predictions

        assert self.segmenter
        root = keep_predictions(self.segmenter, target.tested, parent, self.method.label)
        return open_predictions(
            root, {name: root / name for name in target.benchmark.videos}, target.tested, "0-255", ""
        )

    def score(self, target: Target, saved: SavedMasks, temporal: bool) -> None:
        summary = saved.measure(
            temporal=temporal, saliency=True, title=f"{self.method.label} on {target.benchmark.name}"
        )
        marks = score_marks(self.segmenter.blueprint if self.segmenter else None, target.data, target.split)
        if not self.segmenter:  # the masks that `evaluate` saved are as marked as its scores
            folder = Path(self.source).expanduser()
            beside = read_json((folder.parent if folder.name == "masks" else folder) / "scores.json")
            marks += (
                beside.get("marks", []) if beside.get("sequences", {}).keys() == summary["sequences"].keys() else []
            )
        self.method.scored[target.benchmark.name] = Scored([summary | {"marks": marks}], _lookup(saved))


def enter(label: str, source: str, trust_code: bool) -> Entrant:
    """`source` is a shipped model's name, a checkpoint, a job's folder or a folder of masks."""
    path = Path(source).expanduser()
    if source in SHIPPED and path.exists():
        raise name_clash(source)
    if source not in SHIPPED:
        if not path.exists():
            raise ZvosError(f"No such file or folder: {source}. The shipped models are {', '.join(SHIPPED)}")
        if (path / "sweep.json").exists():
            raise ZvosError(f"{source} is a sweep: name one of its jobs, or use zvos report")
        if path.is_dir() and not any((path / name).exists() for name in ("job.json", "model.ckpt")):
            return Entrant(Method(label), source, None)
    from zvos.inference.segmenter import Segmenter

    segmenter = Segmenter(source, trust_code=trust_code)
    blueprint, record = segmenter.blueprint, {} if source in SHIPPED else read_job(segmenter.path.parent)
    marks = accepted_marks(record)
    if blueprint.directions and blueprint.flow.get("kind") == "files":
        marks.append("trained on precomputed flow, but run on DIS")
    settings = flatten({"model": blueprint.network, "inputs": asdict(blueprint.inputs), "flow": blueprint.flow})
    settings |= {"refine": segmenter.refine} | (identity(record) if record else {})
    return Entrant(Method(label, marks=marks, settings=settings), source, segmenter)


def _folder_for(root: Path, target: Target) -> tuple[Path, dict[str, Path]]:
    """The subfolder that is named after the set, or else the folder that has most of its sequences."""
    wanted, names = target.benchmark.videos.keys(), (target.benchmark.name.casefold(), target.data.name)
    inner = [root / name for name in subfolders(root) if name not in wanted]
    found = {folder: video_folders(folder) for folder in (root, *inner)}
    counts = {folder: len(wanted & own.keys()) for folder, own in found.items()}
    named = [folder for name in names for folder in inner if folder.name.casefold() == name and counts[folder]]
    fullest = named[:1] or [folder for folder, count in counts.items() if count == max(counts.values())]
    if len(fullest) > 1 and counts[fullest[0]]:
        raise ZvosError(
            f"Both {fullest[0]} and {fullest[1]} have masks for {target.benchmark.name}. "
            f"Name the set after the right one, as in --data {fullest[-1].name}=PATH"
        )
    return fullest[0], found[fullest[0]]


def _lookup(saved: SavedMasks) -> MaskLookup:
    indices = {v.name: {Path(v.frames[i]).stem: i for i in saved.masks.files[v.name]} for v in saved.videos}
    return lambda sequence, frame: saved.mask(sequence, indices[sequence][frame])
