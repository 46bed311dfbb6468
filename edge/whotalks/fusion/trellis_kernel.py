"""A hidden Markov model of who talks: any one candidate, or any two at once.

The trellis has a row for each block of sound, and a column, or slot, for each candidate. Evidence is laid on
the rows of its own time, however late it comes, and the filter runs again from there. The smoother then
carries what came later back to earlier rows. The live service, the reports and the recipe all use this class.

Two things are too large to be part of the state, and are carried beside it, as in an interacting multiple
model filter: the bearing of each candidate's voice, supposing that they talk, and whether their lips are
hidden while they talk, or fidget while they listen.
"""

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.libc.math import exp, expf, expm1, log
from cython.cimports.whotalks.base.views import Double1, Double2, Double3, Float1, Float2, Float3, Int1, Int2

from whotalks.base.arrays import Floats
from whotalks.cues.evidence import Kind
from whotalks.fusion.states import Presence, Slot, Sounding
from whotalks.fusion.weights import Weights
from whotalks.hearing.array_geometry import BEARINGS_DEG

CELLS = cython.declare(cython.int, len(BEARINGS_DEG))
UNSEEN = cython.declare(cython.int, Slot.UNSEEN)
SECOND = cython.declare(cython.int, Slot.SECOND_UNSEEN)
FACELESS = cython.declare(cython.int, Presence.FACELESS)
PAUSE = cython.declare(cython.int, Sounding.PAUSE)
VOICED = cython.declare(cython.int, Sounding.VOICED)
MOTION = cython.declare(cython.int, Kind.MOTION)
SYNCHRONY = cython.declare(cython.int, Kind.SYNCHRONY)
VOICE = cython.declare(cython.int, Kind.VOICE)
OVERLAP = cython.declare(cython.int, Kind.OVERLAP)
# What is carried for each mouth: two probabilities, the habit of each, and the evidence that they leave.
HIDDEN = cython.declare(cython.int, 0)
FIDGETING = cython.declare(cython.int, 1)
HABIT = cython.declare(cython.int, 2)
LOG_ODDS = cython.declare(cython.int, 4)
WANDER_CELLS2_S = cython.declare(cython.double, 20)  # Enough to keep up with someone who walks by.
TINY = cython.declare(cython.double, 1e-15)


