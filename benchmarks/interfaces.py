"""Every feature through HTTP, the command line and Python: python -m benchmarks.interfaces

The smallest scene is Indian Pines, and the others are the same mirrored outwards. The last has ten
times the pixels of the second; arguments name other sides. HTTP counts from the first uploaded byte
to `successful`, a command from its start to its exit, and Python the call.
"""

import json
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import rasterio.shutil

import cubefuse
from benchmarks.common import print_table
from fusion.bounds.compute import compute_bounds
from fusion.bounds.request import BoundsRequest
from fusion.samples import INDIAN_PINES
from tests import conditions
from tests.machines import Pair, Service
from tests.pairs import wavelengths_of
from tests.rasters import coarse, read_raster, write_raster

SIDES = (144, 288, 912)
JOBS = {
    "linear": ({"method": {"name": "linear"}}, {}),
    "pnp": ({}, {}),
    "cp": ({"method": {"name": "cp"}}, {}),
    "denoise": ({"method": {"name": "denoise"}}, {"hsi": "reference", "msi": None}),
    "pnp, spectral prior": ({"method": {"priors": ["spectral"]}}, {}),
    "pnp, dictionary": ({"method": {"priors": ["dictionary"]}}, {}),
    "pnp, auto components": ({"method": {"components": "auto"}}, {}),
    "pnp, training": ({}, {"training": "reference"}),
    "pnp, reference": ({}, {"reference": "reference"}),
    "pnp, cloud mask": ({}, {"msi_mask": "clouds"}),
    "pnp, imperfect pair": ({}, {"hsi": "displaced", "msi": "hazy"}),
    "pnp, zipped ENVI": ({}, {"hsi": "envi"}),
    "pnp, no guide": ({"method": {"guide": False}}, {}),
    "pnp, exact consistency": ({"output": {"consistency": "exact"}}, {}),
    "pnp, uncertainty of each band": ({"output": {"uncertainty": "bands"}}, {}),
    "pnp, int16 and zstd": ({"output": {"dtype": "int16", "compression": "zstd"}}, {}),
}
"""Each one's spec, and the files that differ from a plain pair's."""
VIEWS = ("fused.tif", "uncertainty.tif", "item.json", "spectrum?row=50&column=50", "rgb.png")


