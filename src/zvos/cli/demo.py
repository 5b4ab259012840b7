"""What the notebooks show by default."""

import subprocess
import sys
from pathlib import Path

from zvos.data.generated import generate


def demo_sweep(folder: str | Path) -> Path:
    """The demo's sweep under `folder`, trained now unless `make demo` has left it there."""
    sweep = Path(folder, "runs", "demo")
    if len(list(sweep.glob("*/scores.json"))) < 2:
        print("Training the demo's networks, which takes a minute or two...")
        command = [sys.executable, "-m", "zvos", "train", "-m", "experiment=demo"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return sweep


def demo_clip() -> Path:
    """A folder with a generated scene that the demo does not train on."""
    return Path(generate(train=0, dev=0, test=1).test[0].frames[0]).parent
