"""The held-out split travels with a model."""

import json
import re

import pytest
from helpers import sky, write, write_video

from mmuav.data.reading import read_corpus


def stills(root, scenes):
    for scene in scenes:
        write(root / f"images/{scene}.png", sky(160, 128, scene))
        write(root / f"labels/{scene}.txt", "0 .5 .5 .1 .1")
    return root


def val_files(corpus, root):
    return {record.path.removeprefix(str(root)) for record in corpus.splits["val"]}


def test_the_same_files_are_val_after_a_move_and_additions(tmp_path, monkeypatch):
    first = read_corpus(stills(tmp_path / "a", range(10)), split_seed=3)
    assert len(first.held_out) == 2 and all(re.fullmatch("[0-9a-f]{12}", key) for key in first.held_out)
    moved = stills((tmp_path / "a").rename(tmp_path / "b"), range(10, 20))
    monkeypatch.setattr("mmuav.data.holdout.signatures", None)
    again = read_corpus(moved, held_out=first.held_out)
    assert val_files(again, moved) == val_files(first, tmp_path / "a")
    assert (again.held_out, len(again.splits["train"])) == (first.held_out, 18)


def test_other_data_is_split_by_the_seed_or_by_its_own_val(tmp_path):
    keys = read_corpus(stills(tmp_path / "a", range(10))).held_out
    other = stills(tmp_path / "b", range(10, 20))
    assert read_corpus(other, held_out=keys).held_out == read_corpus(other).held_out != keys
    stills(tmp_path / "a/val", [30])
    own = read_corpus(tmp_path / "a", held_out=keys)
    assert (own.held_out, val_files(own, tmp_path)) == ([], {"/a/val/images/30.png"})


@pytest.mark.parametrize("video", [True, False])
def test_whole_sequences_stay_out_at_another_stride(tmp_path, video):
    for scene in range(5):
        frames = [sky(64, 48, scene)] * 4
        write(tmp_path / f"{scene}/IR_label.json", json.dumps(dict(exist=[1] * 4, gt_rect=[[1, 1, 5, 5]] * 4)))
        if video:
            write_video(tmp_path / f"{scene}/IR.mp4", frames)
        for number, frame in enumerate([] if video else frames):
            write(tmp_path / f"{scene}/{number}.bmp", frame)
    first = read_corpus(tmp_path, frame_stride=2, split_seed=3)
    again = read_corpus(tmp_path, held_out=first.held_out)
    assert [record.scene for record in again.splits["val"]] == [first.splits["val"][0].scene] * 4
