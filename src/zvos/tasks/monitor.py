"""What a job tells an experiment tracker."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lightning.pytorch.loggers import Logger


class Monitor:
    """The default: nothing beyond the job's folder. A tracker overrides the hooks. Only the first process has one."""

    def __init__(self, config: dict[str, Any], folder: Path) -> None:
        self.config, self.folder = config, folder

    def loggers(self, stage: str) -> list[Logger]:
        """Further loggers for a stage."""
        return []

    def results(self, checkpoint: Path, scores: dict[str, Any] | None) -> None:
        """Called once the job has trained and been scored."""

    def close(self, failed: bool) -> None:
        """Called last, whatever happened."""