def seconds(call, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def command(*arguments):
    subprocess.run([sys.executable, "-m", "service", *arguments], check=True, capture_output=True)


def job_seconds(service, pair, spec, roles, repeats):
    roles = {"hsi": "hsi", "msi": "msi"} | roles
    files = {role: pair[name] for role, name in roles.items() if name}
    (spec_file := pair.folder / "job.json").write_text(json.dumps(spec))
    parts, jobs = files | {"spec": spec_file}, []
    hsi, msi = files.pop("hsi"), [files.pop("msi")] if "msi" in files else []
    options = [f"--{role.replace('_', '-')}={path}" for role, path in files.items()]

    def over_http():
        with ExitStack() as stack:
            form = {part: stack.enter_context(path.open("rb")) for part, path in parts.items()}
            jobs.append(service.submit(form))
        assert service.wait(jobs[-1])["status"] == "successful"

    times = [seconds(over_http, repeats)]
    for job in jobs:
        service.http.delete(f"/v1/jobs/{job}")
    with tempfile.TemporaryDirectory() as out:
        words = ("fuse", hsi, *msi, *options, "--spec", spec_file, "-o", f"{out}/fused.tif")
        times.append(seconds(partial(command, *words), repeats))
    return [
        *times,
        seconds(lambda: cubefuse.fuse(hsi, msi or None, spec, **files).close(), repeats),
    ]


def bounds_seconds(service, folder, side):
    sizes = {"rows": side, "columns": side, "hsi_rows": side // 4, "hsi_columns": side // 4}
    request = {
        "dimensions": sizes | {"bands": 184, "msi_bands": 7, "rank": 10},
        "noise": {"hsi_snr_db": [20, 30, 40], "msi_snr_db": 35},
        "operators": {"kind": "wald"},
    }
    (file := folder / "bounds.json").write_text(json.dumps(request))
    return [
        seconds(lambda: service.http.post("/v1/bounds", json=request).raise_for_status()),
        seconds(partial(command, "bounds", file)),
        seconds(partial(compute_bounds, BoundsRequest.model_validate(request))),
    ]


def write_variants(pair, cube):
    """The inputs that `simulate` does not make."""
    clouds = np.hypot(*np.indices(cube.shape[1:]) % 144 - 50) < 25
    write_raster(pair["clouds"], clouds[None].astype(np.uint8))
    real = conditions.Pair.clean(cube / cube.max(), wavelengths_of(), 4)
    real = conditions.gain_and_haze(conditions.relief(conditions.second_detector(real)))
    write_raster(pair["displaced"], np.float32(real.hsi()), coarse(4))
    write_raster(pair["hazy"], np.float32(real.msi()))
    rasterio.shutil.copy(pair["hsi"], pair.folder / "scene.img", driver="ENVI")
    with zipfile.ZipFile(pair["envi"], "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("scene.img", "scene.hdr"):
            archive.write(pair.folder / name, name)


def python_rows(pair):
    arrays = read_raster(pair["hsi"]), read_raster(pair["msi"])
    yield ["pnp, arrays in and out", "", "", seconds(lambda: cubefuse.fuse(*arrays).data)]
    with cubefuse.fuse(pair["hsi"], pair["msi"]) as result, tempfile.TemporaryDirectory() as out:
        for name in ("sharp.tif", "sharp.hdr", "sharp.nc"):
            yield [f"save {name}", "", "", seconds(partial(result.save, Path(out, name)))]
        yield ["to_xarray", "", "", seconds(result.to_xarray)]


def rows(service, folder, side):
    pair, repeats = Pair(folder), 3 if side == SIDES[0] else 1
    cube = np.pad(read_raster(INDIAN_PINES), [(0, 0), *[(0, side - 144)] * 2], "symmetric")
    file = write_raster(folder / "cube.tif", np.float32(cube), wavelengths=wavelengths_of())
    by_command = seconds(partial(command, "simulate", file, "-o", folder))
    yield ["simulate", "", by_command, seconds(partial(cubefuse.simulate, file, folder))]
    write_variants(pair, np.float32(cube[:, :side, :side]))
    for name, (spec, roles) in JOBS.items():
        yield [name, *job_seconds(service, pair, spec, roles, repeats)]
    yield from python_rows(pair)
    yield ["bounds", *bounds_seconds(service, folder, side)]

    post, form = service.http.post, pair.form()
    yield ["plan", seconds(lambda: post("/v1/plans", files=form).raise_for_status())]
    urls = {role: {"urls": [pair[role].as_uri()]} for role in ("hsi", "msi")}

    def by_address():
        assert service.wait(post("/v1/jobs", json=urls).json()["id"])["status"] == "successful"

    yield ["pnp, by address", seconds(by_address)]
    hsi = pair["hsi"].read_bytes()
    yield ["stored raster", seconds(lambda: post("/v1/rasters", content=hsi).raise_for_status())]
    service.wait(job := service.submit(form))

    def download(view):
        with service.http.stream("GET", f"/v1/jobs/{job}/{view}") as reply:
            sum(map(len, reply.raise_for_status().iter_raw()))

    for view in VIEWS:
        yield [view.partition("?")[0], seconds(partial(download, view))]


if __name__ == "__main__":
    for side in map(int, sys.argv[1:] or SIDES):
        with (
            tempfile.TemporaryDirectory() as scratch,
            Service(Path(scratch), sources=Path(scratch).as_uri()) as running,
        ):
            title = f"Seconds for {side} x {side} x 184, at ratio 4"
            columns = ["feature", "HTTP", "command", "Python"]
            print_table(title, columns, rows(running, Path(scratch), side))
