import csv
import json
import shutil
import subprocess

import layouts
import numpy as np
import pytest
import torch
from PIL import Image
from runs import zvos
from tiny_networks import BASE, TINY, build

from zvos.checkpoint import Blueprint
from zvos.errors import ZvosError
from zvos.flow.inputs import Inputs
from zvos.reports import cost, page

NASTY = "+cmd|</script><b>$x_1$ & 50%"
FIRST = 100 * 672 / (672 + 192)  # the J of a mask that has only the first of the two objects


def lines(folder):
    with open(folder / "report.csv", encoding="utf-8") as file:
        return {(line["row"], line["data"]): line for line in csv.DictReader(file)}


def first_object(truth, only):
    """The truth, but for the sequences in `only`."""
    top = {name: np.argmax(next(iter(masks.values())).any(axis=1)) + 24 for name, masks in truth.items()}
    keep = {name: np.arange(64)[:, None] < (top[name] if name in only else 64) for name in truth}
    return {name: {stem: mask & keep[name] for stem, mask in masks.items()} for name, masks in truth.items()}


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """Two methods on three sets. The second misses an object in judo, cow and bird."""
    root = tmp_path_factory.mktemp("compare")
    sets = {"DAVIS": layouts.davis17, "ViSal": layouts.visal, "YTO": layouts.youtube_objects}
    for name, write in sets.items():
        truth = write(root / name)
        layouts.predictions(root / "perfect" / name, truth)
        layouts.predictions(root / "partly" / name.lower(), first_object(truth, ("judo", "cow", "bird_0001_001")))
    (root / "published.yaml").write_text("Paper: {DAVIS: {J: 100, F: 84.7}}")
    (root / "attributes.yaml").write_text("camel: [FM]\njudo: [FM, OCC]")
    options = ["--published=published.yaml", "--attributes=DAVIS=attributes.yaml", "--temporal", "--play=judo"]
    zvos(root, "compare", "perfect", f"{NASTY}=partly", *(f"--data={name}" for name in sets), "-o", "out", *options)
    return root / "out"


def test_figures_known_by_construction(compared):
    table = lines(compared)
    ours = [table[f"'{NASTY}", name] for name in ("DAVIS", "ViSal", "YTO")]  # the quote keeps it text
    assert [float(line["J"]) for line in ours] == pytest.approx([(100 + FIRST) / 2] * 3, abs=0.001)
    assert [float(line["J_change"]) for line in ours] == pytest.approx([(FIRST - 100) / 2] * 3, abs=0.001)
    assert float(ours[0]["MAE"]) == pytest.approx(100 * 192 / (64 * 96) / 2, abs=0.001)
    assert [line["marks"] for line in ours] == ["", "only 2 of the split's 17 videos", ""]
    assert (table["Paper", "DAVIS"]["J"], table["Paper", "DAVIS"]["published_J"]) == ("", "100.0")


def test_the_tables_of_a_paper(compared):
    text = (compared / "report.md").read_text("utf-8")
    assert "| Method | DAVIS J mean | DAVIS J recall |" in text
    assert "| perfect | **100.0** |" in text
    assert "| Paper (published) | 100.0 |" in text
    assert "Several labelled objects in DAVIS are scored as one foreground." in text
    assert "Note: only 2 of the split's 17 videos (ViSal)." in text
    assert "| FM (2) | **100.0** | **100.0** | 88.9 |" in text
    assert "| OCC (1) | **100.0** | **100.0** | 77.8 |" in text
    assert "| bird | **100.0** | **100.0** | 77.8 |" in text
    assert r"+cmd\|\</script\>\<b\>\$x_1\$ \& 50%" in text


