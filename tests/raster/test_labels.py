"""What the HSI says of its bands and its date reaches every form of the result."""

import pytest
import rasterio
import xarray

import cubefuse
from fusion.raster.band_tags import parse_band, quantity_with_unit
from tests.pairs import Bench


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"wavelength": "620-670nm"}, (645, 50)),
        ({"wavelength": "0.62 to 0.67"}, (645, 50)),
        ({"wavelength": "620 nm - 670 nm", "fwhm": "40"}, (645, 40)),
        ({"wavelength": "620-670nm", "center_wavelength": "0.65"}, (650, 50)),
        ({"wavelength": "6.2e-1"}, (620, None)),
        ({"wavelength": quantity_with_unit("Red 620-670 nm")}, (645, 50)),
        ({"wavelength": quantity_with_unit("band 1 - 450 nm")}, (450, None)),
    ],
)
def test_a_range_gives_its_centre_and_width(tags, expected):
    band = parse_band(tags)
    assert (band.wavelength_nm, band.fwhm_nm) == expected


def test_names_units_and_the_date_are_carried(tmp_path):
    bench = Bench(tmp_path)
    hsi = bench.save_hsi(bench.hsi)
    with rasterio.open(hsi, "r+") as file:
        file.set_band_description(1, "Coastal, blue")
        file.units = ["W/m2/sr/um"] * file.count
        file.update_tags(DATE_ACQUIRED="2015-09-15")
    result = cubefuse.fuse(hsi, bench.save(bench.msi), {"method": {"name": "linear"}})
    origin = {"acquisition_time": "2015-09-15", "software": "cubefuse", "method": "linear"}

    with rasterio.open(result.path) as file:
        assert file.descriptions[0].startswith("Coastal, blue (")
        assert file.units[0] == "W/m2/sr/um"
        assert origin.items() <= file.tags().items()
    header = result.save(tmp_path / "out.hdr")[0].read_text()
    for text in ("Coastal; blue,", "data units = W/m2/sr/um", "acquisition time = 2015-09-15"):
        assert text in header
    with xarray.open_dataset(result.save(tmp_path / "out.nc")[0]) as saved:
        for array in (saved.fused, result.to_xarray()):
            assert array.band_name[0] == "Coastal, blue"
            assert (origin | {"units": "W/m2/sr/um"}).items() <= array.attrs.items()
