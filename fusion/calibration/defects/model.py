"""The defects of a job's images, the scene without them, and the warnings that name them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusion.calibration.defects.screen import Screen
from fusion.errors import Notice
from fusion.numerics.windows import Window
from fusion.raster.placement import Layer
from fusion.scene.patches import PairPatch
from fusion.scene.scene import Scene
from fusion.types import Array, Mask

Findings = dict[str, int]
"""How many pixels had a bad value, under keys such as `HSI hot-pixels`."""

_CAUSES = {
    "undeclared-fill": "fill that its file does not declare as nodata",
    "flag-values": "flags in place of measurements, as for saturation or fill in one band",
    "hot-pixels": "hot or cold values that no neighbouring band or pixel bears out",
    "dead-detector": "lines of one value in a band, as dead detector elements leave",
}


@dataclass(frozen=True)
class Defects:
    """A screen for the HSI, and one for each layer of the MSI."""

    hsi: Screen
    msi: tuple[Screen, ...]

    @classmethod
    def learn(cls, scene: Scene, patches: Sequence[PairPatch]) -> "Defects":
        """Learn from a sample of the scene as it was delivered."""
        order = np.argsort([band.wavelength_nm or 0 for band in scene.hsi_bands], kind="stable")
        good = np.array([band.good for band in scene.hsi_bands])[order]
        images = [p.padded_hsi.around(p.padded_hsi.fine).image for p in patches]
        hsi = Screen.learn(images, order[good] if good.any() else order, is_hsi=True)
        msi = (
            Screen.learn([s.image for s in group], np.arange(len(group[0].image)), is_hsi=False)
            for group in zip(*(patch.msi for patch in patches), strict=True)
        )
        return cls(hsi, tuple(msi))

    def screened(self, scene: Scene, findings: Findings | None = None) -> Scene:
        """The scene with bad values read as NaN. Each read adds what it met to `findings`."""

        def screen_layer(layer: Layer, screen: Screen) -> Layer:
            def read(window: Window) -> Array:
                found = screen.apply(image := layer.read(window))
                if findings is not None:
                    for cause, count in found.items():
                        key = f"{'HSI' if screen.is_hsi else 'MSI'} {cause}"
                        findings[key] = findings.get(key, 0) + count
                return image

            return replace(layer, read=read)

        unused = self.hsi.flag_bands | self.hsi.junk_bands
        bands = zip(scene.hsi_bands, unused, strict=True)
        return replace(
            scene,
            hsi=screen_layer(scene.hsi, self.hsi),
            msi=tuple(map(screen_layer, scene.msi, self.msi)),
            hsi_bands=tuple(replace(band, good=False) if bad else band for band, bad in bands),
        )

    def warnings(self, scene: Scene, tiles: list[Findings]) -> Iterator[Notice]:
        """One for each cause, from what the tiles met. Tiles overlap, so counts are rough."""
        met = sum(map(Counter, tiles), Counter[str]())
        for code, cause in _CAUSES.items():
            places = [
                f"about {count} {name} pixels"
                for name in ("HSI", "MSI")
                if (count := met[f"{name} {code}"])
            ]
            if places:
                message = f"{' and '.join(places)} hold {cause}; these values count as missing"
                yield Notice(code=code, message=message)
        flags = _named("HSI", scene.hsi, self.hsi.flag_bands)
        for layer, screen in zip(scene.msi, self.msi, strict=True):
            flags += _named("MSI", layer, screen.flag_bands)
        if flags:
            message = f"{' and '.join(flags)} hold a few values, as flags do, and were not used"
            yield Notice(code="flag-bands", message=message)
        for junk in _named("HSI", scene.hsi, self.hsi.junk_bands):
            message = f"{junk} hold only noise, as where the air absorbs, and were not used"
            yield Notice(code="junk-bands", message=message)


def _named(name: str, layer: Layer, marks: Mask) -> list[str]:
    numbers = np.array(layer.band_indexes)[marks] + 1
    return [f"{name} bands {', '.join(map(str, numbers))}"] if len(numbers) else []
