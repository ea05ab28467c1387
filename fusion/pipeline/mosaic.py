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
from fusion.raster.output import OutputSpec
from fusion.types import Array

_MOST_PLANES = 56


def chosen_bands(output: OutputSpec, count: int) -> Array:
    """The indexes of the bands to write, among the HSI's `count`."""
    return np.array(output.bands) - 1 if output.bands else np.arange(count)


class Mosaic:
    """The tiles' checkpoints, read as one image on the window `output` of the fine grid."""

    def __init__(self, files: Sequence[Path], output: Window) -> None:
        self.output = output
        # The images are dropped, since a mapped file's pages count as the process's memory.
        self.results: dict[Path, TileResult] = {}
        self._spectra: dict[Path, dict[LayerName, Array]] = {}
        for file in files:
            if tile := load(file):
                self.results[file] = deepcopy(replace(tile, weight=np.zeros(0), layers={}))
                self._spectra[file] = {name: c.spectra.copy() for name, c in tile.layers.items()}

    def fused(
        self, bands: Array, window: Window, level: int = 0, out: Array | None = None
    ) -> Array:
        """The result's values, raised to their floor, as (bands, rows, columns) in `out`."""
        image = self.image("fused", bands, window, level, out)
        lifted = any(self._spectra[file]["floor"].any() for file in self._under(window, level))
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
        # Tiles share most of their spectra, and those terms are summed before they are expanded.
        # An overview can span any number of tiles, whose own terms must not each take a plane.
        spectra = [
            np.array(self._spectra[file][layer][bands].T, np.float32)
            for file in self._under(window, level)
        ]
        uses = Counter(row.tobytes() for rows in spectra for row in rows if row.any())
        if len(uses) > _MOST_PLANES:
            uses = Counter(
                {key: count for key, count in uses.most_common(_MOST_PLANES) if count > 1}
            )
        index = {key: plane for plane, key in enumerate(uses)}
        # The last plane is the weight, which carries NaN into the pixels that no tile covers.
        planes = np.zeros((len(index) + 1, *window.shape), np.float32)
        own: list[list[int]] = [[] for _ in spectra]
        for number, (tile, source, place, pool) in enumerate(self._overlaps(window, level)):
            planes[-1][place] += pool(tile.weight[source])
            for term in np.flatnonzero(spectra[number].any(axis=1)).tolist():
                if (plane := index.get(spectra[number][term].tobytes())) is None:
                    own[number].append(term)
                else:
                    planes[plane][place] += pool(tile.layers[layer].coefficients[term][source])

        scale = _per_weight(planes[-1])
        planes *= scale
        image = np.empty((len(bands), *window.shape), np.float32) if out is None else out
        shared = np.frombuffer(b"".join(index) + bytes(4 * len(bands)), np.float32)
        np.matmul(shared.reshape(len(planes), -1).T, flat(planes), out=flat(image))
        again = self._overlaps(window, level) if any(own) else ()
        for (tile, source, place, pool), rows, terms in zip(again, spectra, own, strict=False):
            if terms:
                images = np.array([pool(tile.layers[layer].coefficients[t][source]) for t in terms])
                add_mixed(image[:, *place], rows[terms].T, images * scale[place])
        return image

    def shared_spectra(self, layer: LayerName) -> Array:
        """The spectra of a layer that has the same ones in every tile, as (bands, terms)."""
        return next(iter(self._spectra.values()))[layer].astype(float)

    def planes(self, layer: LayerName, window: Window, level: int = 0) -> Array:
        """The coefficient images that go with `shared_spectra`, with NaN for no data."""
        terms = self.shared_spectra(layer).shape[1]
        sums = np.zeros((1 + terms, *window.shape), np.float32)
        for result, source, place, pool in self._overlaps(window, level):
            images = (result.weight, *result.layers[layer].coefficients)
            for total, image in zip(sums, images, strict=True):
                total[place] += pool(image[source])
        return np.asarray(sums[1:] * _per_weight(sums[0]))

    def _overlaps(
        self, window: Window, level: int
    ) -> Iterator[tuple[TileResult, Window, Window, Pool]]:
        """Each tile under a window: its pixels there, their place, and how they sum into it."""
        overview = Overview(self.output.shape, level)
        for file, shared in self._under(window, level).items():
            place, pool = overview.pooling(shared.relative_to(self.output), window)
            yield load(file), shared.relative_to(self.results[file].window), place, pool

    def _under(self, window: Window, level: int) -> dict[Path, Window]:
        """The tiles under a window, each with the part of the fine grid that it has there."""
        area = Overview(self.output.shape, level).under(window).move(self.output.corner)
        parts = ((file, tile.window.intersect(area)) for file, tile in self.results.items())
        return {file: part for file, part in parts if not part.is_empty}


def _per_weight(weight: Array) -> Array:
    return np.asarray(1 / np.where(weight > 0, weight, np.float32(np.nan)))
