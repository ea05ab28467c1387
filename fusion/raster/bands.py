"""What is known of a band, and the tags that it is written as."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rasterio.io import DatasetWriter

WavelengthSource = Literal[
    "spec", "product", "band tags", "imagery tags", "dataset tags", "descriptions"
]


@dataclass(frozen=True)
class Band:
    """What is known of one band. One that is not `good` takes no part in a fit."""

    wavelength_nm: float | None = None
    fwhm_nm: float | None = None
    good: bool = True
    name: str | None = None
    unit: str | None = None
    """Of its physical values."""

    def completed_by(self, other: "Band") -> "Band":
        """With whatever it lacks taken from another account of the band. Either can mark it bad."""
        return Band(
            wavelength_nm=self.wavelength_nm or other.wavelength_nm,
            fwhm_nm=self.fwhm_nm or other.fwhm_nm,
            good=self.good and other.good,
            name=self.name or other.name,
            unit=self.unit or other.unit,
        )


def shared_unit(bands: Sequence[Band]) -> str | None:
    """The unit that every band has, for formats that hold only one."""
    units = {band.unit for band in bands}
    return units.pop() if len(units) == 1 else None


def write_bands(dataset: DatasetWriter, bands: Sequence[Band]) -> None:
    """Tag the bands so that GDAL, QGIS and EnMAP-Box all find their wavelengths."""
    for number, band in enumerate(bands, start=1):
        tags = {"bbl": str(int(band.good))}
        if band.unit:
            dataset.set_band_unit(number, band.unit)
        if band.name:
            dataset.set_band_description(number, band.name)
        if band.wavelength_nm:
            centre = f"{band.wavelength_nm:.10g}"
            tags |= {"wavelength": centre, "wavelength_units": "Nanometers"}
            name = band.name or f"band {number}"
            dataset.set_band_description(number, f"{name} ({centre} Nanometers)")
            # Both IMAGERY keys or neither: with one, EnMAP-Box misreads the width by 1000.
            if band.fwhm_nm:
                tags["fwhm"] = f"{band.fwhm_nm:.10g}"
                dataset.update_tags(
                    number,
                    ns="IMAGERY",
                    CENTRAL_WAVELENGTH_UM=f"{band.wavelength_nm / 1000:.10g}",
                    FWHM_UM=f"{band.fwhm_nm / 1000:.10g}",
                )
        dataset.update_tags(number, **tags)
