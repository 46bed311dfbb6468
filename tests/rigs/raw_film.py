"""Makes the fake Pi camera show frames that were decoded beforehand, in step with a sound that starts later.

A frame then costs one copy, as it does in picamera2, so the service's CPU time and memory are its own.
"""

import itertools
import time
from pathlib import Path

import numpy as np

from rigs import picamera

FPS, WIDTH, HEIGHT = 25, 1280, 720
FRAME_BYTES = WIDTH * HEIGHT * 3 // 2


def prepare(folder, video, seconds, still):
    """Returns the service's prelude. A `still` film is the first frame under changing grain."""
    import av  # Not in the service, whose memory is measured.

    rng = np.random.default_rng(0)
    with av.open(str(video)) as container, (folder / "film").open("wb") as film:
        frames = (each.reformat(WIDTH, HEIGHT, "yuv420p").to_ndarray() for each in container.decode(video=0))
        if still:
            first = next(frames)
            frames = ((first + rng.normal(0, 1.5, first.shape)).clip(0, 255) for _ in range(23))
        for frame in itertools.islice(frames, round(seconds * FPS)):
            film.write(frame.astype(np.uint8).tobytes())
    return f"from rigs.raw_film import install; install({str(folder)!r})"


def roll(folder):
    """The film starts now. Until then its first two frames alternate."""
    (folder / "rolling").write_text(str(time.monotonic()))


def install(folder):
    film, rolling, started_s = Path(folder, "film"), Path(folder, "rolling"), []
    frames, calls = film.stat().st_size // FRAME_BYTES, itertools.count()

    def make_array(request, name):
        if not started_s and rolling.exists():
            started_s.extend(map(float, rolling.read_text().split()))
        index = int((time.monotonic() - started_s[0]) * FPS) % frames if started_s else next(calls) % 2
        return np.fromfile(film, np.uint8, FRAME_BYTES, offset=index * FRAME_BYTES).reshape(-1, WIDTH)

    picamera.Picamera2._pattern = lambda camera: itertools.repeat([None])
    picamera.Request.make_array = make_array
