import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from whotalks.base.scaling_kernel import bilinear
from whotalks.base.signals import Box


@pytest.mark.parametrize(
    "crop",
    [Box(3.3, 7.6, 20.5, 11.2), Box(0.2, 0.7, 63.1, 35.9), Box(-2.5, 30.5, 80, 9), Box(5, 5, 0.5, 0.5)],
)
@pytest.mark.parametrize("turned", [False, True])
def test_a_crop_is_scaled_as_the_formula_says(crop, turned):
    plane = np.random.default_rng(0).integers(0, 256, (37, 64), np.uint8)
    plane = plane.T[::-1] if turned else plane
    ys = crop.y + (np.arange(26) + 0.5) * crop.height / 26 - 0.5
    xs = crop.x + (np.arange(46) + 0.5) * crop.width / 46 - 0.5
    expected = map_coordinates(plane * 1.0, np.meshgrid(ys, xs, indexing="ij"), order=1, mode="nearest")
    assert np.abs(bilinear(plane, crop, (46, 26)) - expected).max() < 1.5
