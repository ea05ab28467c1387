"""Draw the manual's picture of each method on Indian Pines: python -m benchmarks.picture"""

import tempfile
from pathlib import Path

import numpy as np
import rasterio
from matplotlib.figure import Figure
from PIL import Image

import cubefuse
from fusion.samples import INDIAN_PINES

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "methods.png"
METHODS = ["linear", "pnp", "cp"]
HSI_COLOURS, MSI_COLOURS = [45, 27, 17], [4, 3, 2]
"""Near infrared, red and green, as indexes of the AVIRIS bands and of Landsat 8's."""
NOISY_SNR_DB = 25
LARGEST_ERROR_PERCENT = 8


def read(path):
    with rasterio.open(path) as raster:
        return raster.read(out_dtype=np.float32)


def colours(image, bands, like):
    """Three bands as (rows, columns, 3), with the contrast that suits the image `like`."""
    low, high = np.percentile(like[bands], [1, 99], axis=(1, 2))
    return ((image[bands].transpose(1, 2, 0) - low) / (high - low)).clip(0, 1)


def error_percent(image, truth):
    """Each pixel's RMS error over the bands, with each band relative to its mean."""
    relative = (image - truth) / truth.mean(axis=(1, 2), keepdims=True)
    return 100 * np.sqrt((relative**2).mean(axis=0))


def main(folder):
    pair = cubefuse.simulate(INDIAN_PINES, folder / "pair")
    noisy = cubefuse.simulate(
        INDIAN_PINES, folder / "noisy", ratio=1, fwhm=0.1, hsi_snr_db=NOISY_SNR_DB
    )
    truth, hsi, msi = map(read, (pair.reference, pair.hsi, pair.msi))
    ratio = truth.shape[1] // hsi.shape[1]
    cubes = {"HSI": hsi.repeat(ratio, axis=1).repeat(ratio, axis=2)}
    for name in METHODS:
        cubes[name] = cubefuse.fuse(pair.hsi, pair.msi, {"method": {"name": name}}).data
    cubes["Noisy cube"] = read(noisy.hsi)
    cubes["denoise"] = cubefuse.fuse(noisy.hsi, spec={"method": {"name": "denoise"}}).data

    figure = Figure(figsize=(11.2, 3.5), layout="constrained")
    top, bottom = figure.subplots(2, len(cubes) + 1, subplot_kw={"xticks": [], "yticks": []})
    top[0].imshow(colours(truth, HSI_COLOURS, truth))
    bottom[0].imshow(colours(msi, MSI_COLOURS, msi))
    top[0].set_title("Truth")
    bottom[0].set_title("MSI")
    for (name, cube), above, below in zip(cubes.items(), top[1:], bottom[1:], strict=True):
        above.imshow(colours(cube, HSI_COLOURS, truth))
        errors = below.imshow(
            error_percent(cube, truth), cmap="magma", vmin=0, vmax=LARGEST_ERROR_PERCENT
        )
        above.set_title(name)
        below.set_title("Its error")
    figure.colorbar(errors, ax=bottom[-1], label="%", extend="max")
    figure.savefig(drawn := folder / "drawn.png", dpi=110)
    Image.open(drawn).convert("RGB").quantize(kmeans=100).save(PICTURE)  # a palette, for its size


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
