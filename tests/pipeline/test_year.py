"""tests/trials/year.py in brief."""

from rigs.clip import during, only, share_right
from rigs.demo_truth import TURNS
from rigs.visits import Visits
from whotalks.base.messages import Event


def test_after_years_of_uptime_bearings_are_as_good_and_guests_are_still_told_apart(models):
    visits, talkers = Visits(models), []
    for years, cast in ((0, 0), (1, 1), (10, 0)):
        visits.t_s += years * 365 * 86400
        messages = visits.visit(cast, until_s=TURNS[0].end_s)
        assert share_right(messages, TURNS[:1]) > 0.95
        talkers.append(during(TURNS[0], messages)[-1].person)
        assert [event.kind for event in only(Event, visits.quiet(7))].count("person_left") == 3
    assert all(talkers) and talkers[0] == talkers[2] != talkers[1]
