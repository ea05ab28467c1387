"""The plan covers the disk that a job takes, and bounds the work that its options ask for."""

import pytest

from fusion.errors import FusionError
from fusion.pipeline.job import Fusion
from fusion.raster.inputs import Inputs, Limits
from fusion.spec import Spec

LINEAR = {"name": "linear"}
PAPER = {"name": "cp", "estimator": "paper"}


def job(bench, workspace, method, limits=None, **spec):
    msi = () if method["name"] == "denoise" else (bench.save(bench.msi),)
    inputs = Inputs((bench.save_hsi(bench.hsi),), msi)
    return Fusion(inputs, Spec.model_validate({"method": method, **spec}), workspace, limits)


def size_of(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


@pytest.mark.parametrize(
    "spec",
    [
        {"method": LINEAR, "output": {"uncertainty": "bands", "consistency": "exact"}},
        {"method": LINEAR | {"dimension": 2}, "hsi": {"bad_bands": list(range(1, 62, 2))}},
        {"method": PAPER | {"rank": 150, "sweeps": 2, "restarts": 1}},
        {"method": {"name": "denoise"}, "output": {"bands": [1]}},
    ],
)
def test_the_plan_covers_what_is_written(bench, tmp_path, spec):
    fusion = job(bench, tmp_path / "scratch", **spec)
    fusion.run(tmp_path / "result", keep_variance=True)
    assert size_of(tmp_path / "scratch") <= fusion.plan.scratch_bytes
    assert size_of(tmp_path / "result") <= fusion.plan.output_bytes


@pytest.mark.parametrize(
    "method", [LINEAR, PAPER, *({"name": n} for n in ("pnp", "cp", "denoise"))]
)
def test_no_limit_on_work_refuses_the_defaults(bench, tmp_path, method):
    fusion = job(bench, tmp_path, method, Limits(max_extra_gflop=1))
    assert fusion.spec.method.extra_flop(fusion.scene, (10_000, 10_000)) == 0


@pytest.mark.parametrize(
    ("method", "limits"),
    [
        (PAPER | {"sweeps": 5000, "restarts": 100, "rank": 200}, Limits()),
        ({"name": "cp", "sweeps": 5000, "rank": 512}, Limits()),
        ({"name": "pnp", "iterations": 200}, Limits(max_extra_gflop=1)),
    ],
)
def test_options_that_ask_for_too_much_work_are_refused(bench, tmp_path, method, limits):
    with pytest.raises(FusionError, match=r"GFLOP .* fewer sweeps") as refusal:
        job(bench, tmp_path, method, limits)
    assert refusal.value.code == "too-large"
