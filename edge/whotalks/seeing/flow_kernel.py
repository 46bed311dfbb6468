"""Lucas and Kanade's optical flow for a few windows of a small patch. OpenCV's would wake its threads."""

import cython
import numpy as np
from cython.cimports.libc.math import floorf
from cython.cimports.whotalks.base.views import Float2

from whotalks.base.arrays import Floats

ITERATIONS = cython.declare(cython.int, 4)
# A window with no texture keeps the shift that it started from. More steadies it, and hides faint edges.
DAMPING = cython.declare(cython.float, 1)


def flow(
    before: Float2, after: Float2, points: Float2, half_width: cython.int, half_height: cython.int
) -> Floats:
    """How far across and down the window round each point has moved, in samples.

    The patches are first aligned as a whole, and then each window at half and at full resolution.
    """
    if before.shape[0] != after.shape[0] or before.shape[1] != after.shape[1] or points.shape[1] != 2:
        raise ValueError("the patches differ in size, or the points are not pairs")
    small_before, small_after = _halved(before), _halved(after)
    x, y = small_before.shape[1] / 2, small_before.shape[0] / 2
    whole = _refined(
        small_before, small_after, (x, y), (small_before.shape[1], small_before.shape[0]), (0, 0)
    )
    result = np.empty((points.shape[0], 2), np.float32)
    shifts: Float2 = result
    for point in range(points.shape[0]):
        x, y, halves = points[point, 0], points[point, 1], (half_width, half_height)
        rough = _refined(small_before, small_after, (x / 2, y / 2), halves, whole)
        shifts[point, 0], shifts[point, 1] = _refined(
            before, after, (x, y), halves, (2 * rough[0], 2 * rough[1])
        )
    return result


@cython.cfunc
def _halved(patch: Float2) -> Float2:
    small: Float2 = np.zeros((patch.shape[0] // 2, patch.shape[1] // 2), np.float32)
    for row in range(2 * small.shape[0]):
        for column in range(2 * small.shape[1]):
            small[row // 2, column // 2] += patch[row, column] / 4
    return small


@cython.cfunc
def _refined(
    before: Float2,
    after: Float2,
    middle: tuple[cython.float, cython.float],
    halves: tuple[cython.int, cython.int],
    shift: tuple[cython.float, cython.float],
) -> tuple[cython.float, cython.float]:
    """Gauss-Newton steps on one window's shift, over the part of it that lies in both patches."""
    across: cython.float = shift[0]
    down: cython.float = shift[1]
    x, y = cython.cast(cython.int, middle[0]), cython.cast(cython.int, middle[1])
    rows, columns = before.shape[0], before.shape[1]
    for _ in range(ITERATIONS):
        right, lower = cython.cast(cython.int, floorf(across)), cython.cast(cython.int, floorf(down))
        part_x: cython.float = across - right
        part_y: cython.float = down - lower
        xx: cython.float = 0
        yy: cython.float = 0
        xy: cython.float = 0
        x_error: cython.float = 0
        y_error: cython.float = 0
        first: cython.int = max(x - halves[0], 1, -right)
        until: cython.int = min(x + halves[0] + 1, columns - 1, columns - 1 - right)
        for row in range(max(y - halves[1], 1, -lower), min(y + halves[1] + 1, rows - 1, rows - 1 - lower)):
            for column in range(first, until):
                there_y, there_x = row + lower, column + right
                top = after[there_y, there_x] * (1 - part_x) + after[there_y, there_x + 1] * part_x
                foot = after[there_y + 1, there_x] * (1 - part_x) + after[there_y + 1, there_x + 1] * part_x
                error = before[row, column] - top - part_y * (foot - top)
                slope_x = (before[row, column + 1] - before[row, column - 1]) / 2
                slope_y = (before[row + 1, column] - before[row - 1, column]) / 2
                xx, yy, xy = xx + slope_x * slope_x, yy + slope_y * slope_y, xy + slope_x * slope_y
                x_error, y_error = x_error + slope_x * error, y_error + slope_y * error
        damping = DAMPING * (2 * halves[0] + 1) * (2 * halves[1] + 1)
        xx, yy = xx + damping, yy + damping
        across += max(-1, min((yy * x_error - xy * y_error) / (xx * yy - xy * xy), 1))
        down += max(-1, min((xx * y_error - xy * x_error) / (xx * yy - xy * xy), 1))
    return across, down
