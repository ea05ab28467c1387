"""A file has the same bytes whether they pass the page cache or not."""

import errno
import os
import time

import numpy as np
import pytest

from fusion.raster import sink
from fusion.raster.sink import PAGE, Sink, page_aligned

LARGE = 2**40


@pytest.fixture
def direct_writes(tmp_path, monkeypatch):
    """The sizes of the direct writes. `before` runs ahead of each, and may raise."""
    fcntl = pytest.importorskip("fcntl")
    try:
        os.close(os.open(tmp_path / "probe", os.O_CREAT | os.O_WRONLY | os.O_DIRECT))
    except (AttributeError, OSError):
        pytest.skip("this file system has no direct writes")
    pwrite, sizes = os.pwrite, type("Sizes", (list,), {"before": staticmethod(lambda: None)})()

    def spy(file, data, offset):
        if fcntl.fcntl(file, fcntl.F_GETFL) & os.O_DIRECT:
            sizes.append(len(data))
            sizes.before()
        return pwrite(file, data, offset)

    monkeypatch.setattr(os, "pwrite", spy)
    monkeypatch.setattr(sink, "_PIECE_BYTES", 2 * PAGE)
    monkeypatch.setattr(sink, "_GRACE_SECONDS", 1e9)
    return sizes


def write_and_compare(path, size=LARGE):
    block = page_aligned((6 * PAGE,), np.uint8)
    block[:] = np.random.default_rng(0).integers(0, 256, len(block))
    with Sink(path, size) as file:
        file.write(block.data, PAGE)
        file.write(b"an odd tail", 7 * PAGE)
        file.write(b"head", 0)
    assert path.read_bytes() == b"head".ljust(PAGE, b"\0") + block.tobytes() + b"an odd tail"


def test_only_whole_pages_of_a_large_file_go_directly(tmp_path, direct_writes):
    write_and_compare(tmp_path / "small", size=8 * PAGE)
    assert not direct_writes
    write_and_compare(tmp_path / "large")
    assert direct_writes == [2 * PAGE] * 3


def test_a_slow_disk_is_left_to_the_cache(tmp_path, direct_writes, monkeypatch):
    clock = iter(range(0, 10**12, 10**10))
    monkeypatch.setattr(time, "perf_counter", lambda: next(clock))
    write_and_compare(tmp_path / "file")
    assert len(direct_writes) == 1


def test_a_refused_write_goes_through_the_cache(tmp_path, direct_writes):
    def refuse():
        raise OSError(errno.EINVAL, "alignment")

    direct_writes.before = refuse
    write_and_compare(tmp_path / "file")
    assert len(direct_writes) == 1
