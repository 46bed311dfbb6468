"""The lips as a cue: their optical flow first, and the LR-ASD network where that leaves doubt."""

from whotalks.cues.mouth.mouth_cue import MouthCue as CUE

__all__ = ["CUE"]
