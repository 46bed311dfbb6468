"""Pipecat processors that transcribe what is said to the agent, name its speaker, and pass on interruptions.

docs/robot.md shows where they go in a pipeline.
"""

import time

import numpy as np
from pipecat.audio.utils import pcm_to_wav
from pipecat.frames import frames
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor

import whotalks


def samples_of(frame):
    return np.frombuffer(frame.audio, np.int16).reshape(-1, frame.num_channels)


class WhoTalks(FrameProcessor):
    """It goes after the transport's input, and before `stt`, which is a SegmentedSTTService at 16 kHz."""

    def __init__(self, session, stt):
        super().__init__()
        self._session, self._stt, self._readers = session, stt, []

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.InputAudioRawFrame):
            start_s = time.monotonic() - frame.num_frames / frame.sample_rate
            self._session.push_audio(samples_of(frame), frame.sample_rate, start_s)
            return  # The recogniser gets each utterance's own sound instead, with the echo taken out.
        if isinstance(frame, frames.InputImageRawFrame):
            rgb = np.frombuffer(frame.image, np.uint8).reshape(*reversed(frame.size), -1)[..., :3]
            self._session.push_frame(rgb, time.monotonic())
        elif isinstance(frame, frames.StartFrame):
            self._readers = [self.create_task(self._interrupt()), self.create_task(self._transcribe())]
        await self.push_frame(frame, direction)

    async def cleanup(self):
        await super().cleanup()
        for reader in self._readers:
            await self.cancel_task(reader)

    async def _interrupt(self):
        interrupting = False
        async for speaker in self._session.messages(whotalks.Speaker):
            if speaker.interrupting and not interrupting:
                await self.broadcast_interruption()
            interrupting = speaker.interrupting

    async def _transcribe(self):
        async for utterance in self._session.messages(whotalks.Utterance):
            if utterance.addressed < 0.5 or utterance.backchannel or utterance.sound is None:
                continue
            pcm = (utterance.sound.clip(-1, 1) * 32767).astype(np.int16).tobytes()
            async for frame in self._stt.run_stt(
                pcm_to_wav(pcm, 16000) if self._stt.wants_wav_segments else pcm
            ):
                if isinstance(frame, frames.TranscriptionFrame):
                    await self._take_turn(frame, utterance)
                elif isinstance(frame, frames.ErrorFrame):
                    await self.push_frame(frame, FrameDirection.UPSTREAM)

    async def _take_turn(self, transcript, utterance):
        transcript.user_id = utterance.name or utterance.person or ""
        ended = frames.ProposedUserStoppedSpeakingFrame()
        # The start of a turn interrupts the pipeline, which would drop these two.
        transcript.interruptible = ended.interruptible = False
        for frame in (frames.ProposedUserStartedSpeakingFrame(), transcript, ended):
            await self.push_frame(frame)


class OwnVoice(FrameProcessor):
    """It goes after the transport's output, which passes on each piece of sound as it plays it."""

    def __init__(self, session):
        super().__init__()
        self._session, self._end_s = session, 0

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.OutputAudioRawFrame):
            start_s = max(time.monotonic(), self._end_s)
            self._session.push_playback(samples_of(frame), frame.sample_rate, start_s)
            self._end_s = start_s + frame.num_frames / frame.sample_rate
        await self.push_frame(frame, direction)
