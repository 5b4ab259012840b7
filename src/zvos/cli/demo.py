"""The sweep that the notebook on ablations shows by default."""

import subprocess
import sys
from pathlib import Path


def demo_sweep(folder: str | Path) -> Path:
    """The demo's sweep under `folder`, trained now unless `make demo` has left it there."""
    sweep = Path(folder, "runs", "demo")
    if len(list(sweep.glob("*/scores.json"))) < 2:
        print("Training the demo's networks, which takes a minute or two...")
        command = [sys.executable, "-m", "zvos", "train", "-m", "experiment=demo"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return sweep
