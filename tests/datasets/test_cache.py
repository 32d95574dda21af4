"""The frame cache, and the mosaics' use of it."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import cv2
import numpy as np
import pytest
import torch
from helpers import make_dataset, put, sky, write
from PIL import Image

from mmuav.data.pixels import read_record
from mmuav.data.reading import read_corpus
from mmuav.datasets import cache as caching
from mmuav.datasets.base import BatchRequest
from mmuav.datasets.cache import FrameCache
from mmuav.datasets.mosaics import MosaicDataset
from mmuav.engine.loaders import training_loader
from mmuav.io.images import read_image, read_resized
from mmuav.io.shared_memory import Address, SharedMemory
from mmuav.structures.framing import Framing, resize


@pytest.fixture
def decodes():
    with mock.patch.object(caching, "read_resized", wraps=read_resized) as spy:
        yield spy


@pytest.mark.parametrize("frames", [1, 5, 24])
def test_a_small_cache_stays_bounded_and_right_among_threads(data, frames):
    records = read_corpus(data).splits["train"]
    cache = FrameCache(records, Framing(), (frames + 0.5) * 160 * 128 * 3 / 2**30)
    assert cache.capacity == frames
    images = [read_record(record) for record in records]
    with ThreadPoolExecutor(4) as pool:
        indices = np.random.default_rng(0).integers(24, size=400)
        assert all(pool.map(lambda index: np.array_equal(cache.get(index), images[index]), indices))


def test_a_frame_that_is_replaced_while_it_is_read_is_a_miss(data):
    cache = FrameCache(read_corpus(data).splits["train"], Framing(), 0)
    cache.get(0)
    assert cache._slots.read(0, np.copy) is not None
    assert cache._slots.read(0, lambda row: cache.get(1)) is None


def test_a_pickled_cache_shares_its_frames(data, decodes):
    cache = FrameCache(read_corpus(data).splits["train"], Framing(), 1)
    assert np.array_equal(pickle.loads(pickle.dumps(cache)).get(3), cache.get(3))
    assert decodes.call_count == 1


def test_another_machines_memory_is_not_taken():
    first = SharedMemory(8)
    first.bytes[:] = 1
    assert not SharedMemory(8, [Address(first.address.path, "mmuav-elsewhere")]).bytes.any()
    assert SharedMemory(8, [Address("/proc/0/fd/0", "mmuav-elsewhere"), first.address]).bytes.all()


def mosaics(corpus, cache_gb, epoch=0, done=0, slots=range(32), dataset=None, **config):
    dataset = dataset or MosaicDataset(dict(size=32), cache_gb=cache_gb, split="train", corpus=corpus)
    dataset.threads = 1
    loader = training_loader(dataset, dict(batch_size=32, **config), seed=0)
    loader.sampler.slots = slots
    loader.sampler.position = lambda: (epoch, done)
    loader.sampler.request = lambda step, indices: BatchRequest(0, step, 32, slots, indices)
    return torch.stack([batch["inputs"] for batch in loader]), dataset


def test_an_epoch_of_mosaics_decodes_each_image_once_and_follows_from_the_seed(tmp_path, decodes):
    corpus = read_corpus(make_dataset(tmp_path, 800, 1, (32, 32), sides=(4, 8)))
    whole, dataset = mosaics(corpus, cache_gb=640 * 32 * 32 * 3 / 2**30)
    assert (
        decodes.call_count == len({call.args[0] for call in decodes.call_args_list}) > 750
    )  # a few fall outside the square
    decodes.reset_mock()
    mosaics(corpus, None, epoch=1, dataset=dataset)
    assert decodes.call_count < 600
    # Another cache, resumed, as the last of four ranks, in workers.
    part, _ = mosaics(corpus, cache_gb=0, done=20, slots=range(24, 32), num_workers=2, multiprocessing_context="fork")
    assert torch.equal(part, whole[20:, 24:])


@pytest.mark.parametrize("size", [(1920, 1080), (1921, 1080), (3840, 2160), (1280, 720)])
@pytest.mark.parametrize("kind", ["colour", "grey", "turned", "png"])
def test_decoding_at_a_reduced_size_keeps_a_tiny_object(tmp_path, size, kind):
    image = put(sky(*size), [1201, 601, 1205, 604])
    path = tmp_path / "a.jpg"
    if kind == "png":
        write(path, cv2.imencode(".png", image[600:660, 1200:1280, 0].astype(np.uint16))[1].tobytes())
    else:
        (exif := Image.Exif())[0x0112] = 6 if kind == "turned" else 1
        Image.fromarray(image[..., 0] if kind == "grey" else image).save(path, quality=95, exif=exif)
    full = read_image(str(path))
    wanted = Framing(32 if kind == "png" else 640).scaled_size(*full.shape[1::-1])
    assert np.abs(read_resized(str(path), *wanted).astype(int) - resize(full, *wanted)).max() <= 6
