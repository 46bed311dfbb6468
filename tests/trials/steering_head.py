"""A simulated head is steered over mosquitto. Prints the tables for docs/steering.md.

    python tests/trials/steering_head.py [simulated | real | starved] [PART OF A CASE'S NAME]

Simulated time leaves out the time that computing takes. Real time runs the whole service, on an idle core.
Starved time is simulated too: the engine runs for 30 ms in every 160, and each job takes 0.3 s.
"""

import math
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from rigs.broker import Mosquitto, Subscriber
from rigs.head import FIRST_WORD_S, Scene, through
from rigs.starved import run_starved
from whotalks.config.schema import Config
from whotalks.models.folder import open_models
from whotalks.service.process import Process

BEHIND = {"pan_limits_deg": (-200, 200)}
CASES = {
    "both ride, 70°": (70, 2.5, True, {}),
    "both ride, 70°, a listener at 20°": (70, 2.5, True, {"listener_deg": 20}),
    "both ride, 150°": (150, 4, True, BEHIND),
    "both ride, 180°": (180, 4, True, BEHIND),
    "both ride, 70°, no pose feed": (70, 3, False, {}),
    "camera rides, 70°": (70, 2.5, True, {"microphones": False}),
    "both fixed, 25° (seen)": (25, 2.5, True, {"camera": False, "microphones": False}),
    "both fixed, 70° (only heard)": (70, 5, True, {"camera": False, "microphones": False}),
}


class LiveScene:
    """Takes a recording's place. Targets and poses pass only through the broker."""

    channels, has_picture, path = 2, True, Path("simulated")

    def __init__(self, scene, seconds, controller, feed):
        self._scene, self._seconds, self._controller, self._feed = scene, seconds, controller, feed

    def notes(self):
        return iter(())

    def __iter__(self):
        head, start_s = self._scene.head, time.monotonic()

        def keep_pace(t_s):
            time.sleep(max(start_s + t_s - time.monotonic(), 0))
            for target in self._controller.received[len(head.targets) :]:
                head.obey(target.payload, target.monotonic_s - start_s)

        for signal in self._scene.signals(self._seconds, keep_pace):
            if self._feed and signal.t_s == head.path[-1][0]:
                self._controller.publish("whotalks/head/set/pose", head.report())
            yield signal


def in_real_time(scene, seconds, feed, broker):
    mqtt = {"host": "127.0.0.1", "port": broker.port}
    config = Config(device="head", mqtt=mqtt, web={"enabled": False}, **scene.settings)
    with (
        tempfile.TemporaryDirectory() as state,
        Subscriber(broker.port, "whotalks/head/target") as controller,
    ):
        Process(lambda: config, Path(state), print, LiveScene(scene, seconds, controller, feed)).run()


def in_simulated_time(scene, seconds, feed, broker):
    with through(broker) as carry:
        scene.run(open_models(), seconds, feed=feed, carry=carry)


def in_starved_time(scene, seconds, feed, broker):
    how = {"job_s": 0.3, "poses": "unstamped" if feed else None, "usual_lag_s": 0.2}
    run_starved(scene, open_models(), min(seconds + 2, 5.5), stalled=lambda t_s: t_s % 0.16 < 0.13, **how)


def figures(head, bearing_deg):
    first_s = head.targets[0]["t"] - FIRST_WORD_S if head.targets else math.inf
    miss_deg = abs(head.misses_deg(bearing_deg)[-1])
    return first_s, head.settled_s(bearing_deg), head.overshoot_deg(bearing_deg), miss_deg


def table(steer, wanted, broker):
    print("| case | first target, s | within 3°, s | overshoot, ° | final miss, ° |\n|---|---|---|---|---|")
    for name in filter(lambda name: wanted in name, CASES):
        (bearing_deg, seconds, feed, more), rows = CASES[name], []
        for person, side in enumerate((1, 1, -1)):
            scene = Scene(bearing_deg * side, person=person, **more)
            steer(scene, seconds, feed, broker)
            rows.append(figures(scene.head, scene.bearing_deg))
        spans = (f"{min(column):.1f} to {max(column):.1f}" for column in zip(*rows, strict=True))
        print("|", " | ".join([name, *spans]), "|", flush=True)


def main(clock=None, wanted=""):
    with tempfile.TemporaryDirectory() as folder, Mosquitto(Path(folder)) as broker:
        for name, steer in {
            "simulated": in_simulated_time,
            "real": in_real_time,
            "starved": in_starved_time,
        }.items():
            if clock in (None, name):
                print(f"In {name} time:")
                table(steer, wanted, broker)


if __name__ == "__main__":
    main(*sys.argv[1:])
