"""The newest frame as a JPEG, made only when asked for, off the event loop, once for all viewers."""

import asyncio
from typing import cast

import cv2

from whotalks.base.arrays import Pixels
from whotalks.base.planes import packed, scaled
from whotalks.base.signals import Box, Frame

MAX_SIDE_PX = 960
QUALITY = 72


class Pictures:
    def __init__(self, fps: float) -> None:
        self._keep_s = 0.7 / fps
        self._latest: asyncio.Future[bytes] | None = None

    async def jpeg(self, frame: Frame) -> bytes:
        if self._latest is None:
            loop = asyncio.get_running_loop()
            self._latest = loop.run_in_executor(None, _encode, frame)
            # Counted from the end, so that a slow machine is asked for fewer.
            self._latest.add_done_callback(lambda _: loop.call_later(self._keep_s, self._drop))
        return await asyncio.shield(self._latest)

    def _drop(self) -> None:
        self._latest = None


def _encode(frame: Frame) -> bytes:
    scale = min(1.0, MAX_SIDE_PX / max(frame.size))
    width, height = (2 * max(1, round(side * scale / 2)) for side in frame.size)
    planes = scaled(frame.planes(), Box(0, 0, *(side // 2 * 2 for side in frame.size)), (width, height))
    pixels = cv2.cvtColor(packed(planes), cv2.COLOR_YUV2BGR_I420)
    return to_jpeg(cast(Pixels, pixels), QUALITY)


def to_jpeg(bgr: Pixels, quality: int) -> bytes:
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
