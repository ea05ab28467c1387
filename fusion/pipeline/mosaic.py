"""The solved tiles, blended into any window of the output or of its overviews."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np

from fusion.numerics.operators import add_mixed, flat
from fusion.numerics.pooling import Overview, Pool
from fusion.numerics.windows import Window
from fusion.pipeline.checkpoints import load
from fusion.pipeline.solve import LayerName, TileResult
from fusion.types import Array

_MOST_PLANES = 48


class Mosaic:
    """The tiles' checkpoints, read as one image on the window `output` of the fine grid."""

    def __init__(self, files: Sequence[Path], output: Window) -> None:
        self.output = output
        # The images are dropped, since a mapped file's pages count as the process's memory.
        self.results: dict[Path, TileResult] = {
            file: deepcopy(replace(result, weight=np.zeros(0), layers={}))
            for file in files
            if (result := load(file))
        }

    def fused(
        self, bands: Array, window: Window, level: int = 0, out: Array | None = None
    ) -> Array:
        """The result's values, raised to their floor, as (bands, rows, columns) in `out`."""
        image = self.image("fused", bands, window, level, out)
        lifted = any(
            tile.layers["floor"].spectra.any() for tile, *_ in self._overlaps(window, level)
        )
        return image.clip(self.image("floor", bands, window, level) if lifted else 0, np.inf, image)

    def image(
        self,
        layer: LayerName,
        bands: Array,
        window: Window,
        level: int = 0,
        out: Array | None = None,
    ) -> Array:
        """Some bands in a window, which counts overview pixels from the output's corner."""
        parts = [
            (tile.layers[layer], tile.weight, source, place, pool)
            for tile, source, place, pool in self._overlaps(window, level)
        ]
        spectra = [np.array(cube.spectra[bands].T, np.float32) for cube, *_ in parts]
        # Tiles share most of their spectra, and those terms are summed before they are expanded.
        # An overview can span any number of tiles, whose own terms must not each take a plane.
        uses = Counter(row.tobytes() for rows in spectra for row in rows if row.any())
        keys = [key for key, _ in uses.most_common(_MOST_PLANES)]
        # The weight is a term too, and carries NaN into the pixels that no tile covers.
        keys.append(bytes(4 * len(bands)))
        planes, own = np.zeros((len(keys), *window.shape), np.float32), []
        index = {key: place for place, key in enumerate(keys[:-1])}
        for (cube, weight, source, place, pool), rows in zip(parts, spectra, strict=True):
            planes[-1][place] += pool(weight[source])
            surplus = []
            for term in np.flatnonzero(rows.any(axis=1)):
                if (plane := index.get(rows[term].tobytes())) is None:
                    surplus.append(term)
                else:
                    planes[plane][place] += pool(cube.coefficients[term][source])
            if surplus:
                own.append((cube.coefficients, surplus, rows[surplus].T, source, place, pool))

        scale = 1 / np.where(planes[-1] > 0, planes[-1], np.float32(np.nan))
        planes *= scale
        image = np.empty((len(bands), *window.shape), np.float32) if out is None else out
        shared = np.frombuffer(b"".join(keys), np.float32).reshape(len(keys), len(bands))
        np.matmul(shared.T, flat(planes), out=flat(image))
        for coefficients, terms, matrix, source, place, pool in own:
            images = np.array([pool(coefficients[term][source]) for term in terms])
            add_mixed(image[:, *place], matrix, images * scale[place])
        return image

    def shared_spectra(self, layer: LayerName) -> Array:
        """The spectra of a layer that has the same ones in every tile, as (bands, terms)."""
        return np.array(load(next(iter(self.results))).layers[layer].spectra, float)

    def planes(self, layer: LayerName, window: Window, level: int = 0) -> Array:
        """The coefficient images that go with `shared_spectra`, with NaN for no data."""
        terms = self.shared_spectra(layer).shape[1]
        sums = np.zeros((1 + terms, *window.shape), np.float32)
        for result, source, place, pool in self._overlaps(window, level):
            images = (result.weight, *result.layers[layer].coefficients)
            for total, image in zip(sums, images, strict=True):
                total[place] += pool(image[source])
        return np.asarray(sums[1:] / np.where(sums[0] > 0, sums[0], np.float32(np.nan)))

    def _overlaps(
        self, window: Window, level: int
    ) -> Iterator[tuple[TileResult, Window, Window, Pool]]:
        """Each tile under a window: its pixels there, their place, and how they sum into it."""
        overview = Overview(self.output.shape, level)
        area = overview.under(window).move(self.output.corner)
        for file, header in self.results.items():
            if not (shared := header.window.intersect(area)).is_empty:
                place, pool = overview.pooling(shared.relative_to(self.output), window)
                yield load(file), shared.relative_to(header.window), place, pool
