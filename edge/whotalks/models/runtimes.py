"""LiteRT, on one thread and with nothing to say."""

import ctypes
import mmap
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whotalks.base.arrays import Floats

_first_use = threading.Lock()


def interpreter(model: bytes | Path) -> Any:
    """A new, allocated LiteRT interpreter."""
    from ai_edge_litert.interpreter import Interpreter

    result = Interpreter(*((str(model), None) if isinstance(model, Path) else (None, model)), num_threads=1)
    if not _first_use.acquire(blocking=False):
        result.allocate_tensors()
        return result
    # The first allocation announces XNNPACK on the C library's stderr, and no setting turns that off.
    stderr, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        result.allocate_tensors()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(nowhere)
    return result


def _release_pages(path: Path) -> None:
    """LiteRT maps the file, and repacks nearly all its weights. The rest are read again on use."""
    name = b" " + bytes(path.resolve())
    with suppress(OSError):
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            if line.endswith(name):
                start, end = (int(each, 16) for each in line.split()[0].split(b"-"))
                ctypes.CDLL(None).madvise(
                    ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED
                )


class Network:
    """An interpreter that keeps nothing between runs, so that threads and pipelines can share it."""

    def __init__(self, model: bytes | Path) -> None:
        self._interpreter, self._lock = interpreter(model), threading.Lock()
        if isinstance(model, Path):
            _release_pages(model)
        self._inputs = [each["index"] for each in self._interpreter.get_input_details()]
        self._outputs = [each["index"] for each in self._interpreter.get_output_details()]
        self.shapes = [tuple(each["shape"]) for each in self._interpreter.get_input_details()]

    def zero_state(self) -> list[Floats]:
        """Zeros for every input but the first: how a streaming network starts."""
        return [np.zeros(shape, np.float32) for shape in self.shapes[1:]]

    def run(self, *inputs: NDArray[Any]) -> list[Floats]:
        """The first input may change its size from run to run."""
        with self._lock:
            if inputs[0].shape != self.shapes[0]:
                self._interpreter.resize_tensor_input(self._inputs[0], inputs[0].shape)
                self._interpreter.allocate_tensors()
                self.shapes[0] = inputs[0].shape
            for index, values in zip(self._inputs, inputs, strict=True):
                self._interpreter.set_tensor(index, values.astype(np.float32, copy=False))
            self._interpreter.invoke()
            return [self._interpreter.get_tensor(index) for index in self._outputs]
