"""What a recording keeps of the rig besides its sound and picture, so that it replays as it happened."""

import base64
import bisect
import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple

from whotalks.api.engine import Engine
from whotalks.base.errors import UserError
from whotalks.base.signals import Frame, Note, Pose, Sound
from whotalks.base.sink import Sink
from whotalks.config.behaviour import IgnoreZone
from whotalks.config.rig_key import rig_key
from whotalks.config.schema import Config

log = logging.getLogger(__name__)

GEOMETRY_EVERY_S = 60.0
"""Only a file's first is replayed. The others are for a second file, if one has to be started."""
ROUNDING_S, READ_AHEAD_S, POSES_KEPT_S = 0.002, 1.0, 5.0


def opening_notes(config: Config, geometry: bytes | None, zones: Sequence[IgnoreZone]) -> list[Note]:
    return [_geometry_note(0.0, config, geometry), Note(0.0, "zones", [each.model_dump() for each in zones])]


def _geometry_note(t_s: float, config: Config, geometry: bytes | None) -> Note:
    return Note(
        t_s, "geometry", geometry and {"rig": _rig(config), "map": base64.b64encode(geometry).decode()}
    )


def _rig(config: Config) -> str:
    """Without the devices' names, which a computer that replays the file need not know."""
    microphones = config.microphones.model_copy(update={"device": None})
    camera = config.camera.model_copy(update={"device": None, "backend": "auto"})
    return rig_key(config.model_copy(update={"microphones": microphones, "camera": camera}))


class NoteTaker(Sink):
    """Notes what changes by itself. It goes before the recorder among the sinks."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._pose: Pose | None = None
        self._geometry_s = 0.0
        self._opening = opening_notes(engine.config, engine.pipeline.geometry(), engine.config.ignore)

    def note(self, note: Note) -> None:
        self._open()

    def sound(self, sound: Sound) -> None:
        self._sample(sound.t_s)

    def frame(self, frame: Frame) -> None:
        self._sample(frame.t_s)

    def _open(self) -> None:
        """Not in the constructor, since a reload builds an engine that may never run."""
        opening, self._opening = self._opening, []
        for note in opening:
            self._engine.note(note.kind, note.value)

    def _sample(self, t_s: float) -> None:
        self._open()
        engine = self._engine
        if (pose := engine.pose_at(t_s)) != self._pose:
            self._pose = pose
            engine.note("pose", astuple(pose))
        if t_s > self._geometry_s + GEOMETRY_EVERY_S:
            self._geometry_s = t_s
            engine.note("geometry", _geometry_note(t_s, engine.config, engine.pipeline.geometry()).value)


class NotePlayer:
    """Raises UserError for a note that makes no sense."""

    def __init__(self, notes: Iterator[Note], config: Config) -> None:
        self._notes, self._config = notes, config
        self._read_s = 0.0
        self._waiting: deque[Note] = deque()
        self._poses: list[tuple[float, Pose]] = []
        self._read_until(0.0)

    def geometry(self) -> bytes | None:
        """As it was when the file began."""
        kept = next((note.value for note in self._waiting if note.kind == "geometry"), None)
        if not kept:
            return None
        with _checked("geometry"):
            if kept["rig"] == _rig(self._config):
                return base64.b64decode(kept["map"])
        log.warning("The geometry that the recording's device had learned is not used: its config differed.")
        return None

    @property
    def has_poses(self) -> bool:
        return bool(self._poses)

    def pose_at(self, t_s: float) -> Pose:
        index = bisect.bisect(self._poses, t_s + ROUNDING_S, key=lambda each: each[0])
        return self._poses[index - 1][1] if index else Pose()

    def play(self, engine: Engine, t_s: float) -> None:
        """Applies what had happened before the block or frame of this time."""
        self._read_until(t_s)
        while self._waiting and self._waiting[0].t_s <= max(t_s - ROUNDING_S, 0):
            at_s, kind, value = self._waiting.popleft()
            with _checked(kind):
                if kind == "zones":
                    engine.set_zones([IgnoreZone.model_validate(zone) for zone in value], recorded=True)
                elif kind == "self_speaking_s":
                    engine.set_self_speaking(at_s + _number(value, -1e9, 1e9))
                elif kind == "fov_deg":
                    engine.set_fov(_number(value, 1, 179))
                elif kind == "geometry_reset" and at_s > 0:
                    engine.reset_geometry()

    def _read_until(self, t_s: float) -> None:
        while self._read_s < t_s + READ_AHEAD_S and (note := next(self._notes, None)):
            self._read_s = note.t_s
            if note.kind != "pose":
                self._waiting.append(note)
                continue
            with _checked("pose"):
                pose = Pose(*(_number(each, -1e6, 1e6) for each in note.value))
            bisect.insort(self._poses, (note.t_s, pose), key=lambda each: each[0])
            while len(self._poses) > 1 and self._poses[1][0] < t_s - POSES_KEPT_S:
                del self._poses[0]


@contextmanager
def _checked(kind: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError):
        raise UserError(f"the recording's note of its {kind} is damaged") from None


def _number(value: float, least: float, most: float) -> float:
    if not least <= value <= most:
        raise ValueError
    return float(value)