@cython.final
@cython.cclass
class Trellis:
    """Rows are numbered from 1, and kept in a ring. A row's place in the ring is called `at`."""

    _rows: cython.long
    _last: cython.long
    _filtered: cython.long  # Rows up to this one are up to date.
    _smoothed: cython.long  # So is the hindsight from this one on.
    _tables: cython.long
    _slots: cython.int  # In use so far.

    # What is given, by row.
    _end_s: Double1
    _step_s: Double1
    _paused_s: Double1
    _sounding: Int1
    _keys: Int2  # One row more than the ring, for the rows to come; `_presence` likewise.
    _presence: Int2
    _evidence: Float3  # By kind and slot.
    _table: Int1  # Which of `_where` holds, or -1.
    _spectra: Float2
    _trust: Float1  # Negative to start the bearings afresh.
    _where: Float3

    # What is worked out, by row. A joint table has one talker on its diagonal, and two above it.
    _predicted: Float3
    _joint: Float3
    _hindsight: Float3
    _bearings: Float3  # By slot and cell: the posterior of the voice's bearing, over its prior.
    _mouths: Double3

    # One step's working values, by slot.
    _before: Double2
    _prior: Double1
    _started: Double1  # Of those who talk now, the share who have just begun.
    _stopped: Double1  # Of those who listen now, the share who have just stopped.
    _talking: Double1
    _fit: Double1  # How well the bearing so far fits the slot's place.
    _direction: Double1  # The likelihood of this block's spectrum.
    _likelihood: Float1
    _change: cython.double
    _join: cython.double
    _end: cython.double

    # As in `Weights`.
    _priors: Double1
    _quirks: Double2  # For HIDDEN and FIDGETING: the prior, and the rate of change.
    _interruptions_per_s: cython.double
    _pause_changes_per_s: cython.double
    _joins_per_s: cython.double
    _overlap_ends_per_s: cython.double
    _renewals_per_s: cython.double
    _habit_per_s: cython.double
    _pause_share: cython.double
    _louder_share: cython.double
    _pause_fade_s: cython.double
    _ownership_power: cython.double
    _spectrum_weight: cython.float
    _spectrum_floor: cython.float

    def __init__(self, weights: Weights, rows: int, slots: int) -> None:
        self._rows, self._slots = rows, 1
        self._end_s, self._step_s = np.full(rows, -np.inf), np.zeros(rows)
        self._paused_s = np.zeros(rows)
        self._sounding, self._table = np.zeros((2, rows), np.intc)
        self._keys, self._presence = np.zeros((2, rows + 1, slots), np.intc)
        self._evidence = np.zeros((rows, len(Kind), slots), np.float32)
        self._spectra, self._trust = np.zeros((rows, CELLS), np.float32), np.zeros(rows, np.float32)
        self._where, self._bearings = np.zeros((2, rows, slots, 0), np.float32)  # See `expect`.
        self._predicted, self._joint, self._hindsight = np.zeros((3, rows, slots, slots), np.float32)
        self._mouths, self._before = np.zeros((rows, slots, LOG_ODDS + 1)), np.zeros((slots, slots))
        self._prior, self._started, self._stopped = np.zeros((3, slots))
        self._talking, self._fit, self._direction = np.zeros((3, slots))
        self._likelihood = np.zeros(CELLS, np.float32)
        self._joint[0, UNSEEN, UNSEEN] = 1
        self._presence[0, UNSEEN] = Presence.UNSEEN
        self.tune(weights)

    def tune(self, weights: Weights) -> None:
        """Takes other weights, and works out every row that is kept again."""
        self._priors = np.array([0, weights.unseen_prior, weights.second_prior, 1, weights.faceless_prior, 1])
        self._quirks = np.array(
            [[weights.hidden_prior, weights.hidden_per_s], [weights.fidgeting_prior, weights.fidgeting_per_s]]
        )
        self._interruptions_per_s = weights.interruptions_per_s
        self._pause_changes_per_s, self._pause_fade_s = weights.pause_changes_per_s, weights.pause_fade_s
        self._joins_per_s, self._overlap_ends_per_s = weights.joins_per_s, weights.overlap_ends_per_s
        self._renewals_per_s, self._habit_per_s = weights.renewals_per_s, weights.habit_per_s
        self._spectrum_weight, self._spectrum_floor = weights.spectrum_weight, weights.spectrum_floor
        self._pause_share, self._ownership_power = weights.pause_share, weights.ownership_power
        self._louder_share = weights.louder_share
        self._redo(self._after(-np.inf))

    # What goes in.

    def append(self, end_s: float, step_s: float, sounding: cython.int) -> None:
        if self._filtered < self._last - self._rows + 2:  # Or the row to go on from would be overwritten.
            self._filter()
        self._last += 1
        at = self._last % self._rows
        self._end_s[at], self._step_s[at], self._sounding[at], self._table[at] = end_s, step_s, sounding, -1
        self._paused_s[at] = (
            0 if sounding == VOICED else self._paused_s[(self._last - 1) % self._rows] + step_s
        )
        self._keys[at, :] = self._keys[self._rows, :]
        self._presence[at, :] = self._presence[self._rows, :]
        self._evidence[at, :, :] = 0

    def seat(self, slot: cython.int, key: cython.int, presence: cython.int, since_s: float) -> None:
        """Gives a slot to a candidate, or frees it, in the rows after `since_s` and in those to come."""
        if not 0 <= slot < self._keys.shape[1]:
            raise IndexError("no such slot")
        self._slots = max(self._slots, slot + 1)
        self._keys[self._rows, slot], self._presence[self._rows, slot] = key, presence
        first = self._after(since_s)
        for row in range(first, self._last + 1):
            at = row % self._rows
            self._keys[at, slot], self._presence[at, slot] = key, presence
            self._evidence[at, VOICE, slot] = self._evidence[at, VOICE, UNSEEN]  # It may be that voice.
            if self._table[at] >= 0:  # Until a later table says where they are, they may be anywhere.
                self._where[self._table[at], slot, :] = self._where[self._table[at], UNSEEN, :]
        self._redo(first)

    def add(self, kind: cython.int, slot: cython.int, start_s: float, end_s: float, per_s: float) -> None:
        """Lays a log-likelihood per second on a span of time."""
        first = row = self._after(start_s)
        while row <= self._last:
            at = row % self._rows
            seconds = min(self._end_s[at], end_s) - max(self._end_s[at] - self._step_s[at], start_s)
            if self._end_s[at] - self._step_s[at] >= end_s:
                break
            self._evidence[at, kind, slot] += per_s * seconds
            row += 1
        self._redo(first)

    def clear_evidence(self) -> None:
        self._evidence[:, :, :] = 0

    def expect(self, where: Float2, slots: Sequence[int]) -> None:
        """For `locate` from now on: each row is how likely its slot's voice is from each bearing."""
        if where.shape[0] != len(slots) or where.shape[1] != CELLS:
            raise ValueError("each slot needs a row over all bearings")
        if not self._tables:  # They are most of its memory, and most models never get a direction.
            shape = self._where.shape[0], self._where.shape[1], CELLS
            self._where, self._bearings = np.zeros(shape, np.float32), np.ones(shape, np.float32)
        self._tables += 1
        table = self._tables % self._rows
        slot: cython.int
        index: cython.int
        for index, slot in enumerate(slots):
            self._where[table, slot, :] = where[index, :]
        self._where[table, SECOND, :] = self._where[table, UNSEEN, :]

    def locate(self, end_s: float, spectrum: Float1, trust: float, afresh: cython.bint) -> None:
        """Gives a block its angular spectrum."""
        row = self._after(end_s - 1e-6)
        if row > self._last or len(spectrum) != CELLS:
            raise ValueError("the spectrum fits no block")
        at = row % self._rows
        self._table[at], self._trust[at] = self._tables % self._rows, -1 if afresh else trust
        self._spectra[at, :] = spectrum
        self._redo(row)

    # What comes out.

    def talking(self) -> dict[int, float]:
        """By key, the probability that each candidate talks now."""
        at = self._filter()
        self._sum_talking(self._joint, at)
        return self._by_key(at, self._talking)

    def beside(self, slot: cython.int) -> dict[int, float]:
        """By key, the probability that each other candidate and this one both talk now."""
        at = self._filter()
        for other in range(self._slots):
            self._talking[other] = self._joint[at, min(slot, other), max(slot, other)] * (other != slot)
        return self._by_key(at, self._talking)

    def hidden(self, slot: cython.int) -> float:
        """That the lips do not show the talk, supposing that their owner talks."""
        return float(self._mouths[self._filter(), slot, HIDDEN])

    def bearings(self, slot: cython.int) -> Floats:
        """The likelihood of each bearing for a slot's voice, supposing that they talk."""
        return np.array(self._bearings[self._filter(), slot]) if self._tables else np.ones(CELLS, np.float32)

    def joints(self) -> tuple[Floats, Floats]:
        """For the recipe, the joint table of every row: as filtered, and in hindsight."""
        self._smooth(self._after(-np.inf))
        rows = slice(1, self._last + 1)
        return np.asarray(self._joint)[rows], np.asarray(self._hindsight)[rows]

    def summary(self, start_s: float, end_s: float) -> tuple[dict[int, float], dict[int, float]]:
        """By key, for a span: the mean probability of talking, in hindsight, and the face's own log-odds."""
        first, until = self._after(start_s), self._after(end_s)
        self._smooth(first)
        means: Double1 = np.zeros(self._slots)
        faces: Double1 = np.zeros(self._slots)
        voiced = 0
        for row in range(first, until):
            at = row % self._rows
            self._sum_talking(self._hindsight, at)
            counts: cython.int = self._sounding[at] == VOICED
            voiced += counts
            for slot in range(self._slots):
                means[slot] += counts * (self._talking[slot] - means[slot]) / max(voiced, 1)
                faces[slot] += self._mouths[at, slot, LOG_ODDS]
        at = (until - 1) % self._rows
        return self._by_key(at, means), self._by_key(at, faces)

    def talk(self, start_s: float, end_s: float) -> list[tuple[int, float, float, float, bool]]:
        """Who talked in a span, in hindsight, as unbroken runs of blocks in the order of their ends.

        Each has a key, a start, an end, a mean probability, and whether a second talker was there too.
        """
        first, runs = self._after(start_s), []
        self._smooth(first)
        one: cython.int = -1
        other: cython.int = -1
        since = first
        until = self._after(end_s)
        for row in range(first, until + 1):
            likeliest = second = -1
            if row < until and self._sounding[row % self._rows] == VOICED:
                likeliest = self._likeliest(row % self._rows)
                second = self._second(row % self._rows, likeliest)
            if max(likeliest, second) != one or min(likeliest, second) != other:
                runs += [self._run(slot, since, row, other >= 0) for slot in (one, other) if slot >= 0]
                one, other, since = max(likeliest, second), min(likeliest, second), row
        return runs

    @cython.cfunc
    def _likeliest(self, at: cython.long) -> cython.int:
        self._sum_talking(self._hindsight, at)
        best: cython.int = 0
        for slot in range(self._slots):
            best = slot if self._talking[slot] > self._talking[best] else best
        return best

    @cython.cfunc
    def _second(self, at: cython.long, first: cython.int) -> cython.int:
        for slot in range(self._slots):
            if slot != first and self._hindsight[at, min(slot, first), max(slot, first)] > 0.5:
                return slot
        return -1

    def _run(
        self, slot: cython.int, first: cython.long, until: cython.long, overlap: bool
    ) -> tuple[int, float, float, float, bool]:
        total: cython.double = 0
        for row in range(first, until):
            self._sum_talking(self._hindsight, row % self._rows)
            total += self._talking[slot]
        at, last = first % self._rows, (until - 1) % self._rows
        start_s = self._end_s[at] - self._step_s[at]
        return self._keys[at, slot], start_s, self._end_s[last], total / (until - first), overlap

    @cython.cfunc
    def _by_key(self, at: cython.long, values: Double1) -> dict[int, float]:
        return {self._keys[at, slot]: values[slot] for slot in range(self._slots) if self._presence[at, slot]}

    @cython.cfunc
    def _sum_talking(self, joints: Float3, at: cython.long) -> cython.void:
        for slot in range(self._slots):
            self._talking[slot] = joints[at, slot, slot]
            for other in range(slot):
                self._talking[slot] += joints[at, other, slot]
                self._talking[other] += joints[at, other, slot]

    @cython.cfunc
    def _after(self, t_s: cython.double) -> cython.long:
        """The first row that ends after this time, of those that can still be worked out again."""
        low: cython.long = max(self._last - self._rows + 2, 1)
        high: cython.long = self._last + 1
        while low < high:
            middle = (low + high) // 2
            if self._end_s[middle % self._rows] > t_s:
                high = middle
            else:
                low = middle + 1
        return low

    @cython.cfunc
    def _redo(self, row: cython.long) -> cython.void:
        self._filtered = min(self._filtered, row - 1)

    # The filter.

    @cython.cfunc
    def _filter(self) -> cython.long:
        """Brings every row up to date, and gives the place of the last."""
        while self._filtered < self._last:
            self._filtered += 1
            self._smoothed = self._last + 1
            at, was = self._filtered % self._rows, (self._filtered - 1) % self._rows
            self._take_rates(at)
            self._carry_over(at, was)
            self._predict(at)
            for slot in range(self._slots):
                if self._presence[at, slot]:
                    self._weigh_mouth(at, slot)
            self._weigh_direction(at)
            self._correct(at)
            if self._table[at] >= 0:
                self._correct_bearings(at)
        return self._last % self._rows

    @cython.cfunc
    def _take_rates(self, at: cython.long) -> cython.void:
        """The turn passes on far more readily in a pause. Nobody joins in during one, and an overlap ends."""
        step_s, voiced = self._step_s[at], self._sounding[at] == VOICED
        changes_per_s = self._interruptions_per_s
        if not voiced:
            changes_per_s = self._pause_changes_per_s / (1 + self._paused_s[at] / self._pause_fade_s)
        self._change = -expm1(-changes_per_s * step_s)
        self._join = -expm1(-self._joins_per_s * step_s) * (1 - self._change) if voiced else 0
        self._end = -expm1(-(self._overlap_ends_per_s + (0 if voiced else changes_per_s)) * step_s)
        total: cython.double = 0
        for slot in range(self._slots):
            self._prior[slot] = self._priors[self._presence[at, slot]] if slot != SECOND else 0
            total += self._prior[slot]
        for slot in range(self._slots):
            self._prior[slot] /= total

    @cython.cfunc
    def _joining(self, at: cython.long, talker: cython.int, newcomer: cython.int) -> cython.double:
        """The probability that the one starts to talk over the other in this step."""
        if newcomer == SECOND:
            return self._join * self._priors[self._presence[at, SECOND]] * (talker == UNSEEN)
        return self._join * self._prior[newcomer] * (newcomer != talker)

    @cython.cfunc
    def _carry_over(self, at: cython.long, was: cython.long) -> cython.void:
        """A face that is found takes its share of the unseen voice. One that is lost hands its own back."""
        before = self._before
        for slot in range(self._slots):
            for other in range(slot, self._slots):
                before[slot, other] = 0
        for slot in range(self._slots):
            for other in range(slot, self._slots):
                one, two = self._heir(at, slot, other), self._heir(at, other, slot)
                before[min(one, two), max(one, two)] += self._joint[was, slot, other]
        for slot in range(self._slots):
            if self._presence[at, slot] and self._presence[was, slot]:
                self._bearings[at, slot, :] = self._bearings[was, slot, :]
                self._mouths[at, slot, :] = self._mouths[was, slot, :]
            elif self._presence[at, slot]:
                before[slot, slot] = before[UNSEEN, UNSEEN] * self._prior[slot] / self._prior[UNSEEN]
                self._bearings[at, slot, :] = self._bearings[was, UNSEEN, :]
                for quirk in range(HABIT):
                    self._mouths[at, slot, quirk] = self._quirks[quirk, 0]
                    self._mouths[at, slot, HABIT + quirk] = self._quirks[quirk, 0]

    @cython.cfunc
    def _heir(self, at: cython.long, slot: cython.int, partner: cython.int) -> cython.int:
        """Who stands for a talker who may have been lost: whom they talked over, or an unseen voice."""
        if self._presence[at, slot]:
            return slot
        return partner if self._presence[at, partner] else UNSEEN

    @cython.cfunc
    def _predict(self, at: cython.long) -> cython.void:
        before, predicted = self._before, self._predicted
        singles: cython.double = 0
        total: cython.double = 0
        for slot in range(self._slots):
            singles += before[slot, slot]
        for slot in range(self._slots):
            begun = self._change * self._prior[slot] * singles
            alone = begun + (1 - self._change) * before[slot, slot]
            talked = before[slot, slot]
            together: cython.double = 0
            for other in range(self._slots):
                if other != slot:
                    pair = before[min(slot, other), max(slot, other)]
                    joins = self._joining(at, other, slot) * before[other, other]
                    joined = self._joining(at, slot, other) * before[slot, slot]
                    both = (1 - self._end) * pair + joins + joined
                    predicted[at, min(slot, other), max(slot, other)] = both
                    alone += self._end / 2 * pair - joined
                    begun, talked, together = begun + joins, talked + pair, together + both
            predicted[at, slot, slot] = alone
            total += alone + together / 2
            self._talking[slot], self._started[slot] = alone + together, begun / (alone + together + TINY)
            self._stopped[slot] = talked - (alone + together - begun)
        for slot in range(self._slots):
            self._stopped[slot] = min(self._stopped[slot] / (max(total - self._talking[slot], 0) + TINY), 1)
            self._talking[slot] /= total

    @cython.cfunc
    def _weigh_mouth(self, at: cython.long, slot: cython.int) -> cython.void:
        """Lips that stay still may be hidden, and lips that keep moving may fidget. So motion alone tells
        ever less as it goes on, and less again from someone who makes a habit of either.
        """
        mouths, step_s = self._mouths, self._step_s[at]
        for quirk in range(HABIT):
            supposed = self._talking[slot] if quirk == HIDDEN else 1 - self._talking[slot]
            renewed = self._started[slot] if quirk == HIDDEN else self._stopped[slot]
            now, habit = mouths[at, slot, quirk], mouths[at, slot, HABIT + quirk]
            habit += (max(now, self._quirks[quirk, 0]) - habit) * self._habit_per_s * step_s * supposed**4
            kept = (1 - renewed) * exp(-self._quirks[quirk, 1] * step_s)
            mouths[at, slot, quirk], mouths[at, slot, HABIT + quirk] = habit + (now - habit) * kept, habit
        moving = exp(self._evidence[at, MOTION, slot])
        hidden, fidgeting = mouths[at, slot, HIDDEN], mouths[at, slot, FIDGETING]
        if_talking, if_listening = (1 - hidden) * moving + hidden, fidgeting * moving + 1 - fidgeting
        mouths[at, slot, FIDGETING] = fidgeting * moving / if_listening
        log_odds = log(if_talking / if_listening) + self._evidence[at, SYNCHRONY, slot]
        if self._sounding[at] == PAUSE:
            # Still lips say nothing here, but lips open before a voice starts.
            mouths[at, slot, LOG_ODDS] = self._pause_share * max(log_odds, 0)
        else:
            mouths[at, slot, HIDDEN], mouths[at, slot, LOG_ODDS] = hidden / if_talking, log_odds

    @cython.cfunc
    def _weigh_direction(self, at: cython.long) -> cython.void:
        """A voice wanders, and echo draws a seen talker's voice anew around their face."""
        table, trust, step_s, likelihood = (
            self._table[at],
            self._trust[at],
            self._step_s[at],
            self._likelihood,
        )
        if table >= 0:
            for cell in range(CELLS):
                likelihood[cell] = (
                    expf(self._spectrum_weight * self._spectra[at, cell]) + self._spectrum_floor
                )
        for slot in range(self._slots):
            self._fit[slot] = self._direction[slot] = 1
            if not (self._presence[at, slot] and self._tables):
                continue
            kept = 1 - self._started[slot]
            if table < 0:
                self._relax(at, slot, kept, 0)
                continue
            # A rig in doubt is not drawn anew with the echo, so then a voice that moves is someone else's.
            renewals_per_s = self._renewals_per_s * trust**2 * (self._presence[at, slot] >= FACELESS)
            kept *= exp(-renewals_per_s * step_s) * (trust >= 0)
            self._relax(at, slot, kept, min(WANDER_CELLS2_S * step_s, 1) / 2)
            fit: cython.float = 0
            direction: cython.float = 0
            for cell in range(CELLS):
                mass = self._bearings[at, slot, cell] * self._where[table, slot, cell]
                fit, direction = fit + mass, direction + mass * likelihood[cell]
            self._fit[slot], self._direction[slot] = fit + TINY, direction / (fit + TINY) + TINY

    @cython.cfunc
    def _relax(
        self, at: cython.long, slot: cython.int, kept: cython.float, spread: cython.float
    ) -> cython.void:
        """Spreads a bearing over the neighbouring cells, and mixes it with its prior."""
        bearings = self._bearings
        left, first = bearings[at, slot, CELLS - 1], bearings[at, slot, 0]
        for cell in range(CELLS):
            here, right = (
                bearings[at, slot, cell],
                bearings[at, slot, cell + 1] if cell < CELLS - 1 else first,
            )
            bearings[at, slot, cell] = kept * (here + spread * (left + right - 2 * here)) + (1 - kept)
            left = here

    @cython.cfunc
    def _correct(self, at: cython.long) -> cython.void:
        """Of two talkers, each face shows its own talk. Each block's direction is of one or the other."""
        weighed, total = self._before, TINY
        overlap = self._evidence[at, OVERLAP, UNSEEN]
        for slot in range(self._slots):
            for other in range(slot, self._slots):
                mass: cython.double = self._predicted[at, slot, other]
                if mass > 0:
                    one, two = self._evidence[at, VOICE, slot], self._evidence[at, VOICE, other]
                    logs = min(one, two) + self._louder_share * abs(one - two)
                    logs += self._mouths[at, slot, LOG_ODDS]
                    mass *= self._fit[slot] * self._either(self._direction[slot], self._direction[other])
                    if other != slot:
                        logs += self._mouths[at, other, LOG_ODDS] + overlap
                        mass *= self._fit[other]
                    mass *= exp(logs)
                weighed[slot, other] = mass
                total += mass
        for slot in range(self._slots):
            for other in range(slot, self._slots):
                mass = weighed[slot, other] / total
                self._joint[at, slot, other] = mass if mass > TINY else 0

    @cython.cfunc
    def _either(self, one: cython.double, other: cython.double) -> cython.double:
        """The likelihood of a block that belongs to either of two talkers."""
        power = self._ownership_power
        return one if one == other else float(((one**power + other**power) / 2) ** (1 / power))

    @cython.cfunc
    def _correct_bearings(self, at: cython.long) -> cython.void:
        """Each bearing learns from the block as far as the block is that talker's."""
        self._sum_talking(self._joint, at)
        for slot in range(self._slots):
            if not self._presence[at, slot]:
                continue
            own: cython.double = self._joint[at, slot, slot] + TINY
            for other in range(self._slots):
                if other != slot:
                    share = self._direction[slot] / (self._direction[slot] + self._direction[other])
                    own += share * self._joint[at, min(slot, other), max(slot, other)]
            own = min(own / (self._talking[slot] + TINY), 1)
            learned: cython.float = own / self._direction[slot] / self._fit[slot]
            kept: cython.float = (1 - own) / self._fit[slot]
            for cell in range(CELLS):
                self._bearings[at, slot, cell] *= learned * self._likelihood[cell] + kept

    # The smoother.

    @cython.cfunc
    def _smooth(self, first: cython.long) -> cython.void:
        at = self._filter()
        if self._smoothed > self._last:
            self._smoothed = self._last
            for slot in range(self._slots):
                for other in range(slot, self._slots):
                    self._hindsight[at, slot, other] = self._joint[at, slot, other]
        while self._smoothed > first:
            at, was = self._smoothed % self._rows, (self._smoothed - 1) % self._rows
            self._smoothed -= 1
            self._take_rates(at)
            self._look_ahead(at)
            self._hand_back(at, was)

    @cython.cfunc
    def _gain(self, at: cython.long, one: cython.int, other: cython.int) -> cython.double:
        """How much likelier a state has proved than was predicted."""
        one, other = min(one, other), max(one, other)
        return self._hindsight[at, one, other] / (self._predicted[at, one, other] + TINY)

    @cython.cfunc
    def _look_ahead(self, at: cython.long) -> cython.void:
        """The transpose of `_predict`."""
        anyone: cython.double = 0
        for slot in range(self._slots):
            anyone += self._prior[slot] * self._gain(at, slot, slot)
        for slot in range(self._slots):
            alone = self._gain(at, slot, slot)
            self._before[slot, slot] = (1 - self._change) * alone + self._change * anyone
            for other in range(self._slots):
                both = self._gain(at, slot, other)
                self._before[slot, slot] += self._joining(at, slot, other) * (both - alone)
                if other > slot:
                    either = (alone + self._gain(at, other, other)) / 2
                    self._before[slot, other] = (1 - self._end) * both + self._end * either

    @cython.cfunc
    def _hand_back(self, at: cython.long, was: cython.long) -> cython.void:
        """The transpose of `_carry_over`, times the filter's own answer."""
        gains, total = self._before, TINY
        for slot in range(self._slots):
            if not self._presence[was, slot]:
                gains[UNSEEN, UNSEEN] += gains[slot, slot] * self._prior[slot] / self._prior[UNSEEN]
        for slot in range(self._slots):
            for other in range(slot, self._slots):
                one, two = self._heir(at, slot, other), self._heir(at, other, slot)
                mass = self._joint[was, slot, other] * gains[min(one, two), max(one, two)]
                self._hindsight[was, slot, other] = mass
                total += mass
        for slot in range(self._slots):
            for other in range(slot, self._slots):
                self._hindsight[was, slot, other] /= total
