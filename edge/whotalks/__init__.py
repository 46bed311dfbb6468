"""Who is speaking, and where, from microphones and a camera. docs/python.md describes this API."""

import importlib
from typing import TYPE_CHECKING

from whotalks.base.version import __version__ as __version__

if TYPE_CHECKING:
    from whotalks.api.replaying import replay
    from whotalks.api.session import Session
    from whotalks.base.errors import NeedsConfirmation, UserError
    from whotalks.base.messages import (
        Event,
        Message,
        People,
        Seen,
        Speaker,
        SpeechChunk,
        Talker,
        Target,
        Utterance,
    )
    from whotalks.config.schema import Config
    from whotalks.enrolment.records import Stored

__all__ = [
    "Config", "Event", "Message", "NeedsConfirmation", "People", "Seen", "Session", "Speaker", "SpeechChunk",
    "Stored", "Talker", "Target", "UserError", "Utterance", "replay",
]  # fmt: skip

_HOMES = {
    "Session": "api.session",
    "replay": "api.replaying",
    "Config": "config.schema",
    "Stored": "enrolment.records",
    "UserError": "base.errors",
    "NeedsConfirmation": "base.errors",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        """Each name is imported when it is first used, so that importing the package costs nothing."""
        if name not in __all__:
            raise AttributeError(f"module 'whotalks' has no attribute {name!r}")
        globals()[name] = getattr(
            importlib.import_module(f"whotalks.{_HOMES.get(name, 'base.messages')}"), name
        )
        return globals()[name]

    def __dir__():
        return [*__all__, "__version__"]
