"""Cuts speech into segments of one talker each, and embeds them where that can change an answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.base.budget import Budget
from whotalks.base.jobs import Jobs
from whotalks.base.signals import RATE_HZ
from whotalks.cues.posterior import SURE, doubt
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.hearing.voice_windows import RESTART_PAUSE_S
from whotalks.people.embeddings import Voiceprints
from whotalks.people.gallery import KEPT_LOG_ODDS, SURE_LOG_ODDS
from whotalks.people.person import Identity
from whotalks.people.places import TURN_PAUSE_S, same_place, same_turn
from whotalks.people.prints import model, voiceprint
from whotalks.people.profiles import Timeline, Trace
from whotalks.people.registry import ENOUGH_S, Registry
from whotalks.people.speech import Voice, Voiceprint, VoiceScores
from whotalks.people.voice_scores import voice_scores

VOICEPRINT_MS_PER_S = 10
SHORTEST_PIECE_S, PIECE_S = 0.5, 0.9
"""A turn's first print comes early to settle it, and its last takes what is left. Longer ones are better."""
CLEAN_SHARE = 0.7
"""How much of a piece must be one talker alone for it to be learned. Raising it learns less, and purer."""
KNOWN_S = 6.0
"""Of a voice, no more is learned. Raising it costs work, and tells similar voices apart a little better."""
UNSEEN_CHECK_S = 3.0
"""Between prints of a known voice out of sight. Raising it saves work, and misses changes with no pause."""
HINDSIGHT_ROUNDS = 2


@dataclass(slots=True)
class _Piece:
    """The speech since the last piece was cut."""

    due_s: float = SHORTEST_PIECE_S
    blocks: list[Floats] = field(default_factory=list)
    seconds: float = 0.0
    alone_s: float = 0.0
    sure_s: float = 0.0
    doubt_s: float = 0.0
    """The expected time in which someone else talks."""


