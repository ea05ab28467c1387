"""The learning stage: the images' defects, and then the method's model of the scene."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from fusion.calibration.defects.model import Defects
from fusion.calibration.registration import stated_response
from fusion.calibration.search import RADIUS
from fusion.methods.base import Model
from fusion.numerics.threads import one_thread_per_task
from fusion.numerics.windows import Window
from fusion.pipeline.provenance import input_hashes
from fusion.raster.inputs import Inputs
from fusion.scene.sample import draw_sample, primed
from fusion.scene.scene import Scene
from fusion.spec import Spec


@dataclass(frozen=True)
class Learned:
    """What the learning stage leaves."""

    model: Model
    defects: Defects
    sample: list[Window]
    hashes: dict[str, list[str]]
    seconds: float


def learn(scene: Scene, output: Window, spec: Spec, inputs: Inputs) -> Learned:
    """Learn from a sample of the output's ground, and hash the inputs meanwhile."""
    start = time.perf_counter()
    with one_thread_per_task(), ThreadPoolExecutor(1) as pool:
        hashes = pool.submit(input_hashes, inputs)
        defects, scene = _screened(scene, output)
        model, patches = spec.method.learn(scene, output, np.random.default_rng(spec.seed))
    sample = [patch.hsi.fine for patch in patches]
    return Learned(model, defects, sample, hashes.result(), time.perf_counter() - start)


def _screened(scene: Scene, output: Window) -> tuple[Defects, Scene]:
    # With the margin that the method will ask for, so that the sample is read once.
    spatial = stated_response(scene.nominal_response, scene.hsi_spec)
    patches = draw_sample(scene, output, spatial, RADIUS if scene.msi else 0, keep_zeros=True)
    defects = Defects.learn(scene, patches)
    return defects, defects.screened(primed(scene, patches))
