"""The engine on a file, as fast as it goes and exactly repeatable."""

import itertools
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from whotalks.api.engine import Engine
from whotalks.api.rig_notes import NotePlayer
from whotalks.api.utterance_sound import UtteranceSound
from whotalks.base.messages import Message, Speaker
from whotalks.base.signals import Frame, Sound
from whotalks.base.sink import Sink
from whotalks.config import places
from whotalks.config.schema import Config
from whotalks.devices.media import Recording
from whotalks.devices.rig_fit import config_for_file
from whotalks.enrolment.store import Store
from whotalks.models.folder import open_models
from whotalks.outputs.notices import Notices
from whotalks.pipeline.pipeline import Pipeline

SEEDING_S = 0.5


def replay(
    file: str | os.PathLike[str],
    config: str | os.PathLike[str] | Config | None = None,
    state_dir: str | os.PathLike[str] | None = None,
    *,
    utterance_sound: bool = False,
) -> Iterator[Message]:
    """Yields the messages of a video or sound file, as `whotalks replay` computes them. It stores nothing.

    Args:
        file: The recording.
        config: A TOML file or a `Config`, which describes the rig that made the recording.
        state_dir: The folder of enrolled people. By default, the one that the command uses.
        utterance_sound: Whether each `Utterance` carries its sound, and `SpeechChunk`s come before it.

    Raises:
        UserError: The file, the config, the state folder or the models cannot be used.
    """
    settings = config_for_file(Path(file), config if isinstance(config, Config | None) else Path(config))
    with Recording(Path(file), settings) as recording:
        engine = Replay(recording, settings, places.state_dir(Path(state_dir) if state_dir else None))
        found = _Found()
        engine.sinks.append(UtteranceSound(settings, engine.pipeline, found) if utterance_sound else found)
        for _ in engine.play():
            yield from found.messages
            found.messages.clear()
        engine.finish()
        yield from found.messages


class _Found(Sink):
    def __init__(self) -> None:
        self.messages: list[Message] = []

    def take(self, message: Message) -> None:
        self.messages.append(message)


class Replay(Engine):
    """Add sinks, go through `play` once, and `finish`."""

    def __init__(
        self, recording: Recording, config: Config, state_dir: Path, whole_file: bool = False
    ) -> None:
        super().__init__(config)
        models = open_models()
        seed, self._signals = _seeded(iter(recording))
        self._notes = notes = NotePlayer(recording.notes(), config)
        self.pipeline = Pipeline(
            config,
            models,
            Store(state_dir).enrolled(models),
            seed=seed,
            geometry=notes.geometry(),
            pose_at=notes.pose_at,
            whole_file=whole_file,
        )
        recording.wants_every_frame = self._wants_every_frame
        self.sinks.append(
            Notices(
                config, self.pipeline.senses, recording.channels > 0, recording.has_picture, only_final=True
            )
        )

    def _wants_every_frame(self) -> bool:
        return self.pipeline.wants_every_frame or any(sink.wants_frames for sink in self.sinks)

    def play(self) -> Iterator[float]:
        """Yields the time reached, after each block or frame."""
        for signal in self._signals:
            self._notes.play(self, signal.t_s)
            self.feed(signal)
            yield signal.t_s

    def _last_messages(self) -> list[Message]:
        # A file's `speaker` messages must be the start of those of any longer cut of it.
        return [message for message in self.pipeline.finish() if not isinstance(message, Speaker)]


def _seeded(signals: Iterator[Sound | Frame]) -> tuple[int, Iterator[Sound | Frame]]:
    """A seed from how the file opens, so that unrelated recordings get different guest ids."""
    opening: list[Sound | Frame] = []
    seed, pictured = 0, False
    for signal in signals:
        opening.append(signal)
        if signal.t_s > SEEDING_S:
            break
        if isinstance(signal, Sound):
            seed = zlib.crc32(signal.samples.tobytes(), seed)
        elif not pictured:
            seed, pictured = zlib.crc32(signal.gray().tobytes(), seed), True
    return seed, itertools.chain(iter(opening), signals)
