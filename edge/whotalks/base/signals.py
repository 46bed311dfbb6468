"""What goes into the core. Every `t_s` is a capture time, in seconds since the input began."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from whotalks.base.arrays import Floats, Pixels

RATE_HZ = 16000
NOTES_TRACK = "whotalks"
MOST_WAITING = 100
"""A reader who is this many blocks and frames behind loses frames."""


@dataclass(frozen=True, slots=True)
class Sound:
    """A block of any length. A jump in time between blocks is lost sound."""

    t_s: float
    """When the block ends."""
    samples: Floats
    """float32 in [-1, 1] at RATE_HZ, shaped (samples, channels), numbered as the device does."""


@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle in pixels of the upright frame. It may reach past the edges."""

    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @staticmethod
    def around(x: float, y: float, width: float, height: float) -> "Box":
        return Box(x - width / 2, y - height / 2, width, height)

    def shared_area(self, other: "Box") -> float:
        width = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        height = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        return max(width, 0.0) * max(height, 0.0)

    def overlap(self, other: "Box") -> float:
        """The share of the smaller box that lies in the other."""
        smaller = min(self.width * self.height, other.width * other.height)
        return self.shared_area(other) / max(smaller, 1e-9)


class Frame(Protocol):
    """An upright, unmirrored picture that converts only the pixels that are asked for."""

    @property
    def t_s(self) -> float: ...

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in pixels."""

    def gray(self) -> Pixels:
        """The whole picture's brightness. It is a read-only view with any strides, and costs nothing."""

    def planes(self) -> tuple[Pixels, Pixels, Pixels]:
        """The whole picture as Y, U and V, 4:2:0 in video range. Read-only, and free for a YUV source."""

    def rgb(self, to_crop: Floats, size: tuple[int, int]) -> Pixels:
        """A crop of `size`; `to_crop` is the 2x3 similarity from frame pixels to crop pixels."""

    def bgr(self) -> Pixels:
        """A copy of the whole picture, to draw on."""


class Note(NamedTuple):
    """Something about the rig that a recording keeps, such as the head's pose."""

    t_s: float
    kind: str
    value: Any
    """Anything that JSON can hold."""


def start_s(signal: Sound | Frame) -> float:
    return signal.t_s - len(signal.samples) / RATE_HZ if isinstance(signal, Sound) else signal.t_s


@dataclass(frozen=True, slots=True)
class Pose:
    """Where the steered head points in the room: pan positive to its left, tilt positive up."""

    pan_deg: float = 0.0
    tilt_deg: float = 0.0
    speed_deg_s: float = 0.0
