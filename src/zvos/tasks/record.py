"""`job.json`: a job's status and config."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from zvos.errors import ZvosError
from zvos.files import write_json
from zvos.tasks.monitor import Monitor

FORMAT = 1


def read_job(folder: Path) -> dict[str, Any]:
    """The job's record, or an empty one if it never started."""
    path = folder / "job.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


@contextmanager
def recorded(config: dict[str, Any], folder: Path, monitor_type: type[Monitor]) -> Iterator[Monitor]:
    """Hold the folder, and keep `job.json` and the monitor true to what happens."""
    before, started = read_job(folder).get("seconds", 0), time.monotonic()

    def record(status: str, error: str | None = None) -> None:
        seconds = round(before + time.monotonic() - started, 1)
        write_json(
            folder / "job.json",
            {"format": FORMAT, "status": status, "error": error, "seconds": seconds, "config": config},
        )

    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise ZvosError(f"Another process is running the job in {folder}") from None
    with lock:
        record("running")
        monitor, failed = None, True
        try:
            yield (monitor := monitor_type(config, folder))
            record("finished")
            failed = False
        except Exception as error:
            record("failed", str(error).strip().splitlines()[-1] if str(error).strip() else type(error).__name__)
            raise
        finally:
            if monitor:
                monitor.close(failed)
