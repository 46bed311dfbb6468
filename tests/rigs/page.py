"""The real page server, on a thread, in front of a room that a test arranges; or the whole service."""

import asyncio
import http.client
import queue
import re
import subprocess
import threading
import tomllib
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import SimpleNamespace

from rigs.demo_truth import CLIP, CONFIG
from rigs.running import Running
from rigs.views import a_view, grey_frame
from rigs.waiting import free_port, wait_for
from whotalks.base.errors import NeedsConfirmation
from whotalks.base.messages import Event, Utterance
from whotalks.config.schema import Config
from whotalks.enrolment.names import checked_name
from whotalks.enrolment.records import Stored
from whotalks.people.person import Enrolled
from whotalks.web.access import with_token
from whotalks.web.drawn_zones import DrawnZones
from whotalks.web.history import TurnHistory
from whotalks.web.listening import serve_page


class Room:
    """A backend with two seats. It counts how often it is asked."""

    def __init__(self):
        self.names = ["Ana", None]
        self.bearing_deg = 20.0
        self.frame = grey_frame(0)
        self.state = {
            "version": "9.9",
            "run": "first",
            "ok": True,
            "enabled": True,
            "camera": "ok",
            "microphone": "ok",
            "cpu_cores": 0.12,
            "problems": [],
            "notices": ["A usual view is assumed."],
        }
        self.asked, self.has_spoken = 0, True
        self.history = TurnHistory()
        self.ignored = ()
        self.changed = {}
        """Fields of the view."""
        self.saving_s, self.saved_early = 0, False
        self.begun = self.cancelled = self.takers = self.framed_count = 0
        self.history.set_enrolled(self.enrolled())
        self.spoke(1, -9, -4, "p0001")

    def spoke(self, number, start_t, end_t, person):
        self.history.take(Event(start_t, "turn_started", None, person, None, number, start_t))
        self.history.take(Utterance(end_t, number, start_t, end_t, None, person))

    def view(self):
        self.asked += 1
        return replace(a_view(names=self.names, bearing_deg=self.bearing_deg), **self.changed)

    def picture(self):
        self.asked += 1
        return self.frame

    async def framed(self):
        """The same picture goes to every taker, as fast as they take it but at most 50 times a second."""
        self.takers += 1
        try:
            while True:
                self.framed_count += 1
                yield self.frame
                await asyncio.sleep(0.02)
        finally:
            self.takers -= 1

    def health(self):
        return self.state

    def target(self):
        return {
            "pan_deg": 20.0,
            "tilt_deg": -3.0,
            "zoom": 0.5,
            "why": "speaker",
            "who": "p0001",
            "name": self.names[0],
        }

    def enrolled(self):
        seats = enumerate(self.names, 1)
        return Enrolled(tuple(SimpleNamespace(id=f"p000{seat}", name=name) for seat, name in seats if name))

    async def name_guest(self, person_id, name, confirmed):
        if name in self.names and not confirmed:
            raise NeedsConfirmation(f"this guest looks only a little like {name}")
        await self.rename(person_id, name)
        return Stored(f"p{person_id[1:]}", name, face=True, voice=self.has_spoken)

    async def rename(self, person_id, name):
        await self._save(person_id, checked_name(name))

    async def forget(self, person_id):
        await self._save(person_id, None)

    async def _save(self, person_id, name):
        self.begun += 1
        try:
            await asyncio.sleep(self.saving_s)
        except asyncio.CancelledError:
            self.cancelled += 1
            if not self.saved_early:
                raise
        self.names[int(person_id[1:]) - 1] = name
        self.history.set_enrolled(self.enrolled())


@contextmanager
def serving(backend, state_dir, port=0, **settings):
    """Yields the page's address."""
    config = Config(**settings | {"web": {"port": port, **settings.get("web", {})}})
    backend.drawn = DrawnZones(state_dir, None, lambda zones: setattr(backend, "ignored", zones))
    backend.drawn.load()
    loop, opened = asyncio.new_event_loop(), queue.Queue()
    task = loop.create_task(serve_page(config, state_dir, backend, opened.put))

    def run():
        with suppress(asyncio.CancelledError):
            loop.run_until_complete(task)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield opened.get(timeout=60)
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()
        loop.close()


@contextmanager
def looping_demo(folder, broker, fps=3):
    """The real service on the demo's clip, over and over. Yields it, and its page's unlocked address."""
    looped = folder / "looped.mkv"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-stream_loop", "20", "-i", CLIP, "-c", "copy", looped], check=True
    )
    settings = tomllib.loads(CONFIG.read_text())
    settings |= {"mqtt": {"host": "127.0.0.1", "port": broker.port}, "web": {"port": free_port(), "fps": fps}}
    with Running(folder / "service", settings, "run", "--input", looped) as service:
        address = wait_for(
            lambda: re.search(r"http://[\d.:]+/", service.output()), "the page's address", 120
        )[0]
        yield service, with_token(address, service.state)


def name_first_guest(page, name):
    """On a starved machine the first looks at a face are late, and the page says to try again."""

    def saved():
        page.keyboard.press("Enter")
        page.wait_for_timeout(700)
        return page.locator("dialog").is_hidden()

    page.locator(".head").first.dispatch_event("click")
    page.fill("#answer", name)
    wait_for(saved, "the name to be taken", timeout_s=120)


def draw_round(page, face):
    page.get_by_role("button", name="Draw on the picture").click()
    box = face.bounding_box()
    page.mouse.move(box["x"], box["y"])
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + box["height"])
    page.mouse.up()


def framed_parts(address):
    """Each picture of the framed stream, as it arrives."""
    with urllib.request.urlopen(address, timeout=120) as stream:
        while stream.readline() == b"--frame\r\n" and (head := http.client.parse_headers(stream)):
            yield SimpleNamespace(
                t_s=float(head["X-Timestamp"]), jpeg=stream.read(int(head["Content-Length"]))
            )
            stream.readline()
