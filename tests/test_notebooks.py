"""The notebooks' cells, run in this process: a kernel for each would spend longer on imports than on the cells."""

from itertools import islice
from pathlib import Path

import ipywidgets
import nbformat
import pytest
from PIL import Image

from zvos.inference.sources import open_source

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
*ON_A_CLIP, ON_THE_DEMO = sorted(NOTEBOOKS.glob("*.ipynb"))


@pytest.fixture
def run(monkeypatch):
    def run(path, folder, change_settings=lambda names: None):
        """The notebook's variables, after every widget has drawn a picture at its starting values."""
        code = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        assert not any(cell.outputs or cell.execution_count for cell in code)
        names, pictures = {}, []

        def interact(**controls):
            def draw(function):
                widgets = ipywidgets.interactive(function, {"manual": True}, **controls).kwargs_widgets
                pictures.append(function(**{widget._kwarg: widget.value for widget in widgets}))

            return draw

        monkeypatch.setattr(ipywidgets, "interact", interact)
        monkeypatch.chdir(folder)
        exec(code[0].source, names)
        change_settings(names)
        for cell in code[1:]:
            exec(cell.source, names)
        assert len(pictures) == sum(cell.source.count("@interact") for cell in code)
        assert all(picture._repr_png_().startswith(b"\x89PNG") for picture in pictures)
        return names

    return run


@pytest.mark.parametrize("path", ON_A_CLIP, ids=lambda path: path.stem)
def test_it_needs_no_training_and_opens_on_the_object(run, tmp_path, path):
    def shorten_the_clip(names):
        for index, frame in enumerate(islice(open_source(names["VIDEO"]), 20, 24)):
            Image.fromarray(frame.image).save(tmp_path / f"{index}.jpg")
        names["VIDEO"] = tmp_path

    names = run(path, NOTEBOOKS, shorten_the_clip)
    assert 0.2 < names["x_slider"].value < 0.45  # the rabbit
    assert 0.3 < names["y_slider"].value < 0.8


def test_every_widget_draws_the_demos_sweep(run, demo):
    (demo / "notebooks").mkdir(exist_ok=True)
    run(ON_THE_DEMO, demo / "notebooks")
