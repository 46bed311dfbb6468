"""A recording replays as it happened."""

import pytest

import whotalks
from rigs.broker import Mosquitto, Subscriber
from rigs.clip import signals
from rigs.demo_truth import TURNS
from rigs.running import Running
from rigs.scene import rig
from whotalks.api.engine import Engine
from whotalks.api.rig_notes import NotePlayer, NoteTaker, opening_notes
from whotalks.base.payloads import plain
from whotalks.base.signals import Note, start_s
from whotalks.base.sink import Sink
from whotalks.config.behaviour import IgnoreZone
from whotalks.outputs.recorder import Recorder
from whotalks.pipeline.pipeline import Pipeline

UNTIL_S = TURNS[1].end_s


class Speakers(Sink):
    def __init__(self):
        self.all = []

    def take(self, message):
        self.all += [message] * isinstance(message, whotalks.Speaker)


def test_poses_zones_and_the_devices_own_speech_are_replayed(tmp_path, models):
    sections = {"camera": {"enabled": False}, "steering": {"microphones_ride": True}}
    config, live = whotalks.Config(**rig() | sections), Speakers()
    engine = Engine(config)
    engine.pipeline = Pipeline(config, models, pose_at=engine.steerer.pose_at)
    changes = {
        0.2: lambda: engine.set_self_speaking(2.0),
        TURNS[1].start_s + 1: lambda: engine.set_zones([IgnoreZone(bearing_deg=(-170, 170))]),
    }
    with Recorder(tmp_path / "a.mkv") as recorder:
        engine.sinks += [live, NoteTaker(engine), recorder]
        for sound in signals(UNTIL_S, picture=False):
            engine.steerer.command("pose", {"pan_deg": 30 + sound.t_s}, sound.t_s)
            for at_s in [each for each in changes if each < start_s(sound)]:
                changes.pop(at_s)()
            engine.feed(sound)

    def told(speakers):
        return [value for each in speakers for value in (each.t, each.speaking * 1.0, each.room_bearing_deg)]

    replayed = whotalks.replay(tmp_path / "a.mkv", config, tmp_path / "state")
    assert told(each for each in replayed if isinstance(each, whotalks.Speaker)) == pytest.approx(
        told(live.all), abs=0.01
    )

    with Mosquitto(tmp_path) as broker, Subscriber(broker.port) as heard:
        service = Running(tmp_path, rig() | sections | {"mqtt": {"port": broker.port}})
        assert service.command("run", "--input", tmp_path / "a.mkv").returncode == 0
        heard.wait("status", lambda status: status == "offline")
    for speakers in (map(plain, live.all), heard.on("speaker")):
        spoken = [each for each in speakers if each["speaking"]]
        assert spoken[0]["t"] > 2 and spoken[-1]["t"] < UNTIL_S - 0.5 and spoken[5]["room_bearing_deg"] > 40


def test_learned_geometry_is_replayed_only_on_the_rig_that_learned_it(caplog):
    notes = opening_notes(whotalks.Config(microphones={"device": "seeed"}), b"learned", ())
    assert NotePlayer(iter(notes), whotalks.Config()).geometry() == b"learned"
    assert NotePlayer(iter(notes), whotalks.Config(camera={"fov_deg": 90})).geometry() is None
    assert "is not used" in caplog.text


@pytest.mark.parametrize(
    "note", [("pose", "left"), ("zones", [3]), ("fov_deg", 0), ("self_speaking_s", None)]
)
def test_a_damaged_note_is_named(note):
    with pytest.raises(whotalks.UserError, match="damaged"):
        NotePlayer(iter([Note(0, *note)]), config := whotalks.Config()).play(Engine(config), 1)
