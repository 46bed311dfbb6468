"""The core: timestamped sound and frames in, messages out. Live, replay and the tests all run this."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.base.jobs import DelayedJobs, Jobs
from whotalks.base.messages import ChannelState, Message, Senses, Utterance, View
from whotalks.base.signals import RATE_HZ, Frame, Pose, Sound
from whotalks.calibration.calibrator import Calibrator
from whotalks.calibration.rig_findings import rig_findings
from whotalks.config.behaviour import IgnoreZone
from whotalks.config.schema import Config
from whotalks.cues.cue import Context, make_cues
from whotalks.cues.lip_readings import LipReader
from whotalks.cues.observation import Observation
from whotalks.cues.posterior import Posterior
from whotalks.fusion.fusion import Fusion
from whotalks.fusion.model import Step
from whotalks.fusion.weights import Weights, fitted_weights
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.models.folder import Models
from whotalks.people.person import Enrolled, Person
from whotalks.pipeline import hindsight
from whotalks.pipeline.audio_input import AudioInput
from whotalks.pipeline.history import History
from whotalks.pipeline.identifier import Identifier
from whotalks.pipeline.observer import Observer
from whotalks.pipeline.people_message import PeopleReporter
from whotalks.pipeline.pseudo_labeller import PseudoLabeller
from whotalks.pipeline.reporter import Reporter
from whotalks.pipeline.scheduler import Scheduler
from whotalks.pipeline.view import view_of
from whotalks.pipeline.vision_jobs import VisionJobs

REST_AFTER_S = 3
NOBODY = Enrolled()


class Pipeline:
    def __init__(
        self,
        config: Config,
        models: Models,
        enrolled: Enrolled = NOBODY,
        *,
        jobs: Jobs | None = None,
        seed: int = 0,
        geometry: bytes | None = None,
        pose_at: Callable[[float], Pose] | None = None,
        rationed: bool = True,
        weights: Weights | None = None,
        whole_file: bool = False,
        calibrating: bool = False,
    ) -> None:
        """With `rationed` off, every model runs on every face in every frame.

        `whole_file` keeps the evidence for `utterances`. While `calibrating`, all lips are read, and against
        later sound too.
        """
        self._config, self._jobs = config, jobs or DelayedJobs()
        self._pose_at = pose_at or (lambda _: Pose())
        self._has_names = models.has("faceprint") and models.has("voiceprint")
        self._weights = (weights or fitted_weights()).for_turns_of(config.fusion.turn_s)
        for_people, _, for_training = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(3))

        self._scheduler, lips = Scheduler(rationed), LipReader(waits_long=calibrating)
        budget = self._scheduler.budget
        self._audio = AudioInput(config, models, lips)
        self._identifier = Identifier(config, models, self._jobs, budget, for_people, whole_file)
        self._vision = VisionJobs(config, models, self._jobs, self._scheduler, self._identifier)
        self._cues = make_cues(
            Context(
                config,
                models,
                self._jobs,
                budget,
                for_training,
                self._identifier.scores,
                rationed and not calibrating,
            )
        )
        self._fusion = Fusion(self._weights)
        self._labeller = PseudoLabeller(self._fusion, config.microphones.centre_m)
        self.calibrator = Calibrator(config, self._jobs, geometry, fixed_rig=calibrating)
        self._observer = Observer(self._audio, self._vision, lips, self.calibrator, self._microphone_pose)
        self.history = History(self._identifier, whole_file)
        self._reporter = Reporter(self._fusion, self._identifier, self.history)
        self._people_reporter = PeopleReporter(self._identifier.held_back)

        self._observation = Observation([self._audio.last])
        self._posterior = Posterior(self._audio.last, self._observation.candidates)
        self._stirred_s = 0.0
        self._enrolled: set[str] = set()
        self.set_enrolled(enrolled)

    @property
    def resting(self) -> bool:
        """Whether the room has been quiet and still for a while, so that a few frames a second are enough."""
        return self._audio.last.t_s - max(self._stirred_s, self._vision.turned_s) > REST_AFTER_S

    @property
    def steady_until_s(self) -> float:
        """Sound that ends before this time hardly ever brings a message, and may wait for more."""
        return self._scheduler.steady_until_s

    def wants_frame(self, t_s: float) -> bool:
        """Whether `see` might use a frame of this time. Any thread may ask, before it copies one."""
        return self._vision.wants_frame(t_s)

    @property
    def wants_every_frame(self) -> bool:
        """Otherwise a dozen frames a second are enough just now."""
        return self._scheduler.every_frame

    def hear(self, sound: Sound) -> list[Message]:
        self._jobs.advance(sound.t_s)
        return self._take(self._audio.blocks(sound))

    def see(self, frame: Frame) -> list[Message]:
        self._jobs.advance(frame.t_s)
        unseen = self._reporter.unseen
        self._vision.see(
            frame,
            self._camera_pose(frame.t_s),
            voice_deg=unseen.room_deg if unseen else None,
            talker=self._reporter.speaker.track,
        )
        return self.tick(frame.t_s)

    def tick(self, t_s: float) -> list[Message]:
        """Time passes. While sound flows it sets the pace, and this does nothing."""
        return self._take(self._audio.tick(t_s))

    def finish(self) -> list[Message]:
        """The input has ended: so does the turn, and everyone leaves. It may resume later."""
        messages = self._decide() if self._observer.blocks else []
        self._observer.add(self._audio.finish())
        self._vision.blind(self._audio.last.t_s)
        self._identifier.finish()
        return messages + self._decide()

    def utterances(self) -> list[Utterance]:
        """After `finish`, with `whole_file`: who spoke when, with hindsight over all of it."""
        return list(hindsight.utterances(self.history, self._weights))

    def _take(self, blocks: Iterable[AudioFeatures]) -> list[Message]:
        messages: list[Message] = []
        for audio in blocks:
            if audio.audible or audio.speaking:
                self._stirred_s = audio.t_s
            news, interrupted = self._observer.add(audio), self._reporter.talk_over.update(audio)
            if interrupted or self._scheduler.decision_is_due(audio, self._posterior, news):
                messages += self._decide()
        return messages

    def _decide(self) -> list[Message]:
        """One pass: the observation, cues, fusion, messages, and last what is learned and planned."""
        observation = self._observation = self._observer.observation(self._reporter.take_voice_scores())
        t_s, cues = observation.audio.t_s, self._cues
        self._scheduler.budget.advance(t_s)
        step = Step.of(
            observation, {name: said for name, cue in cues.items() if (said := list(cue.weigh(observation)))}
        )
        posterior = self._posterior = self._fusion.update(step, observation)
        messages = self._reporter.report(observation, step, posterior, self._camera_pose(t_s))
        messages += self._identifier.events(t_s, self._reporter.speaker.track)
        messages += self._people_reporter.report(posterior, self._reporter.speaker.track)
        labelled, segment = self._labeller.update(observation, posterior)
        self.calibrator.observe(observation, segment)
        if labelled:
            for cue in cues.values():
                cue.learn(labelled)
        self._scheduler.take(posterior, [cue.plan(posterior) for cue in cues.values()])
        if self._scheduler.lips or self._vision.result.lively:
            self._stirred_s = t_s
        observation.frames = ()
        return messages

    def _microphone_pose(self, t_s: float) -> Pose:
        pose = self._pose_at(t_s)
        return pose if self._config.steering.microphones_ride else Pose(speed_deg_s=pose.speed_deg_s)

    def _camera_pose(self, t_s: float) -> Pose:
        pose = self._pose_at(t_s) if self._config.steering.camera_rides else Pose()
        return Pose(pose.pan_deg, pose.tilt_deg + self._config.camera.pitch_deg, pose.speed_deg_s)

    def set_enrolled(self, enrolled: Enrolled) -> None:
        before, self._enrolled = self._enrolled, {person.id for person in enrolled.people}
        self._identifier.set_people(enrolled.people)
        if forget := bool(before - self._enrolled):
            self._labeller = PseudoLabeller(self._fusion, self._config.microphones.centre_m)
        for cue in self._cues.values():
            cue.reset(enrolled, forget)

    def set_zones(self, zones: Sequence[IgnoreZone]) -> None:
        """In place of all others, the config's included."""
        self._vision.zones = tuple(zones)

    def push_playback(self, samples: Floats, start_s: float) -> None:
        """Mono float32 that the loudspeaker plays, in place of all from then on. Any thread may call it."""
        self._audio.own_voice.playback.add(samples, round(start_s * RATE_HZ))

    def without_echo(self) -> list[Sound]:
        """What the last `hear` took in, with the device's own voice taken out."""
        front_end = self._audio.front_end
        return list(front_end.without_echo()) if front_end else []

    def set_self_speaking(self, until_t_s: float) -> None:
        self._audio.own_voice.announced_until_s = until_t_s

    def set_fov(self, fov_deg: float) -> None:
        """The true view, from a camera that knows it. A configured one wins."""
        camera = self._config.camera
        self._vision.camera = camera.model_copy(update={"fov_deg": camera.fov_deg or fov_deg})

    def guest(self, person_id: str) -> Person | None:
        """What memory holds of a guest, to enrol them on purpose."""
        return self._identifier.guest(person_id)

    def geometry(self) -> bytes | None:
        return self.calibrator.kept()

    def reset_geometry(self) -> None:
        self.calibrator.reset()

    def delays_s(self, room_bearing_deg: float) -> Floats | None:
        """How much later than the first each used channel hears a voice from there, if that is known."""
        rig = self.calibrator.estimate
        if not (rig and rig.gives_bearings) or any(self.calibrator.response.kinds):
            return None
        bearing = math.radians(room_bearing_deg - self._observation.microphone_pose.pan_deg)
        return np.append(
            0.0, rig.geometry.slopes_s @ (math.cos(bearing), math.sin(bearing)) + rig.geometry.skews_s
        )

    @property
    def channel_states(self) -> tuple[ChannelState, ...]:
        return audio.watch.states if (audio := self._audio.front_end) else ()

    def senses(self) -> Senses:
        audio = self._audio.front_end
        return Senses(
            self.channel_states,
            audio.watch.levels_dbfs if audio else (),
            self.calibrator.state if audio and audio.has_pair else "unavailable",
            self._has_names,
            tuple(rig_findings(self._config, self.calibrator, audio, self._vision.result)),
        )

    def view(self) -> View:
        return view_of(
            self._observation,
            self._posterior,
            fusion=self._fusion,
            speaker=self._reporter.speaker,
            senses=self.senses(),
            camera=self._camera_pose(self._posterior.audio.t_s),
        )
