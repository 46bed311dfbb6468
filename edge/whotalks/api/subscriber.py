"""Gets messages to a program's subscribers, so that none of them can hold up anything else."""

import asyncio
import logging
import queue
import threading
import weakref
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from whotalks.base.messages import Message, People, Speaker, SpeechChunk, Target
from whotalks.base.sink import Sink

log = logging.getLogger(__name__)

MOST_STATES, MOST_WAITING = 200, 1000
CATCH_UP_S, LAST_CALLS_S = 1.0, 60.0
SHED_FIRST = Speaker, People, Target, SpeechChunk


class Inbox:
    """A reader who falls behind loses the messages that later ones make up for, and keeps all others."""

    def __init__(self, name: str, kinds: tuple[type, ...]) -> None:
        self.name, self._kinds = name, kinds or (object,)
        self._waiting: deque[Message] = deque(maxlen=MOST_WAITING)
        self._lock, self._warned = threading.Lock(), False
        self._wake: Callable[[], object] | None = None
        self.closed = False

    def put(self, message: Message) -> None:
        if isinstance(message, self._kinds) and not self.closed:
            if len(self._waiting) >= MOST_STATES:
                self.shed()
            with self._lock:
                self._waiting.append(message)
                self._notify()

    def take(self, wake: Callable[[], object]) -> Message | None:
        """If none is waiting, `wake` is called when that changes. Raises EOFError after the last."""
        with self._lock:
            if self._waiting:
                return self._waiting.popleft()
            if self.closed:
                raise EOFError
            self._wake = wake
            return None

    def close(self, discard: bool = False) -> None:
        with self._lock:
            self.closed = True
            if discard:
                self._waiting.clear()
            self._notify()

    def shed(self) -> None:
        with self._lock:
            kept = [each for each in self._waiting if not isinstance(each, SHED_FIRST)]
            lost, self._waiting = len(kept) < len(self._waiting), deque(kept, MOST_WAITING)
        if lost and not self._warned:
            self._warned = True
            log.warning(
                "The subscriber %s is too slow, so it misses all but utterances and events.", self.name
            )

    def _notify(self) -> None:
        if wake := self._wake:
            self._wake = None
            with suppress(RuntimeError):  # The reader's event loop has closed.
                wake()


class Subscribers(Sink):
    """A subscription that has ended leaves nothing behind."""

    def __init__(self) -> None:
        self._inboxes: weakref.WeakKeyDictionary[Inbox, threading.Thread | None] = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()

    def call(self, callback: Callable[[Any], object], kinds: tuple[type, ...]) -> Callable[[], None]:
        """On a thread of its own. Returns a function that ends the subscription."""
        inbox = Inbox(getattr(callback, "__qualname__", repr(callback)), kinds)
        thread = threading.Thread(
            target=_call, args=(callback, inbox), name="whotalks subscriber", daemon=True
        )
        with self._lock:
            self._inboxes[inbox] = thread
        thread.start()
        return partial(inbox.close, discard=True)

    def iterate(self, kinds: tuple[type, ...]) -> AsyncIterator[Any]:
        inbox = Inbox("of Session.messages", kinds)
        with self._lock:
            self._inboxes[inbox] = None
        return _iterate(inbox)

    def take(self, message: Message) -> None:
        with self._lock:
            for inbox in self._inboxes:
                inbox.put(message)

    def close(self) -> None:
        """Waits for what is still to be delivered to the callbacks."""
        with self._lock:
            subscriptions = list(self._inboxes.items())
        for inbox, _ in subscriptions:
            inbox.close()
        for inbox, thread in subscriptions:
            if thread and thread is not threading.current_thread():
                thread.join(CATCH_UP_S)
                inbox.shed()
                thread.join(LAST_CALLS_S)


def _call(callback: Callable[[Any], object], inbox: Inbox) -> None:
    news: queue.SimpleQueue[None] = queue.SimpleQueue()
    wake, errors = partial(news.put, None), 0
    with suppress(EOFError):
        while True:
            if (message := inbox.take(wake)) is None:
                news.get()
                continue
            try:
                callback(message)
            except Exception:
                errors += 1
                if errors.bit_count() == 1:  # Ever more rarely, so as not to flood the log.
                    log.exception("The subscriber %s raised an error (%d so far).", inbox.name, errors)


async def _iterate(inbox: Inbox) -> AsyncIterator[Message]:
    news = asyncio.Event()
    wake = partial(asyncio.get_running_loop().call_soon_threadsafe, news.set)
    with suppress(EOFError):
        while True:
            news.clear()
            if (message := inbox.take(wake)) is None:
                await news.wait()
            else:
                yield message
