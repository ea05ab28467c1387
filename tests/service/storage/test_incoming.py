"""Reading ahead of an upload leaves its bytes and its length as they were sent."""

import numpy as np
import pytest

from service.storage import incoming


@pytest.mark.parametrize("size", [0, 100, 2 * 4096, 300_001])
def test_a_file_holds_exactly_what_was_written(tmp_path, monkeypatch, size):
    for name, stripes in (("_STRIPE", 1), ("_NEAREST", 2), ("_FARTHEST", 8)):
        monkeypatch.setattr(incoming, name, stripes * 4096)
    rng = np.random.default_rng(size)
    data = rng.bytes(size)
    with incoming.IncomingFile(tmp_path / "upload") as file:
        for piece in np.split(
            np.frombuffer(data, np.uint8), np.sort(rng.integers(0, size + 1, 40))
        ):
            file.write(piece.data)
    assert (tmp_path / "upload").read_bytes() == data
