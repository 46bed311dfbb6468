"""Runs the robot guide's own code in real time, first as it stands and then in a Pipecat pipeline.

The room plays turns of the demo's clip, and the echo of whatever the agent says, 10 dB louder. Two people
talk to the agent, the second in the middle of its answer. Later a voice from the side talks to someone else.
"""

import asyncio
import contextlib
import re
import subprocess
import sys
import tempfile
import threading
import time
import wave
from functools import partial
from pathlib import Path

import av
import numpy as np
import soxr
from loguru import logger
from pipecat.frames import frames
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.settings import STTSettings
from pipecat.services.stt_service import SegmentedSTTService
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.workers.runner import WorkerRunner

import whotalks
from rigs.demo_truth import CLIP, TURNS
from rigs.scene import sound_of

GUIDE = (Path(__file__).parents[2] / "docs/robot.md").read_text()
RATE_HZ, VOICE_HZ, BLOCK_S, ECHO_DELAY_S = 16000, 22050, 0.04, 0.15
SECONDS, TURNS_AT_S = 36, {2: TURNS[0], 11: TURNS[1], 29: TURNS[3]}
ANSWER = (
    "The meeting rooms are on the second floor. Take the lift behind me, turn left, and follow the blue line."
)


def blocks_of(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


def answer():
    subprocess.run(["espeak-ng", "-w", "answer.wav", ANSWER], check=True)
    with wave.open("answer.wav") as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16)


class Room:
    """Microphones, a camera and a loudspeaker. Between the turns, the clip's quiet first second repeats."""

    def __init__(self):
        self._sound, self._played = sound_of(CLIP), np.zeros((SECONDS + 10) * VOICE_HZ, np.float32)
        with av.open(CLIP) as file:
            self._pictures = [each.to_ndarray(format="rgb24") for each in file.decode(video=0)]
        self._gain = 10 ** (10 / 20) * self._sound.std() / answer().std()
        self.began_s, self._played_s = time.monotonic(), 0

    def now_s(self):
        return time.monotonic() - self.began_s

    def play(self, samples):
        """Like a sound card, it returns when its buffer has room again."""
        start_s = self._played_s if self._played_s > self.now_s() - ECHO_DELAY_S / 2 else self.now_s()
        self._played[round((start_s + ECHO_DELAY_S) * VOICE_HZ) :][: len(samples)] = self._gain * samples
        self._played_s = start_s + len(samples) / VOICE_HZ
        time.sleep(max(0, self._played_s - self.now_s() - BLOCK_S))

    def run(self, hear, see):
        self.began_s, block = time.monotonic(), round(BLOCK_S * VOICE_HZ)
        resampler, echo = soxr.ResampleStream(VOICE_HZ, RATE_HZ, 1), np.zeros(RATE_HZ // 10)
        for step in range(round(SECONDS / BLOCK_S)):
            t_s, length = step * BLOCK_S, round(BLOCK_S * RATE_HZ)
            time.sleep(max(0, t_s + BLOCK_S - self.now_s()))
            echo = np.append(echo, resampler.resample_chunk(self._played[step * block :][:block]))
            index = self._clip_step(t_s)
            heard, echo = (
                self._sound[index * length :][:length] + np.outer(echo[:length], (1, 0.8)),
                echo[length:],
            )
            hear((heard.clip(-1, 1) * 32767).astype(np.int16), self.began_s + t_s)
            see(self._pictures[index], self.began_s + t_s)

    def _clip_step(self, t_s):
        for start_s, turn in TURNS_AT_S.items():
            if 0 <= t_s - start_s < turn.end_s - turn.start_s + 0.2:
                return round((turn.start_s + t_s - start_s) / BLOCK_S)
        return round(t_s / BLOCK_S) % 20

    def talk(self):
        """When the loudspeaker started and stopped."""
        times_s = np.flatnonzero(self._played) / VOICE_HZ - ECHO_DELAY_S
        return [
            (run[0], run[-1])
            for run in np.split(times_s, np.flatnonzero(np.diff(times_s) > 1) + 1)
            if len(run)
        ]


class Robot:
    """What the guide calls `robot`."""

    def __init__(self, room):
        self._room, self._stopped, self.heard = room, threading.Event(), []

    def on_sound(self, callback):
        self.hear = callback

    def on_picture(self, callback):
        self.see = callback

    def on_playback(self, callback):
        self._playing = callback

    def turn_head(self, pan_deg, tilt_deg):
        pass

    def stop_talking(self):
        self._stopped.set()

    def reply(self, name, sound):
        self.heard.append((name, len(sound) / RATE_HZ))
        self._stopped.clear()
        samples, block, start_s = answer(), round(BLOCK_S * VOICE_HZ), time.monotonic()
        for start in range(0, len(samples), block):
            if self._stopped.is_set():
                return
            self._playing(samples[start:][:block], start_s + start / VOICE_HZ)
            self._room.play(samples[start:][:block])


def as_it_stands(room):
    scope = {"robot": (robot := Robot(room))}
    exec("".join(blocks_of("python")[:2]), scope)
    with scope["session"]:
        room.run(robot.hear, robot.see)
    return robot.heard


class Input(BaseInputTransport):
    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)


