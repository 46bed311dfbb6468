"""Follows a part of the picture by template matching, which works from any side and needs no model."""

from whotalks.base.arrays import Pixels
from whotalks.base.signals import Box
from whotalks.seeing.patch_kernel import best_match, detail, likeness

SAMPLES_PER_BOX = 20
SIDE = 24
# How many samples to each side are searched. Raising it follows faster heads, for CPU and false matches.
REACH = 12
# Two patches this alike show the same thing, so a template gives its place.
# Raising it loses turning heads, and sticks to fewer walls.
HELD_LIKENESS = 0.55
# Two patches this alike show the same view of it. Below this the models run ever sooner.
# Raising it notices more swaps, for CPU.
SURE_LIKENESS = 0.8
# A template that fits this well where it is expected is not searched for. Raising it costs CPU.
UNMOVED_LIKENESS = 0.93


class Template:
    def __init__(self, gray: Pixels, box: Box) -> None:
        self.patch = detail(gray, *box.centre, box.width / SAMPLES_PER_BOX, SIDE)

    def likeness(self, other: "Template") -> float:
        """Up to 1."""
        return likeness(self.patch, other.patch)

    def follow(self, gray: Pixels, expected: Box) -> tuple[Box, float]:
        """As `search`, but quick for what has not moved."""
        here = self.likeness(Template(gray, expected))
        return (expected, here) if here > UNMOVED_LIKENESS else self.search(gray, expected)

    def search(self, gray: Pixels, near: Box) -> tuple[Box, float]:
        """The place that is most like the template, and its likeness."""
        step_px = near.width / SAMPLES_PER_BOX
        across, down, best = best_match(detail(gray, *near.centre, step_px, SIDE + 2 * REACH), self.patch)
        return Box(near.x + across * step_px, near.y + down * step_px, near.width, near.height), best
