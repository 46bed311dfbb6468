"""How often a voice out of sight gets the name of the one member of a household who is not in view.

Usage: households.py PRINTS.pickle    (from prints.py)

That is where a wrong name is likeliest. The voice is judged after each piece, as the product does.
"""

import pickle
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from whotalks.people.gallery import Gallery
from whotalks.people.naming import likeliest_name
from whotalks.people.person import NO_ROWS, Person
from whotalks.people.prints import voiceprint
from whotalks.people.profiles import Profile

HOUSEHOLDS, MOST_MEMBERS, SITTINGS = 1000, 5, 3


def is_named(sittings, missing, in_view, rng):
    """Whether it has had the missing person's name by the end of its first sitting, and of its last."""
    gallery = Gallery([missing, *in_view])
    profile = Profile("voice", apart={Profile(each.name, person=each) for each in in_view})
    named, so_far = False, []
    for index in rng.permutation(len(sittings))[:SITTINGS]:
        for piece in sittings[index]:
            profile.voice += voiceprint(piece["embedding"], piece["seconds"])
            named |= likeliest_name(profile, gallery) is missing
        so_far.append(named)
    return so_far[0], so_far[-1]


def main(path):
    voices, corpora, rng = (
        pickle.loads(path.read_bytes())["voice"],
        defaultdict(list),
        np.random.default_rng(0),
    )
    for who, voice in voices.items():
        person = Person(who, who, NO_ROWS, voice["enrolled"], NO_ROWS, NO_ROWS)
        corpora[re.match("[a-z]+", who).group()].append(person)
    for corpus, people in corpora.items():
        outsiders = [each for others in corpora.values() if others is not people for each in others]
        shares = []
        for _ in range(HOUSEHOLDS):
            # A corpus of five has only four left for the household, so someone from another makes it up.
            stranger, missing, *in_view = [*rng.permutation(people), rng.choice(outsiders)][
                : MOST_MEMBERS + 1
            ]
            shares.append(
                [is_named(voices[each.id]["sittings"], missing, in_view, rng) for each in (missing, stranger)]
            )
        right, wrong = np.round(100 * np.mean(shares, axis=0), 1)
        print(
            f"{corpus}: after one sitting and after all, {right}% named rightly, {wrong}% of strangers named"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
