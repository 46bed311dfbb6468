"""Who is who on the page, in Chromium: overlapping talk, numbers, rows, tags and dialogs."""

from dataclasses import replace
from itertools import combinations

import pytest
from playwright.sync_api import expect

from rigs.browser import PHONE, press
from rigs.views import a_view, with_overlap
from whotalks.base.messages import Event, Utterance
from whotalks.base.signals import Box


def identified(was, person, name=None):
    return Event(0.0, "person_identified", None, person, name, was=was)


def test_everyone_who_talks_is_shown_with_their_probability(visit, address, room):
    room.names = ["Ana", None, None]
    view = with_overlap(a_view(names=room.names), 1, -60.0)
    room.changed = {"speaker": view.speaker, "people": view.people}
    page = visit(address)
    expect(page.locator("#also p")).to_contain_text(["Guest 2\u2069 · −15° · 80% sure", "−60° · 60% sure"])
    expect(page.locator("#boxes .also")).to_have_text("Guest 2")
    expect(page.locator("#unseen .also")).to_have_text("Guest 3 −60° →")
    expect(page.locator("#people small")).to_contain_text(["talking 10%", "talking 80%", "talking 93%"])
    whole, filled = (page.locator(f".also .meter{part}").bounding_box() for part in ("", " span"))
    assert filled["width"] / whole["width"] == pytest.approx(0.8, abs=0.02)


def test_overlapping_utterances_and_changes_of_mind_end_in_one_row_for_each_person(visit, address, room):
    for message in (
        Utterance(0, 3, -35, -34, 2, "g0002", backchannel=True),
        Utterance(0, 4, -30, -20, None, "heard"),
        Utterance(0, 2, -40, -15, None, "earlier"),
        Utterance(0, 5, -8, -2, None, "voice"),
    ):
        room.history.take(message)
    page = visit(address)
    rows = page.locator("#timeline > div")
    expect(rows).to_have_count(5)
    room.history.take(identified("heard", "g0002"))
    room.history.take(identified("voice", "p0001", "Ana"))
    expect(rows).to_have_text(["Ana7 s", "Guest 111 s", "Guest 3, out of sight25 s"])
    expect(rows.nth(1).locator(".backchannel")).to_have_count(1)
    press(page, "Forget Ana")
    press(page, "Forget")
    expect(rows).to_have_text(["Guest 111 s", "Guest 3, out of sight25 s"])


def test_people_are_sorted_by_name_and_the_focus_follows_whoever_was_saved(visit, address, room):
    room.names, room.has_spoken = ["Zoë", "émile", None], False
    page = visit(address)
    names = page.locator("#people bdi")
    expect(names).to_have_text(["Guest 1", "émile", "Zoë"])
    press(page, "Rename Zoë")
    page.fill("#answer", "Ada")
    press(page, "Save")
    expect(names).to_have_text(["Guest 1", "Ada", "émile"])
    expect(page.get_by_role("button", name="Rename Ada")).to_be_focused()
    press(page, "Name Guest 1")
    page.fill("#answer", "Bo")
    press(page, "Save")
    expect(page.locator("#outcome")).to_contain_text("Only the face of Bo was stored, and no voice")
    expect(names).to_have_text(["Ada", "Bo", "émile"])
    expect(page.locator("#roster :focus")).to_have_count(1)
    other = visit(address)
    press(other, "Forget Bo")
    press(other, "Forget")
    expect(page.locator("#outcome")).to_be_empty()


@pytest.mark.parametrize(("device", "top_px"), [({}, 150), (PHONE, 150), (PHONE, 2)])
def test_name_tags_cover_no_other_and_stay_in_the_picture(visit, address, room, device, top_px):
    room.names = ["Anastasia Featherstonehaugh", "Bartholomew Higginbotham", None]
    people = a_view(names=room.names).people
    huddled = [replace(seen, head=Box(520 + 30 * seen.track, top_px, 28, 28)) for seen in people]
    room.changed = {"people": tuple(huddled)}
    page = visit(address, **device)
    expect(page.locator(".tag")).to_have_count(3)
    picture, *tags = (Box(**each.bounding_box()) for each in page.locator("#video, .tag").all())
    assert [one.overlap(other) for one, other in combinations(tags, 2)] == [0] * 3
    assert [tag.overlap(picture) for tag in tags] == pytest.approx([1] * 3)


def recognise(room):
    room.history.take(identified("g0002", "p0001", "Ana"))


@pytest.mark.parametrize(
    ("button", "happening", "words"),
    [
        ("Rename Ana", lambda room: room.names.__setitem__(0, None), "Ana has meanwhile been forgotten."),
        ("Forget Ana", lambda room: room.names.__setitem__(0, "Bo"), "Ana has meanwhile been renamed Bo."),
        ("Name Guest 1", recognise, "This guest has meanwhile been recognised as Ana."),
        ("Name Guest 1", lambda room: room.state.update(run="second"), "The service has restarted"),
    ],
)
def test_a_dialog_that_has_gone_stale_says_what_happened(visit, address, room, button, happening, words):
    page = visit(address)
    press(page, button)
    happening(room)
    expect(page.locator("#refusal")).to_contain_text(words)
    expect(page.locator("#confirm")).to_be_hidden()
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert room.begun == 0
