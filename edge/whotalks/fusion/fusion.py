"""Lays the cues' evidence on the trellis, and says who talks and who holds the floor."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.cues.evidence import DirectionEvidence, Evidence, Kind
from whotalks.cues.observation import UNSEEN, Candidates, Observation
from whotalks.cues.posterior import Posterior
from whotalks.fusion.model import Model, Step
from whotalks.fusion.weights import Weights
from whotalks.hearing.silero import BLOCK_S

LIVE_ROWS = 96
"""Three seconds: the latest that evidence can come, and still count."""
TAKEOVER_RATIO = 1.2
"""How much likelier another talker must be to take the floor. More is steadier, and turns later."""
ALSO = 0.3
"""A second talker is told from this probability up. Less tells more overlaps sooner, and invents more."""
KEEPS_FLOOR = 0.7
"""An overlap this probable keeps the floor where it is. More hands it over sooner, and more restlessly."""
ABSTAINS_AFTER_S = 2
# Cues other than the direction are paid for once it has had this much speech to settle a turn and has not, or
# a second talker is this probable, and for CONTESTED_S more. Raising those two saves CPU, and turns later.
SETTLES_S, SUSPECTED_SECOND = 0.2, 0.1
CONTESTED_S = 1
HIDDEN_PRIORS = 4
"""Lips count as hidden once that is so many times likelier than for anyone. Less reads lips more often."""
# Speech is withheld while those who are ignored have this much of it, unless another surely talks too.
IGNORED_SHARE = 0.1
SURELY_TOO = 0.75


class Fusion:
    """Beside the model of all the evidence, it keeps one of each cue alone. Labels come from those."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.model = Model(weights, LIVE_ROWS)
        self._alone: dict[str, Model] = {}
        self._spoke_s: dict[str, float] = {}
        self._direction = self._lips = ""
        """The cues that have given directions, and evidence of synchrony."""
        self._floor, self._ignoring = UNSEEN, False
        self._unsettled_s, self._contested_s = 0.0, -math.inf

    def update(self, step: Step, observation: Observation) -> Posterior:
        audio, candidates = observation.audio, observation.candidates
        self.model.take(step, [each for evidence in step.evidence.values() for each in evidence])
        for cue, evidence in step.evidence.items():
            self._note(cue, evidence, audio.t_s)
        for cue, model in self._alone.items():
            model.take(step, step.evidence.get(cue, ()))
        talking = self.model.trellis.talking()
        if audio.voiced or self._floor not in talking or self._floor in candidates.ignored:
            self._floor = self._holder(talking, candidates)
            ignored = sum(talking.get(key, 0) for key in candidates.ignored)
            self._ignoring = ignored > IGNORED_SHARE and talking[self._floor] < SURELY_TOO
        floor = self._floor
        if not audio.speaking:
            return Posterior(audio, candidates, talking, floor, directed=bool(observation.rig))
        alone = {cue: self._alone[cue].trellis.talking() for cue in self._voting(audio.t_s)}
        hidden = self.model.trellis.hidden(self.model.slots[floor])
        posterior = Posterior(
            audio,
            candidates,
            talking,
            floor,
            also=self._beside(floor),
            ignoring=self._ignoring,
            alone=alone,
            by_direction=alone.get(self._direction, {}) if observation.rig else {},
            by_lips=alone.get(self._lips, {}),
            lips_hidden=hidden > HIDDEN_PRIORS * self._weights.hidden_prior,
            directed=bool(observation.rig),
            rig_proven=bool(observation.rig and observation.rig.proven),
        )
        posterior.contested = self._contested(posterior, observation)
        return posterior

    def _contested(self, posterior: Posterior, observation: Observation) -> bool:
        voiced_s, t_s = BLOCK_S * sum(block.voiced for block in observation.blocks), posterior.audio.t_s
        self._unsettled_s = 0 if posterior.settled else self._unsettled_s + voiced_s
        second = voiced_s and sum(posterior.talking.values()) - 1 > SUSPECTED_SECOND
        if second or self._unsettled_s >= SETTLES_S or not posterior.directed:
            self._contested_s = t_s
        return t_s - self._contested_s < CONTESTED_S

    def _note(self, cue: str, evidence: Sequence[Evidence | DirectionEvidence], t_s: float) -> None:
        if isinstance(last := evidence[-1], Evidence) and last.kind == Kind.OVERLAP:
            return  # It says how many talk, and has no vote on who.
        self._spoke_s[cue] = t_s
        if cue not in self._alone:
            self._alone[cue] = Model(self._weights, LIVE_ROWS)
        if isinstance(last, DirectionEvidence):
            self._direction = cue
        elif not self._lips and last.kind == Kind.SYNCHRONY:
            self._lips = cue

    def _voting(self, t_s: float) -> list[str]:
        return [cue for cue, spoke_s in self._spoke_s.items() if t_s - spoke_s < ABSTAINS_AFTER_S]

    def _beside(self, key: int) -> tuple[int, ...]:
        together = self.model.trellis.beside(self.model.slots[key])
        return tuple(
            sorted((other for other in together if together[other] > ALSO), key=together.__getitem__)[::-1]
        )

    def _holder(self, talking: Mapping[int, float], candidates: Candidates) -> int:
        """Whoever has the floor keeps it through an overlap. What two share counts for neither."""
        floor, claims = self._floor, [key for key in talking if key not in candidates.ignored]
        best = max(claims, key=talking.__getitem__)
        if floor == best or floor not in claims:
            return best
        both = self.model.trellis.beside(self.model.slots[floor])[best]
        takes_over = both < KEEPS_FLOOR and talking[best] - both > TAKEOVER_RATIO * (talking[floor] - both)
        return best if takes_over else floor

    def testimony(self, start_s: float, end_s: float) -> "Testimony":
        """What each cue alone says of a stretch of speech that has just ended."""
        summaries = {cue: self._alone[cue].trellis.summary(start_s, end_s) for cue in self._voting(end_s)}
        talking = {cue: means for cue, (means, _) in summaries.items()}
        lips, lip_log_odds = summaries.get(self._lips, ({}, {}))
        return Testimony(talking.get(self._direction, {}), lips, lip_log_odds, list(talking.values()))

    def unseen_bearings(self, key: int) -> tuple[Floats, Floats] | None:
        """By bearing, the likelihood of an unseen voice, and its prior."""
        model = self.model
        return (model.trellis.bearings(model.slots[key]), model.expected.where[0]) if model.expected else None

    def spectrum(self) -> Floats:
        """The likelihood of anyone's voice by bearing, from 0 to 1, to draw."""
        model = self._alone.get(self._direction, self.model)
        trellis, talking = model.trellis, model.trellis.talking()
        summed = np.sum(
            [talking.get(key, 0) * trellis.bearings(slot) for key, slot in model.slots.items()], axis=0
        )
        return np.asarray((summed - summed.min()) / (summed.max() + 1e-9))


@dataclass(frozen=True, slots=True)
class Testimony:
    """Each candidate's mean probability of talking in a stretch, by single cues, unless they abstain."""

    by_direction: Mapping[int, float]
    by_lips: Mapping[int, float]
    lip_log_odds: Mapping[int, float]
    """By each face's lips in this stretch alone, against someone unseen."""
    by_each: Sequence[Mapping[int, float]]
