"""Faceprints from SFace and voiceprints from CAM++. Each model is loaded when it is first used."""

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.base.signals import RATE_HZ, Frame
from whotalks.models.folder import Models
from whotalks.seeing.crop import halved
from whotalks.seeing.mesh import Mesh

FACE_SIDE_PX = 112
# Where SFace expects the eyes, the nose and the mouth's corners, as x + iy.
FACE_POINTS = np.array([38.29 + 51.70j, 73.53 + 51.50j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.20j])
FILTERBANKS = 80
FLOOR = 0.01
MIN_SAMPLES = RATE_HZ // 10


def unit(prints: Floats) -> Floats:
    """Each row scaled to a length of one."""
    lengths = np.linalg.norm(prints, axis=-1, keepdims=True)
    scaled: Floats = prints / np.where(lengths, lengths, 1)
    return scaled


def centre(prints: Floats) -> Floats:
    """The one print that stands for all the rows."""
    return unit(prints.mean(axis=0))


class Faceprints:
    def __init__(self, models: Models) -> None:
        self._models = models

    def of(self, frame: Frame, mesh: Mesh) -> Floats:
        return unit(self.unscaled(frame, mesh))

    def unscaled(self, frame: Frame, mesh: Mesh) -> Floats:
        """SFace's own output, whose length says something of how clear the face was."""
        inner_eye = int(mesh.head.centre[0] < frame.size[0] / 2)
        alignment = _alignment(mesh.five_points, only_eye=inner_eye if halved(frame, mesh.head) else None)
        face = frame.rgb(alignment, (FACE_SIDE_PX, FACE_SIDE_PX))
        # What the picture's side cuts off a face is filled in from its other half.
        x = (np.arange(FACE_SIDE_PX) - alignment[0, 2]) * alignment[0, 0]
        y = (np.arange(FACE_SIDE_PX) - alignment[1, 2]) * alignment[1, 0]
        across_px = (x + y[:, None]) / (alignment[:, 0] @ alignment[:, 0])
        cut_off = (across_px < 0) | (across_px >= frame.size[0])
        face = np.where(cut_off[..., None], face[:, ::-1], face)
        return self._models.network("faceprint").run(face[None])[0].ravel().copy()


def _alignment(five_points: Floats, only_eye: int | None = None) -> Floats:
    """The similarity that takes the points nearest to FACE_POINTS, as far as they can be trusted."""
    points, targets = five_points @ np.array([1, 1j]), FACE_POINTS
    if only_eye is not None:
        # Half a face is meshed with its mirror image, so its height is right and its width is not.
        points, targets = (each[only_eye] + np.array([0, _eyes_to_mouth(each)]) for each in (points, targets))
    elif _mouth_drop(points) < _mouth_drop(targets):
        # Under a mask the mesh squeezes the nose and mouth up toward the eyes.
        points, targets = points[:2], targets[:2]
    spread = points - points.mean()
    turn = np.vdot(spread, targets) / np.vdot(spread, spread).real
    shift = targets.mean() - turn * points.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def _eyes_to_mouth(points: Floats) -> complex:
    return complex(points[3:].mean() - points[:2].mean())


def _mouth_drop(points: Floats) -> float:
    """How far the mouth is below the eyes, in distances between the eyes."""
    return float((_eyes_to_mouth(points) / (points[1] - points[0])).imag)


class Voiceprints:
    def __init__(self, models: Models) -> None:
        self._models = models

    def of(self, samples: Floats) -> Floats:
        """The embedding of mono speech, whatever its level."""
        banks = _filterbanks(np.resize(samples, max(len(samples), MIN_SAMPLES)))
        pooled = -(-len(banks) // 2)
        centred = (banks - banks.mean(axis=0)).T[None, :, :, None]
        return unit(
            self._models.network("voiceprint").run(centred, np.array([pooled / (pooled - 1)]))[0].ravel()
        )


def _filterbanks(samples: Floats) -> Floats:
    import kaldi_native_fbank as kaldi

    options = kaldi.FbankOptions()
    options.frame_opts.dither = 0
    options.mel_opts.num_bins = FILTERBANKS
    banks = kaldi.OnlineFbank(options)
    # At a far talker's own level, the quiet bands would sit on Kaldi's floor.
    banks.accept_waveform(RATE_HZ, (unit(samples) * np.sqrt(len(samples))).tolist())
    banks.input_finished()
    energies = np.exp(np.array([banks.get_frame(index) for index in range(banks.num_frames_ready)]))
    # A room fills the gaps that a close recording leaves silent; a floor makes the two more alike.
    floored: Floats = np.log(energies + FLOOR * energies.mean(axis=0))
    return floored.astype(np.float32)
