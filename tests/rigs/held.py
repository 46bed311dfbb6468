"""How much memory an object holds, counted exactly, which the resident size is not."""

import gc
import sys
from collections import Counter, deque
from types import FunctionType, ModuleType

import numpy as np


def held_bytes(root, without=()):
    """By the attribute of a whotalks class through which each thing is first reached."""
    sizes, seen, waiting = Counter(), {id(each) for each in without}, deque([("", root)])
    while waiting:
        owner, thing = waiting.popleft()
        if id(thing) in seen or isinstance(thing, type | ModuleType | FunctionType):
            continue
        seen.add(id(thing))
        sizes[owner] += sys.getsizeof(thing)
        if type(thing).__module__.startswith("whotalks") and hasattr(thing, "__dict__"):
            waiting += ((f"{type(thing).__name__}.{name}", each) for name, each in vars(thing).items())
        else:
            parts = [thing.base] if isinstance(thing, np.ndarray) else gc.get_referents(thing)
            waiting += ((owner, each) for each in parts)
    return sizes
