"""What a tracked person looks like: enough to know them after an occlusion, and to notice a replacement."""

import math
from collections import deque

import cv2
import numpy as np

from whotalks.base.arrays import Floats
from whotalks.base.signals import Box, Frame
from whotalks.seeing.anatomy import bust, with_hair
from whotalks.seeing.template import SURE_LIKENESS, Template

STRIPES, HEAD_STRIPES, STRIPES_PER_HEAD = 8, 4, 2
# Brightness counts for little beside hue, since it changes as someone walks through a room.
LEVELS_PER_LOG_BRIGHTNESS = 14
# How many earlier views of a head are kept. Raising it forgives more turns of the head, and more swaps.
MOST_VIEWS = 8
# How often the colours are read. Raising it saves CPU, and follows a change of light more slowly.
COLOURS_EVERY_S = 1
# How many readings the clothes are averaged over.
# Raising it steadies them, and follows the light more slowly.
CLOTHES_READINGS = 3
# The distance between clothes that counts for 1 in log-odds. Raising it trusts place above clothes.
CLOTHES_STEP = 3


def colours(frame: Frame, head: Box) -> Floats:
    """The mean colour of each stripe from the hair down to the chest; NaN outside the picture."""
    scale, x, top = 4 * STRIPES_PER_HEAD / head.width, head.centre[0], with_hair(head).y
    crop = frame.rgb(np.array([[scale, 0, 4 - scale * x], [0, scale, -scale * top]]), (8, 4 * STRIPES))
    means = cv2.resize(cv2.cvtColor(crop, cv2.COLOR_RGB2YCrCb), (1, STRIPES), interpolation=cv2.INTER_AREA)
    stripes: Floats = means[:, 0].astype(np.float32)
    stripes[:, 0] = LEVELS_PER_LOG_BRIGHTNESS * np.log(stripes[:, 0] + 10)
    stripes[max(0, math.floor((frame.size[1] - top) * scale / 4)) :] = np.nan
    return stripes


def _colour_distances(one: Floats, other: Floats) -> list[float]:
    """In levels out of 255, for each stripe that both have."""
    return [each for each in np.abs(one - other).sum(axis=1).tolist() if not math.isnan(each)]


def clothes_distance(one: Floats, other: Floats) -> float | None:
    """Between two `colours`; None if too little shows. The worst stripes go, as a turn changes the face's."""
    distances = sorted(_colour_distances(one, other))[:-2]
    return sum(distances) / len(distances) if len(distances) > 2 else None


class Appearance:
    def __init__(self, frame: Frame, head: Box) -> None:
        self.template, self.bust = Template(frame.gray(), head), Template(frame.gray(), bust(head))
        self.clothes = self._colours = colours(frame, head)
        self._colours_s = frame.t_s
        self._views = deque([(self.template, self._colours)], MOST_VIEWS)

    def renew(self, frame: Frame, head: Box, likeness: float, alone: bool) -> float:
        """Take the present view, and return how unlike all recent ones it is.

        `likeness` is that of the template, if it was matched. Clothes are learned only from someone `alone`.
        """
        before, self.template = (self.template, self._colours), Template(frame.gray(), head)
        self.bust = Template(frame.gray(), bust(head))
        likeness = max(likeness, self.template.likeness(before[0]))
        same_view = likeness > SURE_LIKENESS
        if same_view and frame.t_s - self._colours_s < COLOURS_EVERY_S:
            return 0
        self._colours, self._colours_s = colours(frame, head), frame.t_s
        if alone:
            self._learn_clothes()
        if same_view:
            return 0
        views = [(likeness, before[1]), *((self.template.likeness(old), hues) for old, hues in self._views)]
        self._views.append((self.template, self._colours))
        # A turn of the head changes the pattern, and a lamp the colours; another person changes both.
        return min(
            (1 - like) * (2 + sum(_colour_distances(self._colours, hues)[:HEAD_STRIPES]) / HEAD_STRIPES)
            for like, hues in views
        )

    def _learn_clothes(self) -> None:
        known = np.where(np.isnan(self.clothes), self._colours, self.clothes)
        self.clothes = np.where(
            np.isnan(self._colours), known, known + (self._colours - known) / CLOTHES_READINGS
        )
