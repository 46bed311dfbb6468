"""Where to search for newcomers: everywhere at first, and then where something moves or a voice is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whotalks.base.signals import Box, Frame
from whotalks.seeing.change_map import ChangeMap
from whotalks.seeing.head_finder import HeadFinder
from whotalks.seeing.measurement import Measurement

# The detector needs a face of a twelfth of its square, so far faces need small tiles: this share of the
# picture. Raising it loses far faces, and saves CPU.
TILE_SHARE = 0.467
TILE_OVERLAP = 0.2
SMALLEST_TILE_PX = 140
# The leans at which large squares are also searched: for those who recline, and for a turned camera.
ROLLS_DEG = (70, -70, 180)
# How many times less often those are searched. Raising it saves CPU, and finds such faces later.
ROLLED_RARITY = 4
# Raising it finds far faces sooner after a start or a cut, and makes those frames slower.
SQUARES_PER_FRAME = 4
# How often the picture is compared with the last, and what stirs is searched.
# Raising it saves CPU, and finds walkers later.
COMPARE_EVERY_S = 0.2
# How long each other reason must last for a square to be searched.
# Raising one saves CPU, and finds people later.
STILL_S = 300
CHANGING_S = 60
VOICE_S = 1
# Each search of a square makes the next wait this many times longer, so that bustle does not keep the
# detector running. That wears off over CALMING_S. Raising either saves CPU, and finds newcomers later.
BACK_OFF = 3
CHASE_BACK_OFF = 1.15
CALMING_S = 60
# A search is worth 1 when it is this many times overdue. Raising it yields more to a spent budget.
MOST_OVERDUE = 3


@dataclass(slots=True)
class _Square:
    box: Box
    roll_rad: float = 0.0
    due: float = math.inf
    """Rises with the reasons to search it. It is searched from 1."""
    patience: float = 1.0
    stirred: bool = False
    """Since it was last searched."""

    def wait(self, step_s: float, routine_per_s: float, urgent_per_s: float, eager: bool) -> None:
        self.patience **= math.exp(-step_s / CALMING_S)
        self.due += (
            step_s
            * (routine_per_s + urgent_per_s / (1 if eager else self.patience))
            / (ROLLED_RARITY if self.roll_rad else 1)
        )


def _squares(width: int, height: int) -> list[_Square]:
    """The whole picture, its sides for a face that they cut in half, ever smaller tiles, and rolled ones."""
    longest, shortest = max(width, height), min(width, height)
    whole = Box.around(width / 2, height / 2, longest, longest)
    tops = np.linspace(0, height - shortest, math.ceil(height / shortest)).tolist()
    sides = [Box(x - shortest / 2, y, shortest, shortest) for y in tops for x in (-1, width + 1)]
    large = _tiles(width, height, shortest)
    small = _tiles(width, height, min(TILE_SHARE * math.sqrt(width * height), shortest))
    return [
        *map(_Square, (whole, *large, *sides, *small)),
        *(_Square(box, math.radians(roll_deg)) for box in large or [whole] for roll_deg in ROLLS_DEG),
    ]


def _tiles(width: int, height: int, side: float) -> list[Box]:
    lefts, tops = (
        np.linspace(0, length - side, math.ceil((length - side) / ((1 - TILE_OVERLAP) * side)) + 1).tolist()
        for length in (width, height)
    )
    return [Box(x, y, side, side) for y in tops for x in lefts if side >= SMALLEST_TILE_PX]


class Search:
    """Of one scene. A cut needs a new one."""

    def __init__(self, finder: HeadFinder, size: tuple[int, int]) -> None:
        self._finder, self.size = finder, size
        self._changes, self._squares = ChangeMap(size), _squares(*size)
        self._chase = _Square(self._squares[0].box)
        """The search of whatever moves, wherever that is."""

    @property
    def busy(self) -> bool:
        return self._changes.stirring or any(square.due == math.inf for square in self._squares)

    def watch(
        self, frame: Frame, heads: Sequence[Box], voice_x_px: float | None, now: bool, missing: bool
    ) -> bool:
        """Gather reasons to search, when that is due or `now`. True if this is another scene.

        While someone is `missing`, whatever moves is searched without any back-off.
        """
        changes = self._changes
        step_s = min(abs(frame.t_s - changes.t_s), 1)
        if step_s < COMPARE_EVERY_S and not (now or changes.stirring):
            return False
        is_cut = changes.update(frame.t_s, frame.gray(), heads)
        self._chase.wait(step_s, 0, 1 / COMPARE_EVERY_S, missing)
        for square in self._squares:
            square.stirred = square.stirred or changes.stirring_in(square.box)
        # One newcomer is in only one of the squares that stirred.
        stirring_s = COMPARE_EVERY_S * max(sum(square.stirred for square in self._squares), 1)
        for square in self._squares:
            box = square.box
            voiced = voice_x_px is not None and 0 <= voice_x_px - box.x <= box.width
            routine_s = CHANGING_S if changes.changed_in(box) else STILL_S
            square.wait(step_s, 1 / routine_s, square.stirred / stirring_s + voiced / VOICE_S, missing)
        return is_cut

    def search_whole(self) -> None:
        """Makes the whole picture due at once."""
        self._squares[0].due = math.inf

    def turn(self) -> None:
        """The camera is turning, so earlier searches say nothing of what is in the picture."""
        self.search_whole()
        for square in (self._chase, *self._squares):
            square.patience = 1

    def run(self, frame: Frame, least_worth: float) -> list[Measurement]:
        """What may be heads, in the squares that are due."""
        found = self._run_chase(frame) if self._chase.due >= 1 else []
        least_due = 1 + least_worth * (MOST_OVERDUE - 1)
        due = sorted((each for each in self._squares if each.due >= least_due), key=lambda each: -each.due)
        for square in due[: SQUARES_PER_FRAME if due and due[0].due == math.inf else 1]:
            square.due, square.stirred, square.patience = 0, False, square.patience * BACK_OFF
            box = square.box
            found += self._finder.faces(frame, box, square.roll_rad)
            if not square.roll_rad and box.width <= min(self.size) and 0 <= box.centre[0] <= self.size[0]:
                found += self._finder.outlines(frame, box)
        return found

    def _run_chase(self, frame: Frame) -> list[Measurement]:
        """The cheap models, for someone who walks in."""
        if not (box := self._changes.moving_square()):
            return []
        self._chase.due, self._chase.patience = 0, self._chase.patience * CHASE_BACK_OFF
        return [*self._finder.large_faces(frame, box), *self._finder.outlines(frame, box)]
