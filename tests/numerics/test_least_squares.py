"""The solver of many small systems, against LAPACK."""

import numpy as np
import pytest

from fusion.numerics.least_squares import solve_each


@pytest.mark.parametrize("size", [1, 4, 12])
def test_each_pixel_gets_the_solution_of_its_own_system(size):
    rng = np.random.default_rng(size)
    roots, sides = rng.standard_normal((50, size, size + 3)), rng.standard_normal((50, size, 2))
    systems = roots @ roots.transpose(0, 2, 1)
    joined = np.concatenate([np.triu(systems), sides], axis=2).transpose(1, 2, 0)
    assert solve_each(joined).transpose(2, 0, 1) == pytest.approx(np.linalg.solve(systems, sides))
