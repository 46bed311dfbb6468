"""Tells the user, once each, what a replay has to assume or do without."""

import logging
from collections.abc import Callable

from whotalks.base.messages import Message, Senses, Speaker
from whotalks.base.signals import Sound
from whotalks.base.sink import Sink
from whotalks.config.schema import Config

log = logging.getLogger(__name__)

CHECK_EVERY_S = 1.0
FOV = (
    "The camera's field of view is not known, so a usual one is assumed. "
    "For true bearings, set fov_deg under [camera]."
)
LEARNED = (
    "The microphones' positions are not known, so direction from sound was learned from the people who talk "
    "in view. To have it from the start, set positions_mm under [microphones]."
)
NO_SOUND = "There is no sound, so only moving lips tell who speaks, which is slower and less sure."
NO_PICTURE = "There is no picture, so speakers are told apart only by their direction and voice."
ALL_SILENT = "The recording's sound is completely silent, so only moving lips can tell who speaks."
CHANNEL = {
    "silent": "is silent",
    "duplicated": "is a copy of another",
    "clipping": "is clipping; lower its gain",
    "noise": "gives only noise",
}


def about_channels(config: Config, senses: Senses) -> list[str]:
    states = zip(config.microphones.used_channels, senses.channels, strict=False)
    return [f"Microphone channel {channel} {CHANNEL[state]}." for channel, state in states if state != "ok"]


class Notices(Sink):
    def __init__(
        self,
        config: Config,
        senses: Callable[[], Senses],
        has_sound: bool,
        has_picture: bool,
        only_final: bool = False,
    ) -> None:
        """`only_final` is for a file, where a finding that is later withdrawn need never be told."""
        self._config, self._senses, self._only_final = config, senses, only_final
        self._said: set[str] = set()
        self._findings: list[str] = []
        self._all_silent, self._due_s = has_sound, CHECK_EVERY_S
        self._say([FOV] * (has_picture and config.camera.fov_deg is None) + [NO_SOUND] * (not has_sound))

    def take(self, message: Message) -> None:
        if isinstance(message, Speaker) and message.t >= self._due_s:
            self._due_s = message.t + CHECK_EVERY_S
            self._look()
            self._say([] if self._only_final else self._findings)

    def _look(self) -> None:
        # While all channels are silent, the recording may merely be quiet.
        if set((now := self._senses()).channels) - {"silent"}:
            self._findings = about_channels(self._config, now) + list(now.findings)
            if self._only_final and now.direction == "learned" and not self._config.microphones.positions_mm:
                self._findings.append(LEARNED)

    def sound(self, sound: Sound) -> None:
        self._all_silent = self._all_silent and not sound.samples.any()

    def finish(self) -> None:
        self._look()
        self._say([ALL_SILENT] if self._all_silent else self._findings)

    def _say(self, notices: list[str]) -> None:
        for notice in notices:
            if notice not in self._said:
                self._said.add(notice)
                log.warning(notice)
