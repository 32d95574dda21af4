import argparse
import csv
import json
import shutil
import signal
import statistics
import time
from types import SimpleNamespace

import pytest
from helpers import mmuav, refusal, write

from mmuav.apis.reproduce import running, timing
from mmuav.apis.reproduce.run import Run, compose
from mmuav.apis.reproduce.table import read_table
from mmuav.checkpoints.format import read_checkpoint
from mmuav.cli import test as test_command
from mmuav.data.reading import read_corpus
from mmuav.engine.config import load_config
from mmuav.zoo import CONFIGS

TINY = """
_base_ = "mmuav::kestrel/kestrel_n.py"
model = dict(backbone=dict(widths=[8, 8, 16, 16]), neck=dict(out_channels=[16, 16]))
train_dataloader = dict(batch_size=4, dataset=dict(crops_per_image=1))
"""
TABLE = """
title: Mine
paper_data: elsewhere
rows:
- {name: broken, config: broken.py}
- {name: "=1+1 | <b>", config: tiny.py, paper: {mAP: 0.5}}
- {name: absent, paper: {mAP: 0.25}}
"""


@pytest.fixture
def table(tmp_path):
    write(tmp_path / "tiny.py", TINY)
    write(tmp_path / "broken.py", TINY.replace("widths=", "breadths="))
    return write(tmp_path / "mine.yml", TABLE)


def rows(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def test_a_signal_or_a_failed_row_loses_nothing_and_finished_runs_are_kept(table, data, tmp_path, monkeypatch):
    """One story, as each run costs two processes."""
    command, out = ["reproduce", table, "--data", data, "--out", "out", "--steps", 60], tmp_path / "out"
    run, signals = out / "runs/tiny/seed_0", [signal.SIGTERM]

    def signal_once_saved(seconds):
        time.sleep(0.02)
        if signals and (run / "last.pth").exists():
            signal.raise_signal(signals.pop())

    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(running, "time", SimpleNamespace(sleep=signal_once_saved))
        mmuav(*command, "--rows", "tiny")
    assert stop.value.code == 128 + signal.SIGTERM and read_checkpoint(run / "last.pth")["meta"]["iter"] < 60

    assert "broken, seed 0" in refusal(*command, "--jobs", 2)
    assert "Resumed" in (run / "output.log").read_text() and rows(out / "mine.csv")[1]["seeds"] == "1"

    first = (out / "runs/tiny/seed_0/last.pth").stat().st_mtime_ns
    mmuav(*command, "--seeds", 2, "--rows", "tiny", "--processes", 2)
    assert (out / "runs/tiny/seed_0/last.pth").stat().st_mtime_ns == first
    assert read_checkpoint(out / "runs/tiny/seed_1")["meta"]["seed"] == 1
    broken, tiny, absent = rows(out / "mine.csv")
    scores = [json.loads(path.read_text())["mAP"] for path in out.glob("runs/tiny/*/test/metrics.json")]
    assert (float(tiny["mAP"]), float(tiny["mAP_std"])) == (statistics.mean(scores), statistics.stdev(scores))
    assert (tiny["row"], tiny["seeds"], tiny["paper_mAP"]) == ("'=1+1 | <b>", "2", "0.5") and float(tiny["fps"]) > 0
    assert "breadths" in broken["note"] and (absent["note"], absent["mAP"], absent["paper_mAP"]) == (
        "not built",
        "",
        "0.25",
    )
    page = (out / "mine.md").read_text("utf-8")
    assert r"| =1+1 \| \<b\> | 2 |" in page and "60 steps" in page and (out / "mine.png").stat().st_size
    assert "another train_cfg" in refusal(*command[:-1], 61, "--rows", "tiny")


def test_rows_are_timed_in_turns_and_again_when_one_is_added(trained, data, tmp_path, monkeypatch):
    def scored(name):
        shutil.copytree(trained, tmp_path / name)
        shutil.copy(trained / "config.py", tmp_path / name / "asked.py")
        write(tmp_path / name / "test/metrics.json", '{"mAP": 0.5}')
        return Run(tmp_path / name)

    calls, frames = [], read_corpus(data).splits["val"][:2]
    monkeypatch.setattr(timing, "Detector", lambda folder: lambda frame: calls.append(folder.name))
    first, other_seed, second, damaged = map(scored, ["a", "a1", "b", "c"])
    for _ in range(2):
        timing.time_rows([[Run(tmp_path / "unscored"), first, other_seed]], frames)
    assert calls == ["a"] * 4
    write(damaged.folder / "best.pth", "not weights")
    timing.time_rows([[first], [damaged], [second]], frames)
    assert calls[4:] == ["a", "b"] * 4 and second.figures["fps"] > 0 and "best.pth" in damaged.failure


@pytest.mark.parametrize("name", [path.stem for path in sorted((CONFIGS / "tables").glob("*.yml"))])
def test_the_papers_tables_name_real_configs(name):
    table = read_table(name)
    assert table.recipe.is_file() and all(row.config.is_file() for row in table.chosen(None))
    assert all(0 < row.paper.get("mAP_50", 0.5) < 1 for row in table.rows)


def test_a_run_is_tested_on_the_data_that_it_validated_on(tmp_path):
    options = {"data.paths": ["a", "b"], "data.class_map": ["kite="], "data.frame_stride": 5, "data.split_seed": 3}
    (run := Run(tmp_path)).prepare(load_config("kestrel_n", options), "coco")
    test_command.add_arguments(parser := argparse.ArgumentParser())
    args = parser.parse_args(run.commands(1)[1][4:])
    assert (args.data, args.class_map, args.frame_stride, args.split_seed) == tuple(options.values())


def test_a_row_takes_its_tables_recipe():
    table = read_table("rescbam_7")
    config = compose(table.chosen(["yolov10n"])[0].config, table.recipe, {})
    assert (config.model, config.optim_wrapper.optimizer.type) == (load_config("yolov10n").model, "Adam")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a table"),
        ("rows: [a]", "not a table"),
        ("rows: [{name: a, config: nowhere}]", "nowhere"),
        ("rows: [{name: a, config: yolov11, paper: {AP: 1}}]", "['AP']"),
        ("rows: [{name: a, config: yolov11}, {name: b, config: yolov11}]", "same file name"),
    ],
)
def test_a_bad_table_is_named(data, tmp_path, text, message):
    said = refusal("reproduce", write(tmp_path / "bad.yml", text), "--data", data)
    assert "bad.yml" in said and message in said and not (tmp_path / "work_dirs").exists()