class VoiceIdentifier:
    def __init__(
        self,
        registry: Registry,
        voiceprints: Voiceprints | None,
        jobs: Jobs,
        budget: Budget,
        facing: Callable[[], list[Trace]],
        learns: bool,
    ) -> None:
        """`facing` gives the tracks whose faces show. Unless it `learns`, voices only keep guests' ids."""
        self._registry, self._voiceprints, self._jobs, self._budget = registry, voiceprints, jobs, budget
        self._facing, self._learns = facing, learns
        self._piece = _Piece()
        self._voice: Voice | None = None
        self._segment: Trace | None = None
        self._since_s = self._checked_s = self.discard_before_s = -math.inf
        self._doubted_s = 0.0
        """Speech whose talker was in doubt. As much again is learned, to be ready for the next doubt."""
        self._silent: list[Trace] = []
        """Those whose faces showed when the segment began."""
        self._scores: VoiceScores | None = None
        self.timeline = Timeline()

    def listen(self, audio: AudioFeatures, voice: Voice | None) -> VoiceScores | None:
        if voice is None:
            if self._voice:
                self.restart()
        elif audio.samples is not None or audio.by_lips:
            self._extend(audio, voice)
        ending = audio.pause_s > RESTART_PAUSE_S
        if voice and self._piece.seconds >= (SHORTEST_PIECE_S if ending else self._piece.due_s):
            self._cut(audio.t_s - audio.pause_s, voice)
        scores, self._scores = self._scores, None
        return scores

    def restart(self) -> None:
        self._piece, self._voice, self._segment = _Piece(), None, None

    def _extend(self, audio: AudioFeatures, voice: Voice) -> None:
        seconds = 0.0 if audio.samples is None else len(audio.samples) / RATE_HZ
        before = None if audio.after_pause_s else self._voice
        if self._changes(audio, voice):
            self.restart()
            self._since_s = audio.t_s - seconds
        elif self._voice and self._voice.track != voice.track:
            self._piece.sure_s, self._segment = 0.0, None
        self._voice, piece = voice, self._piece
        if audio.samples is not None:
            piece.blocks.append(audio.samples)
        piece.seconds += seconds
        piece.alone_s += seconds * voice.alone
        piece.sure_s += seconds * voice.sure
        piece.doubt_s += seconds * (1 - voice.probability)
        if voice.track is None:
            self._extend_unseen(audio.t_s, voice, before.track if before else None)

    def _changes(self, audio: AudioFeatures, voice: Voice) -> bool:
        """Whether someone else may be talking now."""
        if not (before := self._voice) or (audio.after_pause_s or 0) > RESTART_PAUSE_S:
            return True
        moved = voice.track is None and not same_place(before.room_bearing_deg, voice.room_bearing_deg)
        # Until the first piece is due, the fusion is still settling on the talker and the bearing.
        return audio.t_s - self._since_s > SHORTEST_PIECE_S and (moved or voice.track != before.track)

    def _extend_unseen(self, t_s: float, voice: Voice, after_track: int | None) -> None:
        bearing_deg = voice.room_bearing_deg
        segment = self._segment or self._begin(self._since_s, bearing_deg, after_track)
        moved = bearing_deg is not None and (
            segment.first_deg is None or not same_place(segment.first_deg, bearing_deg)
        )
        segment.end_s, segment.last_deg = t_s, segment.last_deg if bearing_deg is None else bearing_deg
        if moved and not segment.voice:
            segment.first_deg = bearing_deg
            self._note_witnesses(segment, voice.sure)
            self._registry.decide(segment)

    def _begin(self, start_s: float, bearing_deg: float | None, after_track: int | None = None) -> Trace:
        earlier = self.timeline.traces
        start_s = max(start_s, earlier[-1].end_s) if earlier else start_s
        self._segment = segment = self._registry.begin(None, start_s, bearing_deg)
        self._silent, segment.sure = self._facing(), False
        segment.after_track = None if any(each.track == after_track for each in self._silent) else after_track
        earlier.append(segment)
        self._note_witnesses(segment, sure=False)
        self._registry.decide(segment)
        return segment

    def _cut(self, end_s: float, voice: Voice) -> None:
        piece = self._piece
        if not self._jobs.idle("naming") and piece.seconds < 2 * PIECE_S:
            return
        self._piece = _Piece(PIECE_S)
        learner = self._learner(piece, voice)
        # A print cannot settle a doubt that has passed, nor one that has only just begun.
        probability = max(voice.probability, 1 - piece.doubt_s / piece.seconds)
        worth = doubt(probability) if probability < SURE else 0.0
        if worth:
            self._doubted_s = min(self._doubted_s + piece.seconds, KNOWN_S)
        if not self._voiceprints:
            if learner:
                learner.profile.established = True
        elif self._jobs.idle("naming") and self._budget.grants(
            VOICEPRINT_MS_PER_S * piece.seconds,
            1.0 if learner and self._has_to_learn(learner, end_s) else worth,
        ):
            self._checked_s = end_s
            if not worth:
                self._doubted_s = max(self._doubted_s - piece.seconds, 0)
            work = partial(self._voiceprints.of, np.concatenate(piece.blocks))
            self._jobs.submit("naming", work, partial(self._embedded, learner, piece, end_s))

    def _learner(self, piece: _Piece, voice: Voice) -> Trace | None:
        """The trace that may take this piece as its own voice."""
        if piece.alone_s < CLEAN_SHARE * piece.seconds:
            return None
        sure = piece.sure_s >= CLEAN_SHARE * piece.seconds
        if voice.track is not None:
            return self._registry.tracks.get(voice.track) if sure and self._learns else None
        if self._segment:
            self._note_witnesses(self._segment, sure)
        return self._segment

    def _note_witnesses(self, segment: Trace, sure: bool) -> None:
        """Those whose faces have shown throughout, if lips or direction say that the voice is not theirs."""
        facing = {each.track for each in self._facing()}
        segment.witnesses = [
            each
            for each in self._silent
            if each.track in facing and (sure or not same_place(each.last_deg, segment.last_deg))
        ]

    def _has_to_learn(self, learner: Trace, t_s: float) -> bool:
        profile = learner.profile
        known_s, unseen = profile.voice.seconds, learner.track is None
        if not profile.person and profile.name_log_odds > -KEPT_LOG_ODDS and known_s < 2 * KNOWN_S:
            return True
        if unseen:
            settled = learner.margin >= SURE_LOG_ODDS and profile.established and known_s >= KNOWN_S
            return not settled or t_s - self._checked_s > UNSEEN_CHECK_S
        if self._doubted_s:
            return known_s < KNOWN_S
        # Enough to know them again out of sight, and to enrol them.
        return known_s < ENOUGH_S and profile.identity.person not in self._registry.gallery.voices

    def _embedded(self, learner: Trace | None, piece: _Piece, end_s: float, embedding: Floats) -> None:
        if end_s <= self.discard_before_s:
            return
        registry, prints = self._registry, voiceprint(embedding, piece.seconds)
        if learner and learner.track is None:
            learner = self._segment_for(
                learner, model("voice").compare(prints, learner.voice).log_ratio, end_s - piece.seconds
            )
        tracks = {track: trace.profile for track, trace in registry.tracks.items()}
        scores = voice_scores(registry, Voiceprint(prints, end_s), tracks)
        self._scores = replace(scores, voiceprint=Voiceprint(prints, end_s, learner))
        if learner:
            registry.add(learner, voice=prints)
            learner.profile.vouched |= self._learns and piece.sure_s >= CLEAN_SHARE * piece.seconds

    def _segment_for(self, segment: Trace, same_log_ratio: float, start_s: float) -> Trace:
        """A piece that is unlike the rest of its segment shows a change of talker with no pause."""
        if same_log_ratio > -KEPT_LOG_ODDS or segment is not self.timeline.traces[-1]:
            return segment
        is_open, end_s, segment.end_s = self._segment is segment, segment.end_s, start_s
        later = self._begin(start_s, segment.last_deg)
        later.end_s, self._segment = end_s, later if is_open else None
        return later

    def identity(self, t_s: float) -> Identity | None:
        if not (segments := self.timeline.traces):
            return None
        nearest = segments[index := self.timeline.index_at(t_s)]
        segment = nearest if _is_known(nearest) else self._neighbour(index)
        far = max(nearest.start_s - t_s, t_s - nearest.end_s) > TURN_PAUSE_S
        if not _is_known(segment) or (far and segment.profile.person):
            return None
        segment.profile.published = True
        return segment.profile.identity

    def _neighbour(self, index: int) -> Trace:
        """A scrap belongs to the turn around it, unless it sounds like someone else."""
        segments = self.timeline.traces
        scrap, after, before = (
            segments[index],
            segments[index + 1 : index + 2],
            segments[max(index - 1, 0) : index],
        )
        after = [each for each in after if same_turn(scrap, each)]
        for each in after + [each for each in before if same_turn(each, scrap)]:
            # With no bearing, whoever answers a named person must not have their name before a voiceprint.
            placed = None not in (each.last_deg, scrap.last_deg)
            may_inherit = placed or not each.profile.person or scrap is not self._segment
            if _is_known(each) and may_inherit and (each.profile is scrap.profile or not scrap.voice):
                return each
        return scrap

    def finish(self) -> None:
        """Links each segment again, now that all the voices and what came after it are known."""
        for _ in range(HINDSIGHT_ROUNDS):
            for segment in self.timeline.traces:
                self._registry.reconsider(segment)
        for segment in self.timeline.traces:
            self._registry.settle(segment)


def _is_known(segment: Trace) -> bool:
    return segment.sure if segment.profile.person else segment.profile.established
