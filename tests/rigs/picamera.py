"""A strict fake of picamera2, which installs only on a Pi. Its traps are the real one's (0.3.38).

`FakeCamera(folder)` sets what it does, through files, so that it also works across processes;
`install(folder)` puts it in place of the library.
"""

import itertools
import json
import os
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import numpy as np

# For each mode, how much of the sensor it reads. The last is the whole sensor.
SENSORS = {
    "ov5647": {(640, 480): (2560, 1920), (1296, 972): (2592, 1944), (2592, 1944): (2592, 1944)},
    "imx219": {(640, 480): (1280, 960), (1640, 1232): (3280, 2464), (3280, 2464): (3280, 2464)},
    "imx708": {(1536, 864): (3072, 1728), (2304, 1296): (4608, 2592), (4608, 2592): (4608, 2592)},
    "imx477": {(1332, 990): (2664, 1980), (2028, 1520): (4056, 3040), (4056, 3040): (4056, 3040)},
}
STRIDE_STEP = 64


class FakeCamera:
    def __init__(self, folder, model="imx708", video=None, only_mode=None):
        """It shows `video` over and over, or else a reddish picture with a bright top left corner."""
        self.folder = folder / "picamera"
        self.folder.mkdir(exist_ok=True)
        settings = {"model": model, "video": video and str(video), "only_mode": only_mode}
        (self.folder / "settings").write_text(json.dumps(settings))
        self.become("ok")

    def become(self, state):
        """One of ok, absent, frozen, black, and stuck, in which closing hangs too."""
        (self.folder / "next").write_text(state)
        (self.folder / "next").replace(self.folder / "state")

    @property
    def is_open(self):
        return (self.folder / "open").exists()


def modules(folder):
    library = type("Picamera2", (Picamera2,), {"folder": Path(folder)})
    return {
        "picamera2": SimpleNamespace(Picamera2=library),
        "libcamera": SimpleNamespace(ColorSpace=SimpleNamespace(Smpte170m=lambda: "smpte170m")),
    }


def install(folder):
    sys.modules.update(modules(folder))


