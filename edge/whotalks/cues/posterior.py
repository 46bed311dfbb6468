"""What the fusion has concluded, as the cues and the messages read it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from whotalks.cues.observation import UNSEEN, Candidates
from whotalks.hearing.audio_front_end import AudioFeatures

SURE = 0.9
"""From here up, one cue alone is believed. More gives fewer and cleaner labels, and reads more lips."""
MIXED = 0.25


def doubt(probability: float) -> float:
    """1 for even odds, and 0 for certainty either way: what more evidence about someone is worth."""
    return 2 * math.sqrt(max(probability * (1 - probability), 0))


@dataclass(slots=True)
class Posterior:
    """The mappings are by candidate key. Two can talk, so their probabilities may add up to more than 1."""

    audio: AudioFeatures
    candidates: Candidates
    talking: Mapping[int, float] = field(default_factory=lambda: {UNSEEN: 1.0})
    floor: int = UNSEEN
    """Who holds the floor, of those who are not ignored."""
    also: tuple[int, ...] = ()
    """Who talks at the same time, ignored or not."""
    ignoring: bool = False
    """Whether the voice may well be that of someone who is ignored."""
    alone: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    """The same probabilities by each cue that has lately said something, without the others."""
    by_direction: Mapping[int, float] = field(default_factory=dict)
    by_lips: Mapping[int, float] = field(default_factory=dict)
    """These two are among `alone`, and are empty while they abstain."""
    lips_hidden: bool = False
    """Whether the lips of the one who holds the floor probably do not show their talk."""
    directed: bool = False
    """Whether the microphones can tell a direction."""
    rig_proven: bool = False
    contested: bool = False
    """Whether the direction has lately left it open who talks, or how many, so that other cues must tell."""

    @property
    def mixed(self) -> bool:
        """Whether the sound may well hold two voices, so that it must teach nothing."""
        return sum(self.talking.values()) - 1 > MIXED

    @property
    def settled(self) -> bool:
        """Whether the direction singles out who holds the floor, so that other cues have little to add."""
        return self.audio.speaking and self.by_direction.get(self.floor, 0) > SURE

    @property
    def singled_out(self) -> bool:
        """Whether the direction alone or the lips alone are sure of who holds the floor."""
        return self.settled or (
            self.floor in self.candidates.by_key and self.by_lips.get(self.floor, 0) > SURE
        )
