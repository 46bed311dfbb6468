"""What comes out of the core.

Angles are degrees: bearing positive to the device's left, elevation positive up. Plain ones are
from the camera's axis at capture time; `room_` ones are from where it points at pan 0, tilt 0.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from whotalks.base.arrays import Floats
from whotalks.base.lens import Lens
from whotalks.base.signals import Box, Pose


@dataclass(frozen=True, slots=True)
class Talker:
    """Someone who is talking while another holds the floor."""

    track: int | None
    person: str | None
    name: str | None
    bearing_deg: float | None
    elevation_deg: float | None
    room_bearing_deg: float | None
    confidence: float


@dataclass(frozen=True, slots=True)
class Speaker:
    """Who holds the floor, and where. Whatever is unknown is None."""

    t: float
    speaking: bool = False
    bearing_deg: float | None = None
    elevation_deg: float | None = None
    bearing_sd_deg: float | None = None
    room_bearing_deg: float | None = None
    room_elevation_deg: float | None = None
    distance_m: float | None = None
    face_width_deg: float | None = None
    visible: bool = False
    front_back_ambiguous: bool = False
    """The voice may as well come from the bearing's mirror image in the microphones' line."""
    track: int | None = None
    person: str | None = None
    name: str | None = None
    confidence: float | None = None
    overlap: bool = False
    pause_s: float = 0.0
    """How long ago the voice was last heard, while `speaking` holds through a pause."""
    cues: Mapping[str, float] = field(default_factory=dict)
    """Each cue's share of the evidence for this speaker."""
    utterance: int | None = None
    """The open utterance's id, from a moment after it starts."""
    facing_deg: float | None = None
    """How far the face is turned from the device: 0 when it faces it, 90 in profile."""
    interrupting: bool = False
    """This person talks over the device's own voice, for longer than a back-channel."""
    spoken_s: float | None = None
    """How long this person's open utterance has lasted. None while the choice of speaker is settling."""
    mirror_bearing_deg: float | None = None
    """The other room bearing that an unseen voice may come from, while `front_back_ambiguous`."""
    also: tuple[Talker, ...] = ()
    """The others who are talking at this moment, likeliest first."""
    addressed: float | None = None
    """The probability that the utterance so far is said to the device."""


@dataclass(frozen=True, slots=True)
class Seen:
    """One person in view."""

    track: int
    person: str
    name: str | None
    bearing_deg: float
    elevation_deg: float
    room_bearing_deg: float
    room_elevation_deg: float
    distance_m: float
    face_width_deg: float
    face_visible: bool
    head: Box
    body: Box
    speaking: bool
    facing_deg: float | None = None
    speaking_probability: float = 0.0


@dataclass(frozen=True, slots=True)
class People:
    """Everyone in view."""

    t: float
    people: tuple[Seen, ...]


@dataclass(frozen=True, slots=True)
class Event:
    t: float
    kind: Literal[
        "turn_started", "turn_ended", "person_arrived", "person_left", "person_identified", "greeting"
    ]
    track: int | None
    person: str | None
    name: str | None
    utterance: int | None = None
    """This and the fields below belong to turns, and are as in `Utterance`."""
    start_t: float | None = None
    end_t: float | None = None
    room_bearing_deg: float | None = None
    was: str | None = None
    """In `person_identified`: the guest id that has proved to be this same person."""


@dataclass(frozen=True, slots=True)
class Utterance:
    """One stretch of one person's speech, told once it has ended."""

    t: float
    id: int
    start_t: float
    end_t: float
    """With `start_t`, the voice's own start and end, on the clock of `t`."""
    track: int | None = None
    person: str | None = None
    name: str | None = None
    room_bearing_deg: float | None = None
    confidence: float | None = None
    facing_deg: float | None = None
    interrupting: bool = False
    overlap: bool = False
    """Someone else talked during it."""
    backchannel: bool = False
    """It is a word or two inside another's turn, or inside the device's."""
    addressed: float | None = None
    """The probability that it is said to the device."""
    room_elevation_deg: float | None = None
    distance_m: float | None = None
    sound: Floats | None = field(default=None, repr=False, compare=False)
    """Mono float32 at 16 kHz, steered toward the talker. Only through the Python API, on request."""


@dataclass(frozen=True, slots=True)
class SpeechChunk:
    """The next piece of an utterance's sound, while it goes on. Only through the Python API, on request."""

    t: float
    utterance: int
    person: str | None
    name: str | None
    """With `person`, who is talking, as far as that is known by now."""
    start_t: float
    """The time of its first sample."""
    sound: Floats = field(repr=False, compare=False)
    """As in `Utterance`."""


@dataclass(frozen=True, slots=True)
class Target:
    """Where to point a head or a camera, in that device's own angles."""

    t: float
    pan_deg: float
    tilt_deg: float
    zoom: float
    why: str
    who: str | None = None
    name: str | None = None
    room_bearing_deg: float | None = None
    """What is aimed at, as the sensor sees it, when that is one person."""
    speed_deg_s: float | None = None
    """While someone is followed smoothly, how fast to turn. None means as fast as usual."""


Message = Speaker | People | Event | Utterance | SpeechChunk | Target

ChannelState = Literal["ok", "silent", "duplicated", "clipping", "noise"]
DirectionState = Literal["configured", "learned", "mirrored", "unknown", "unavailable"]


@dataclass(frozen=True, slots=True)
class Senses:
    """How the core finds its inputs, for the health topic and `doctor`."""

    channels: tuple[ChannelState, ...]
    """One per configured microphone."""
    levels_dbfs: tuple[float, ...]
    direction: DirectionState
    """Where the map from delay to bearing comes from; `unknown` until it has been learned."""
    names: bool
    """Whether the faceprint and voiceprint models are there."""
    findings: tuple[str, ...] = ()
    """What has been found out about the rig, in sentences."""


@dataclass(frozen=True, slots=True)
class View:
    """The core's state at one moment, for pictures and for evaluation. Built only on request."""

    t: float
    speaker: Speaker
    people: tuple[Seen, ...]
    senses: Senses
    speech_probability: float
    spectrum_bearings_deg: Floats
    """Ascending, from the camera's axis. Empty when there is no direction from sound."""
    spectrum: Floats
    """The angular spectrum at those bearings, from 0 to 1."""
    probabilities: Mapping[int | None, float]
    """That each track is the speaker; None stands for everywhere outside the picture."""
    votes: Mapping[str, Mapping[int | None, float]]
    """The same by each cue alone. A cue that abstains is left out."""
    sure_track: int | None
    """The track that direction alone singles out just now: the label that learning gets."""
    lens: Lens | None = None
    """None while there is no picture."""
    camera_pose: Pose = field(default_factory=Pose)
    """Where the camera's axis points in the room, its pitch included."""
    array_line_deg: float | None = None
    """The room bearing along which the microphones lie, if they are in a line and so hear mirror images."""
