"""A frame stride that suits the data."""

import pytest
from helpers import make_dataset, sky, write, write_video

from mmuav.data.formats.thinning import thin
from mmuav.data.reading import read_corpus


@pytest.mark.parametrize(
    ("frames", "stride", "kept"),
    [
        (range(50_000), 10, 5000),
        (range(3000), 3, 1000),
        (range(300), 1, 300),
        (range(1, 50_000, 2), 10, 5000),
        (range(7, 90_000, 30), 1, 3000),
        (range(0), 1, 0),
    ],
)
def test_the_stride_follows_how_much_is_labelled(frames, stride, kept):
    [numbers], chosen = thin([("train", frames)], None)
    assert (chosen, len(numbers)) == (stride, kept)


def test_sparse_labels_and_a_small_training_set_are_kept_whole():
    assert thin([("train", range(20_000)), ("train", [3, 33, 63])], None)[0][1] == [3, 33, 63]
    assert thin([("train", range(500)), ("val", range(50_000))], None)[1] == 1


def test_the_corpus_says_which_stride_it_took(tmp_path, monkeypatch):
    monkeypatch.setattr("mmuav.data.formats.thinning._ENOUGH_FRAMES", 5)
    write_video(tmp_path / "video/val/clip.mp4", [sky(48, 32)] * 20)
    write(tmp_path / "video/val/clip.txt", "".join(f"{number} 1 2 3 9 9 drone\n" for number in range(20)))
    corpus = read_corpus(tmp_path / "video", frame_stride=None)
    assert (corpus.frame_stride, [record.frame for record in corpus.splits["val"]]) == (4, [0, 4, 8, 12, 16])
    assert read_corpus(make_dataset(tmp_path / "stills", 2, 2), frame_stride=None).frame_stride == 1