class Output(BaseOutputTransport):
    room = None

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame):
        await asyncio.to_thread(self.room.play, np.frombuffer(frame.audio, np.int16))
        return True


class Transport:
    def __init__(self, room):
        params = TransportParams(
            audio_in_enabled=True, audio_in_channels=2, video_in_enabled=True, audio_out_enabled=True
        )
        self._input, self._output = Input(params), Output(params)
        self._output.room = room

    def input(self):
        return self._input

    def output(self):
        return self._output


class Recogniser(SegmentedSTTService):
    """It gives the length of the sound for its words."""

    wants_wav_segments = False

    async def run_stt(self, audio):
        yield frames.TranscriptionFrame(str(len(audio) / 2 / RATE_HZ), "", "")


class Brain(FrameProcessor):
    """In place of a language model and its voice."""

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.LLMContextFrame):
            frame = frames.TTSAudioRawFrame((await asyncio.to_thread(answer)).tobytes(), VOICE_HZ, 1)
        await self.push_frame(frame, direction)


class PassesOn(FrameProcessor):
    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        await self.push_frame(frame, direction)


async def in_pipecat(room, session):
    transport, loop, heard = Transport(room), asyncio.get_running_loop(), []
    stt = Recogniser(settings=STTSettings(model=None, language=None), ttfs_p99_latency=0.1)
    scope = {"session": session, "transport": transport, "context": LLMContext(), "stt": stt}
    scope |= {"llm": Brain(), "tts": PassesOn()}
    exec(blocks_of("python")[2], scope)
    params = PipelineParams(audio_in_sample_rate=RATE_HZ, audio_out_sample_rate=VOICE_HZ)
    worker = PipelineWorker(scope["pipeline"], params=params, enable_rtvi=False)

    @stt.event_handler("on_after_push_frame")
    async def note(_, frame):
        if isinstance(frame, frames.TranscriptionFrame):
            heard.append((frame.user_id, float(frame.text)))

    def hear(samples, _):
        frame = frames.InputAudioRawFrame(samples.tobytes(), RATE_HZ, 2)
        asyncio.run_coroutine_threadsafe(transport.input().push_audio_frame(frame), loop)

    def see(rgb, _):
        frame = frames.InputImageRawFrame(rgb.tobytes(), rgb.shape[1::-1], "RGB")
        asyncio.run_coroutine_threadsafe(transport.input().push_video_frame(frame), loop)

    @worker.event_handler("on_pipeline_started")
    async def play(*_):
        await asyncio.to_thread(room.run, hear, see)
        await worker.queue_frame(frames.EndFrame())

    runner = WorkerRunner()
    await runner.add_workers(worker)
    await runner.run()
    return heard


def judge(title, room, heard):
    talk = room.talk()
    print(f"{title}: it answered {heard}, and talked at {np.round(talk, 2).tolist()} s")
    lengths_s = [turn.end_s - turn.start_s + 0.3 for turn in TURNS[:2]]
    assert len(heard) == len(talk) == 2, "it must answer the two who face it, and not the voice from the side"
    assert np.allclose([length_s for _, length_s in heard], lengths_s, atol=0.4), (
        "it must hear all their words"
    )
    assert 0 < talk[0][1] - list(TURNS_AT_S)[1] < 1, "it must stop when it is interrupted"
    assert talk[1][1] - talk[1][0] > len(answer()) / VOICE_HZ - 0.5, "it must not stop for its own voice"


def main():
    Path("robot.toml").write_text(blocks_of("toml")[0])
    judge("As it stands", room := Room(), as_it_stands(room))
    with whotalks.Session("robot.toml", utterance_sound=True) as session:
        judge("In Pipecat", room := Room(), heard := asyncio.run(in_pipecat(room, session)))
    assert len({who for who, _ in heard} - {"", None}) == 2, "each transcript must have its own speaker"


if __name__ == "__main__":
    logger.remove()
    logger.add(sys.stderr, level="WARNING")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        whotalks.Session = partial(whotalks.Session, state_dir="state")  # Nobody's own people are touched.
        main()
