"""Where the rest of a person is, given the head. All lengths are in head widths."""

from whotalks.base.signals import Box

FACE_WIDTH_HEADS = 0.78


def _below(head: Box, top: float, width: float, height: float) -> Box:
    """Centred on the head, from `top` below its forehead."""
    side = head.width
    return Box(head.centre[0] - width * side / 2, head.y + top * side, width * side, height * side)


def upper_body(head: Box) -> Box:
    return _below(head, top=-0.4, width=3, height=3.5)


def bust(head: Box) -> Box:
    return _below(head, top=0, width=2, height=2)


def with_hair(head: Box) -> Box:
    return Box.around(*head.centre, side := 2.5 * head.width, side)


def trunk(head: Box) -> Box:
    """From the chin to the feet."""
    return _below(head, top=1, width=3, height=9)


def arms_reach(head: Box) -> Box:
    """Where hands are, unless they are raised."""
    return _below(head, top=1.5, width=8, height=5)


def holds(box: Box, point: tuple[float, float]) -> bool:
    return 0 <= point[0] - box.x <= box.width and 0 <= point[1] - box.y <= box.height