def test_the_figure_shows_each_method_beside_the_truth(compared):
    assert (compared / "figure.pdf").read_bytes().startswith(b"%PDF")
    picture = np.asarray(Image.open(compared / "figure.png").convert("RGB")).astype(int)
    rows = [(np.abs(picture - colour).max(axis=2) < 4).any(axis=1) for colour in ((40, 220, 90), (255, 45, 110))]
    truth, methods = (np.flatnonzero(found) for found in rows)
    assert truth.max() < methods.min()
    assert np.ptp(methods) > 1.5 * np.ptp(truth)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_with_booktabs_alone_and_fits(compared):
    paper = r"\documentclass[twocolumn]{article}\usepackage{booktabs}\textwidth 7in\begin{document}.\input{report}"
    (compared / "paper.tex").write_text(paper + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    result = subprocess.run(command, cwd=compared, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "Overfull" not in result.stdout


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_sorts_and_plays_in_a_browser(compared):
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        tab, faults = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("request", lambda sent: faults.append(sent.url) if not sent.url.endswith("report.html") else None)
        tab.goto((compared / "report.html").as_uri())

        table = tab.locator("section", has_text="DAVIS by sequence")
        assert table.locator("th[colspan]").all_inner_texts() == ["perfect", NASTY]
        for order in (["judo", "camel"], ["camel", "judo"]):  # as numbers: 77.8 is less than 100.0
            table.locator("button").nth(3).click()
            assert table.locator("tbody th").all_inner_texts() == order

        captions, expect = tab.locator("#player output"), playwright.expect
        tinted = """canvases => canvases.map(canvas => {
            const [plain, own] = [canvases[0], canvas].map(c => c.getContext("2d").getImageData(0, 0, 96, 64).data);
            return plain.filter((level, i) => i % 4 == 2 && level != own[i]).length;
        })"""
        tab.locator("#outline").uncheck()
        tab.locator("#time").press("ArrowRight")
        expect(captions).to_have_text(["00002", "J 100.0", "J 77.8"])
        assert tab.locator("#player canvas").evaluate_all(tinted) == pytest.approx([0, 672 + 192, 672], rel=0.05)
        tab.get_by_label("First method").select_option(index=1)
        expect(captions).to_have_text(["00002", "J 77.8", "J 77.8"])
        tab.get_by_role("button", name="Play").click()
        tab.wait_for_function("document.querySelector('#player output').value == '00004'")
    assert not faults


@pytest.fixture
def davis(tmp_path):
    layouts.predictions(tmp_path / "masks-of-a", layouts.davis16(tmp_path / "DAVIS", frames=3))
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lacking"], "lacking lacks 1 of the 2 sequences of DAVIS: dog"),
        (["fsat"], "The shipped models are fast"),
        (["b=lacking", "b=dark"], "Two methods are called b"),
        (["--baseline=b"], "no method 'b'"),
        (["--frame=dog/0"], "dog has no scored frame 0"),
        (["--frame=bear/1"], "No sequence called 'bear'"),
        (["--encoding=b=ids"], "must start with one of these names"),
        (["dark"], "--encoding dark=on-white"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(davis, arguments, message):
    shutil.copytree(davis / "masks-of-a", davis / "lacking", ignore=shutil.ignore_patterns("dog"))
    layouts.recode(shutil.copytree(davis / "masks-of-a", davis / "dark"), np.logical_not)
    with pytest.raises(ZvosError, match=message):
        zvos(davis, "compare", "masks-of-a", *arguments, "--data=DAVIS", "-o", "out")
    assert not (davis / "out").exists()


def test_a_folder_of_annotations_named_frames_and_the_pages_budget(davis, monkeypatch):
    layouts.recode(shutil.copytree(davis / "masks-of-a", davis / "seed=0"), np.logical_not)
    (davis / "DAVIS/Annotations/db_info.yml").write_text("sequences:\n- {name: dog, attributes: [MB]}\n- {name: camel}")
    monkeypatch.setattr(page, "PLAYER_BYTES", 1000)
    options = ["--encoding=seed=0=on-white", "--frame=dog/2", "--protocol=fbms", "--play=dog"]
    zvos(davis, "compare", "seed=0", "--data=DAVIS/Annotations/480p", "-o", "out", *options)
    assert lines(davis / "out")["seed=0", "DAVIS"]["JF"] == "100.0"
    text = (davis / "out/report.html").read_text("utf-8")
    assert ("dog, frame 00002" in text, "MB (1)" in text, text.count('"truth": ')) == (True, True, 1)


def checkpoint(path, shift=0.0):
    network = build("matnet", mat_layers=0)
    state = {f"network.{key}": value + shift if "bias" in key else value for key, value in network.state_dict().items()}
    spec = {"name": "matnet", "backbone": TINY, "mat_layers": 0, **BASE["matnet"]}
    blueprint = Blueprint(spec, Inputs(32, 64), {"kind": "dis", "size": 32}, 1)
    torch.save({"state_dict": state, "zvos": blueprint.plain()}, path)
    return network


def test_predictions_are_kept_but_never_for_other_weights_or_frames(davis, capsys, monkeypatch):
    monkeypatch.setattr("zvos.reports.figure.write_figure", lambda *_: None)

    def segmented():
        zvos(davis, "compare", "mine.ckpt", "--data=DAVIS", "-o", "out", "--no-cost")
        return [line.split()[1] for line in capsys.readouterr().err.splitlines() if line.startswith("Segmenting")]

    checkpoint(davis / "mine.ckpt")
    assert (segmented(), segmented()) == (["camel", "dog"], [])
    layouts.save(davis / "DAVIS/JPEGImages/480p/dog/00000.jpg", layouts.scene("other", 0)[0])
    assert segmented() == ["dog"]
    layouts.save(next(davis.glob("out/predictions/*/camel/masks/00001.png")), layouts.scene("camel", 1)[1] > 0)
    assert segmented() == ["camel"]
    checkpoint(davis / "mine.ckpt", shift=0.1)
    assert segmented() == ["camel", "dog"]
    with pytest.raises(ZvosError, match="mine needs the frames"):
        zvos(davis, "compare", "mine.ckpt", "--data=DAVIS/Annotations/480p", "-o", "out")


def test_cost_is_counted_and_is_one_for_one_network(davis, monkeypatch):
    for name, value in {"FRAMES": 2, "HEIGHT": 64, "WIDTH": 96}.items():
        monkeypatch.setattr(cost, name, value)
    checkpoint(davis / "a.ckpt", shift=0.1)
    network, products = checkpoint(davis / "b.ckpt").eval(), []
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d | torch.nn.Linear):
            module.register_forward_hook(lambda layer, _, out: products.append(out.numel() * layer.weight[0].numel()))
    network(torch.zeros(1, 1, 3, 32, 64), torch.zeros(1, 1, 2, 16, 32))
    zvos(davis, "compare", "a.ckpt", "b.ckpt", "masks-of-a", "--data=DAVIS", "-o", "out")
    ((parameters, gflops, speed),) = json.loads((davis / "out/cost.json").read_text())["costs"].values()
    assert parameters == sum(parameter.numel() for parameter in network.parameters())
    assert gflops == pytest.approx(2 * sum(products) / 1e9, rel=0.02)
    assert [line["frames_per_second"] for line in lines(davis / "out").values()] == [str(round(speed, 3))] * 2 + [""]


def test_the_leaderboard_comes_out_as_published(samples, tmp_path):
    board = samples / "davis16-leaderboard"
    official = {
        "matnet": (82.4, 94.5, 5.5, 80.7, 90.2, 4.5),
        "andiff": (81.7, 90.9, 2.2, 80.5, 85.1, 0.6),
        "ags": (79.7, 91.1, 1.9, 77.4, 85.8, 1.6),
    }
    zvos(tmp_path, "compare", *(board / name for name in official), "--data", f"DAVIS={board}/annotations", "-o", ".")
    keys = ("J", "J_recall", "J_decay", "F", "F_recall", "F_decay")
    for (name, _), line in lines(tmp_path).items():
        assert [float(line[key]) for key in keys] == pytest.approx(official[name], abs=0.051)