class Picamera2:
    folder = None
    last = None

    @classmethod
    def _state(cls):
        return (cls.folder / "state").read_text()

    @classmethod
    def global_camera_info(cls):
        webcam = {"Id": "/base/axi/pcie@120000/rp1/usb@200000-1:1.0-046d:0825", "Num": 1}
        return [webcam] if cls._state() == "absent" else [{"Id": "/base/soc/i2c0mux/i2c@1", "Num": 0}, webcam]

    def __init__(self, camera_num=0):
        assert camera_num == 0, "that is the webcam"
        # As in the real one, a constructor that fails leaves this pipe open.
        reading, self.notifyme_w = os.pipe()
        self.notifymeread, self.is_open, self._jobs = os.fdopen(reading, "rb"), False, []
        if self._state() == "absent":
            raise IndexError("list index out of range")
        if (self.folder / "open").exists():
            raise RuntimeError("Camera __init__ sequence did not complete.")
        (self.folder / "open").touch()
        Picamera2.last, self.is_open = self, True
        self._settings = settings = json.loads((self.folder / "settings").read_text())
        self._modes = SENSORS[settings["model"].split("_")[0]]
        self.sensor_resolution = max(self._modes)
        area = (16, 24, *self.sensor_resolution)
        self.camera_properties = {"Model": settings["model"], "PixelArrayActiveAreas": [area]}
        focus = ("AfMode", "LensPosition") if "imx708" in settings["model"] else ()
        self.camera_controls = dict.fromkeys(("FrameDurationLimits", "ScalerCrop", *focus))
        self._config, self._started, self._jobs, self._held = None, False, [], 0

    def create_video_configuration(self, main, sensor=None, colour_space=None, controls=None, buffer_count=6):
        assert main.keys() <= {"format", "size", "stride", "preserve_ar"}
        main = main | {"size": tuple(side // 2 * 2 for side in main["size"])}
        return {
            "main": main,
            "sensor": sensor or {},
            "controls": controls or {},
            "buffer_count": buffer_count,
        }

    def configure(self, config):
        if self._started:
            raise RuntimeError("Camera must be stopped before configuring")
        for name in config["controls"]:
            if name.replace("FrameRate", "FrameDurationLimits") not in self.camera_controls:
                raise RuntimeError(f"Control {name} is not advertised by libcamera")
        assert config["main"]["format"] == "YUV420", "the only format that this fake draws"
        width, height = config["main"]["size"]
        wanted = self._settings["only_mode"] or config["sensor"].get("output_size") or (width, height)
        self.mode = min(self._modes, key=lambda mode: abs(mode[0] - wanted[0]) + abs(mode[1] - wanted[1]))
        across, down = self._modes[self.mode]
        across, down = min(across, round(down * width / height)), min(down, round(across * height / width))
        whole = self.sensor_resolution
        self._crop = ((whole[0] - across) // 2, (whole[1] - down) // 2, across, down)
        self._config = config

    def camera_configuration(self):
        return self._config

    def set_controls(self, controls):
        assert controls.keys() == {"FrameRate"}
        self._config["controls"] |= controls

    def start(self):
        assert self._config, "it would start in the preview configuration"
        self._started, self._due_s = True, time.monotonic()
        self._pictures = self._film() if self._settings["video"] else self._pattern()

    def capture_request(self, wait=None):
        assert self._started
        assert wait is False, "a capture waits for ever unless it is given a timeout"
        self._jobs.append(Future())
        return self._jobs[-1]

    def wait(self, job, timeout=None):
        assert timeout, "a capture waits for ever unless it is given a timeout"
        if self._state() in ("ok", "black") and self._held < self._config["buffer_count"]:
            planes = next(self._pictures)
            step_s = 1 / self._config["controls"].get("FrameRate", 30)
            self._due_s = max(self._due_s + step_s, time.monotonic() - step_s)  # It keeps one unread frame.
            time.sleep(max(0, self._due_s - time.monotonic()))
            self._jobs.remove(job)
            self._held += 1
            job.set_result(
                Request(self, [0 * each for each in planes] if self._state() == "black" else planes)
            )
        return job.result(timeout)

    def cancel_all_and_flush(self):
        self._jobs = []

    def close(self):
        if not self.is_open:
            return
        if self._jobs:
            threading.Event().wait()
        while self._state() == "stuck":
            time.sleep(0.05)
        (self.folder / "open").unlink()
        self.notifymeread.close()
        os.close(self.notifyme_w)

    def _pattern(self):
        (width, height), rng = self._config["main"]["size"], np.random.default_rng(0)
        while True:
            y = rng.integers(99, 102, (height, width), np.uint8)
            y[: height // 4, : width // 4] = 235
            yield y, *(np.full((height // 2, width // 2), level, np.uint8) for level in (110, 170))

    def _film(self):
        import av

        width, height = self._config["main"]["size"]
        for _ in itertools.count():
            with av.open(self._settings["video"]) as container:
                for picture in container.decode(video=0):
                    packed = picture.reformat(width, height, "yuv420p").to_ndarray()
                    yield packed[:height], *packed[height:].reshape(2, height // 2, width // 2)


class Request:
    def __init__(self, camera, planes):
        self._camera, self._planes, self._stamp_ns = camera, planes, time.monotonic_ns()

    def make_array(self, name):
        assert self._planes and name == "main"
        stride = -(-self._planes[0].shape[1] // STRIDE_STEP) * STRIDE_STEP
        padded = [
            np.pad(plane, ((0, 0), (0, row - plane.shape[1])), constant_values=255).ravel()
            for plane, row in zip(self._planes, (stride, stride // 2, stride // 2), strict=True)
        ]
        return np.concatenate(padded).reshape(-1, stride)

    def get_metadata(self):
        assert self._planes
        return {"SensorTimestamp": self._stamp_ns, "ScalerCrop": self._camera._crop}

    def release(self):
        if not self._planes:
            raise RuntimeError("CompletedRequest: lock now has negative ref_count")
        self._planes = None
        self._camera._held -= 1
