"""Stamps that stray, step and drift: in the timeline itself, and through every way in."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rigs import stamps
from rigs.piping import piped, received, send
from rigs.stamps import FRAME_S, SECONDS, faulty_clock, flv, told
from whotalks.api.pushed import PushedInput
from whotalks.config.schema import Config
from whotalks.devices.media import Recording
from whotalks.devices.timeline import Piece, Timeline

FAULTS = ["strays", "step", "reset", "drift"]


def placed(pieces, **settings):
    """Pieces are kind, true time and stamp. Gives kind, time and true time."""
    timeline, out = Timeline(**settings), []
    for kind, t_s, stamp_s in pieces:
        out += timeline.put(Piece(kind, stamp_s, FRAME_S * (kind == "audio"), t_s))
    return [(kind, start_s, t_s) for kind, start_s, _, t_s in out + timeline.flush()]


def check(items, fault, kept=0.97):
    """Next to nothing is lost, no time is made up, and each picture goes with its own sound."""
    sounds, frames = (
        np.array([each[1:] for each in items if each[0] == kind]) for kind in ("audio", "video")
    )
    assert (np.diff(sounds[:, 0]) > 0).all()
    assert len(frames) >= kept * SECONDS / FRAME_S
    assert np.minimum(np.diff(sounds[:, 1]), 0.05).sum() >= kept * SECONDS
    assert np.ptp(sounds[:, 0]) == pytest.approx(
        np.ptp(sounds[:, 1]), abs=0.2 + 0.8 * (fault == "drift") + 5 * (0.97 - kept)
    )
    frames = frames[(frames[:, 1] > 6 * (fault == "drift")) & (frames[:, 1] < sounds[-1, 1])]
    apart_s = np.abs(frames[:, 0] - np.interp(frames[:, 1], sounds[:, 1], sounds[:, 0]))
    assert np.quantile(apart_s, kept) < (0.1 if fault == "drift" else 0.05)


@pytest.mark.parametrize("fault", FAULTS)
def test_both_senses_stay_in_step(fault):
    for seed in range(60):
        print(seed)
        check(placed(stamps.pieces(faulty_clock(np.random.default_rng(seed), fault))), fault)


@pytest.mark.parametrize("fault", ["strays", "reset"])
@pytest.mark.parametrize("kind", ["audio", "video"])
def test_one_sense_alone_keeps_its_times(kind, fault):
    for seed in range(30):
        pieces = stamps.pieces(faulty_clock(np.random.default_rng(seed), fault))
        assert (
            np.ptp([at_s - t_s for _, at_s, t_s in placed(each for each in pieces if each[0] == kind)]) < 0.01
        )


@pytest.mark.parametrize("missing", [["audio"], ["video"], ["audio", "video"]])
@pytest.mark.parametrize("gap_s", [0.2, 0.5, 3, 600])
def test_a_real_gap_keeps_its_length(missing, gap_s):
    times_s = np.arange(0, 6 + gap_s, FRAME_S)
    pieces = [(kind, t_s, t_s) for t_s in times_s for kind in ("video", "audio")]
    pieces = [each for each in pieces if not (each[0] in missing and 3 < each[1] < 3 + gap_s)]
    assert max(abs(at_s - t_s) for _, at_s, t_s in placed(pieces, jitter_s=0.04)) < 0.002


def test_pictures_that_ran_on_past_their_sound_are_overlapped_by_the_next_file():
    both = [(kind, t_s, t_s) for t_s in np.arange(0, 6, FRAME_S) for kind in ("video", "audio")]
    pieces = both[:100] + [each for each in both[100:170] if each[0] == "video"] + both[100:]
    assert max(abs(at_s - t_s) for _, at_s, t_s in placed(pieces)) < 0.002


def test_right_stamps_are_left_alone_however_the_pieces_come():
    """In bursts, with a backlog at the start, and with a latency that changes once."""
    for seed in range(20):
        rng, arrivals = np.random.default_rng(seed), []
        for kind in ("audio", "video"):
            burst_s, change_s = rng.uniform(0.02, 0.6), rng.uniform(0, 0.5)
            for t_s in np.arange(0, 90, FRAME_S):
                arrived_s = np.ceil(t_s / burst_s) * burst_s + change_s * (t_s > 40)
                arrivals.append((max(arrived_s, 0.7), t_s, kind))
        pieces = [(kind, t_s, t_s) for _, t_s, kind in sorted(arrivals)]
        assert max(abs(at_s - t_s) for _, at_s, t_s in placed(pieces)) < 0.002, seed


@pytest.mark.parametrize(("picture_rate", "sound_rate"), [(21 / 25, 1), (1, 0.95)])
def test_a_slow_clock_is_followed_for_minutes_and_also_when_it_starts_late(picture_rate, sound_rate):
    rates = {"video": picture_rate, "audio": sound_rate}
    times_s = np.arange(0, 200, FRAME_S)
    items = placed(
        (kind, t_s, min(t_s, 30) + max(t_s - 30, 0) * rates[kind]) for t_s in times_s for kind in rates
    )
    apart_s = np.array([frame[1] - sound[1] for frame, sound in zip(items[::2], items[1::2], strict=True)])
    assert np.abs(apart_s[(times_s < 30) | (times_s > 38)]).max() < 0.05


def test_a_crystals_error_is_followed_within_the_hour():
    times_s = np.arange(0, 3600, 0.2)
    timeline, apart_s = Timeline(), []
    for t_s in times_s:
        timeline.put(Piece("audio", t_s, 0.2, None))
        apart_s.append(timeline.put(Piece("video", t_s * 1.0002, 0, None))[0].start_s - t_s)
    assert max(apart_s) < 0.2 and abs(apart_s[-1]) < 0.02 and timeline.health()["clocks_drift"]


@pytest.mark.parametrize("fault", FAULTS)
def test_through_a_file(tmp_path, fault):
    for seed in range(3):
        clock = faulty_clock(np.random.default_rng(seed), fault)
        (tmp_path / "a.flv").write_bytes(b"".join(data for _, data in flv(clock)))
        with Recording(tmp_path / "a.flv") as recording:
            check([told(each) for each in recording], fault)


@pytest.mark.parametrize("fault", FAULTS)
def test_through_a_session(fault):
    for seed in range(3):
        pushed, signals = PushedInput(Config()), []
        for kind, t_s, stamp_s in stamps.pieces(faulty_clock(np.random.default_rng(seed), fault)):
            if kind == "audio":
                signals += pushed.sound(stamps.sound_at(t_s), stamps.SOUND_HZ, stamp_s)
                newest_s = stamp_s + FRAME_S
            else:
                signals += pushed.frame(picture := stamps.picture_at(t_s), stamp_s)
                picture[:] = 0
        check([told(each) for each in signals], fault)
        assert pushed.origin_s + signals[-1].t_s == pytest.approx(newest_s, abs=0.12)


def over_http(chunks):
    def serve():
        with server.accept()[0] as link:
            link.recv(4096)
            link.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            send(chunks, link.sendall)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        return received(f"http://127.0.0.1:{server.getsockname()[1]}/a")


@pytest.mark.parametrize("way", [over_http, piped])
def test_through_a_live_stream_that_stays_connected(way):
    streams = [list(flv(faulty_clock(np.random.default_rng(7), fault))) for fault in FAULTS]
    with ThreadPoolExecutor(len(FAULTS)) as pool:
        for fault, (items, _) in zip(FAULTS, pool.map(way, streams), strict=True):
            print(fault)
            check(items, fault, kept=0.8)  # Its first second is spent on opening it.


@pytest.mark.parametrize("rate", [2, 6])
def test_a_stream_whose_sound_is_stamped_far_too_fast_is_heard_in_step_with_its_pictures(rate):
    items, _ = over_http(list(flv(lambda kind, t_s: t_s * (rate if kind == "audio" else 1))))
    check(items, "rate", kept=0.8)
