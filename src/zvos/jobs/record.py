"""`job.json`: whether the work in a folder may be reused, and keeping the record true while a job runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from zvos.errors import ZvosError
from zvos.files import write_json
from zvos.jobs.config import TrainConfig
from zvos.jobs.job import Job
from zvos.jobs.provenance import Provenance, changes, git_states
from zvos.jobs.signals import Stopped
from zvos.jobs.stages import plan
from zvos.records import FORMAT, as_begun, read_job, settings_of

Record = dict[str, Any]
UNKNOWN = "unknown code and data, from zvos 0.1"


def earlier_work(folder: Path) -> Record:
    """The folder's record, if it holds anything that could be reused."""
    return read_job(folder) if any(folder.rglob("*.ckpt")) else {}


def review(job: Job, folder: Path) -> Record:
    """The record that the job goes on with. It is an error if the folder holds work that the job cannot stand on."""
    made, earlier = job.provenance(), earlier_work(folder)
    if not earlier:
        return {"format": FORMAT, "status": "running", "config": job.plain, "provenance": made}
    record = earlier | {"format": FORMAT, "config": as_begun(job.plain, earlier)}
    before, now = settings_of(earlier), settings_of(record)
    differing = sorted(key for key in {*before, *now} if before.get(key) != now.get(key))
    differing += ["seed"] if earlier["config"]["seed"] != job.config.seed else []
    if differing and (epochs := _epochs_raised_from(earlier, job, differing)):
        record |= {"status": "running", "extended_from": [*earlier.get("extended_from", []), epochs]}
    elif differing:
        raise ZvosError(
            f"{folder} holds a run with other settings ({', '.join(differing[:5])}). "
            "Give another name=, or remove the folder."
        )
    if not (record["provenance"] or record.get("accepted_as")) and record["status"] != "finished":
        return record | {"accepted_changes": [UNKNOWN], "accepted_as": made}
    return accepting(record, made, folder, job.config.accept_changes)


def accepting(record: Record, made: Provenance, folder: Path, accept: bool) -> Record:
    """The record with what has changed since it was made. Unless the user accepts that, a change is an error."""
    standing = record.get("accepted_as") or record["provenance"]
    changed = changes(standing, made) if standing else [UNKNOWN] if accept else []
    if not changed:
        return record
    if not accept:
        more = f" and {len(changed) - 5} more" if len(changed) > 5 else ""
        raise ZvosError(
            f"{folder} was trained before a change to {', '.join(changed[:5])}{more}. Give another name=, "
            "or accept_changes=true to go on with it, which reports will show."
        )
    accepted = list(dict.fromkeys([*record.get("accepted_changes", []), *changed]))
    return record | {"accepted_changes": accepted, "accepted_as": made}


def _epochs_raised_from(earlier: Record, job: Job, differing: list[str]) -> int | None:
    """The earlier epochs of the last stage, if there are now more and nothing else differs."""
    if not set(differing) <= {"train.epochs", f"stages.{job.stages[-1].name}.train.epochs"}:
        return None
    stages = plan(TrainConfig.read(job.plain | {key: earlier["config"][key] for key in ("train", "stages")}))
    before, now = ([stage.settings.train.epochs for stage in each] for each in (stages, job.stages))
    return before[-1] if before[:-1] == now[:-1] and before[-1] < now[-1] else None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise ZvosError(f"Another process is running the job in {folder}") from None
    with lock:
        yield


@contextmanager
def recorded(record: Record, folder: Path) -> Iterator[None]:
    """Keep `job.json` true to what happens. Each start of the job adds the state of git."""
    before, started = record.get("seconds", 0), time.monotonic()
    if (state := git_states()) and state not in record.setdefault("git", []):
        record["git"].append(state)

    def write(status: str, error: str | None = None) -> None:
        seconds = round(before + time.monotonic() - started, 1)
        write_json(folder / "job.json", record | {"status": status, "error": error, "seconds": seconds})

    write("running")
    try:
        yield
    except Stopped:
        write("stopped")
        raise
    except Exception as error:
        write("failed", str(error).strip().splitlines()[-1] if str(error).strip() else type(error).__name__)
        raise
    write("finished")
