import csv
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, mmuav, quick_run, refusal, write

from mmuav.apis.comparing import compare
from mmuav.evaluation.plots import literal, plot_runs

RELEASED = ROOT / "tests/released/v1/run"


def test_the_table_has_each_runs_best_scores_and_only_the_keys_that_differ(data, tmp_path, capsys):
    first = quick_run(data, work_dir="runs/=1+1")
    quick_run(data, options={"optim_wrapper.optimizer.lr": 0.002}, steps=3, work_dir="runs/b")
    mine = write(tmp_path / "out/comparison.png", "mine")
    with pytest.warns(UserWarning, match="is kept"):
        mmuav("compare", "runs/=1+1", "runs/b", "--out", "out")
    a, b = csv.DictReader(Path("out/comparison.csv").read_text().splitlines())
    assert [key for key in a if "." in key] == ["optim_wrapper.optimizer.lr", "train_cfg.max_iters"]
    assert (a["run"], a["steps"], b["steps"], b["optim_wrapper.optimizer.lr"]) == ("'=1+1", "2", "3", "0.002")
    assert float(a["mAP_50"]) == round(first.metrics["mAP_50"], 4) and float(a["minutes"]) >= 0
    assert "| 0.002" in capsys.readouterr().out
    assert mine.read_text() == "mine" and Path("out/comparison_2.png").stat().st_size
    assert "weights only" in refusal("compare", "runs/b/best.pth") and "no last.pth" in refusal("compare", "runs")
    assert "inside a dataset" in refusal("compare", "runs/b", "--out", data / "images/val")


def test_a_released_runs_config_is_parsed_and_never_run(tmp_path):
    text = (RELEASED / "config.txt").read_text() + "\nopen('ran', 'w')\nsync_bn = open('ran', 'w')\n"
    for name, rate in (("a", "0.01"), ("b", "0.03")):
        shutil.copytree(RELEASED, name)
        write(tmp_path / name / "config.py", text.replace("'lr': 0.01", f"'lr': {rate}"))
    shutil.copytree(RELEASED, "bare")
    result = compare(["a", "b", "bare"])
    assert [row["optim_wrapper.optimizer.lr"] for row in result.rows] == [0.01, 0.03, "?"]
    row = result.rows[0]
    assert (row["steps"], row["best_step"], row["mAP_50"], row["minutes"]) == (297, 150, 0.7079, 0.22)
    assert sum("." in key for key in row) == 1 and result.notes[0].startswith("bare") and not Path("ran").exists()


def test_curves_are_overlaid_under_legible_names():
    histories = {
        "无人机": [dict(iter=1, seconds=2, loss=3, loss_dfl=1), dict(iter=5, seconds=9, mAP=0.2, mAP_50=0.5)],
        "$b$": [dict(iter=2, seconds=1, loss=4)],
    }
    figure = plot_runs(histories)
    panels = {axes.get_ylabel(): [line.get_xydata().tolist() for line in axes.lines] for axes in figure.axes}
    assert (panels["loss"], panels["mAP"], panels["loss_dfl"]) == (
        [[[1, 3]], [[2, 4]]],
        [[[5, 0.2]], []],
        [[[1, 1]], []],
    )
    assert [text.get_text() for text in figure.legends[0].texts] == [" WuRenJi", literal("$b$")]
