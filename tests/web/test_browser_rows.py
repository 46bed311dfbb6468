"""The page's rows in Chromium, and the reports', with the real core playing a recording."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from rigs.browser import press
from rigs.demo_truth import CLIP
from rigs.page import Room, serving
from whotalks.api.replaying import Replay
from whotalks.base.sink import Sink
from whotalks.devices.media import Recording
from whotalks.devices.rig_fit import config_for_file
from whotalks.enrolment.records import Stored
from whotalks.outputs.minutes import Minutes
from whotalks.people.person import Enrolled
from whotalks.web.access import with_token
from whotalks.web.history import TurnHistory


class Replayed(Room, Sink):
    """A backend that plays only when the test asks, so that a busy machine changes nothing."""

    def __init__(self, engine):
        self._enrolled = Enrolled()
        super().__init__()
        del self.frame  # A sink has a method of this name.
        self.history, self.minutes = TurnHistory(), Minutes()
        self._engine, self._times = engine, engine.play()
        engine.sinks += [self, self.minutes]
        self._view = engine.pipeline.view()

    def play(self, until=lambda t_s: False):
        if not any(map(until, self._times)):
            self._engine.finish()
        self._view = self._engine.pipeline.view()

    def nameable_talker(self):
        pipeline, talkers = self._engine.pipeline, {turn.person for _, turn in self.history.turns()}
        talking = (seen.person for seen in pipeline.view().people if seen.speaking and seen.person in talkers)
        return next((person for person in talking if pipeline.guest(person)), None)

    def reported(self):
        self.minutes.revise(self._engine.pipeline.utterances())
        return [who.label for who in self.minutes.participants()]

    def take(self, message):
        self.history.take(message)

    def view(self):
        return self._view

    def picture(self):
        return None

    def target(self):
        return None

    def enrolled(self):
        return self._enrolled

    async def name_guest(self, person_id, name, confirmed):
        self._enrol(replace(self._engine.pipeline.guest(person_id), name=name))
        return Stored(person_id, name, face=True, voice=True)

    async def forget(self, person_id):
        self._enrol()

    def _enrol(self, *people):
        self._enrolled = Enrolled(people)
        self._engine.pipeline.set_enrolled(self._enrolled)
        self.history.set_enrolled(self._enrolled)


def config_of(clip):
    return config_for_file(clip, rig if (rig := clip.with_suffix(".toml")).exists() else None)


def check_rows(visit, folder, clip, talkers):
    """Names whoever talks half-way through, and forgets them at the end."""
    config = config_of(clip)
    with Recording(clip, config) as recording:
        room = Replayed(Replay(recording, config, folder, whole_file=True))
        with serving(room, folder) as address:
            room.play(until=lambda t_s: t_s > recording.duration_s / 2 and room.nameable_talker())
            page, guest = visit(with_token(address, folder)), room.nameable_talker()
            page.locator(f'#people [data-key="{guest}"] button').first.click()
            page.fill("#answer", "Rita")
            press(page, "Save")
            rows = page.locator("#timeline bdi")
            expect(rows.first).to_have_text("Rita")

            room.play()
            expect(page.locator("#people small")).to_have_text(["not in view"])
            named, *others = rows.all_text_contents()
            assert (named, len(others)) == ("Rita", talkers - 1)
            assert all(each.startswith("Guest") for each in others)
            reported = room.reported()
            assert len(reported) == talkers and "Rita" in reported and "Unknown" not in reported

            press(page, "Forget Rita")
            press(page, "Forget")
            expect(rows).to_have_text(others)


def test_the_demo_ends_with_a_row_for_each_talker_also_after_naming_and_forgetting(visit, tmp_path):
    check_rows(visit, tmp_path, CLIP, talkers=4)


@pytest.mark.parametrize(
    ("clip", "talkers"),
    [
        ("real/talk_021.mkv", 2),
        ("real/talk_022.mkv", 3),
        ("real/talk_025.mkv", 1),
        ("real/talk_053.mkv", 1),
        ("crosstalk/debate_split_2016.mkv", 2),
        ("crosstalk/news_three_way_split.mkv", 3),
        ("crosstalk/tv_split_1.mkv", 2),
        ("data/conversations/avdiar_gt_overlay.mp4", 2),
        ("data/conversations/revise_1.mp4", 1),
        ("data/conversations/revise_2.mp4", 1),
        ("data/conversations/revise_3.mp4", 1),
        ("data/conversations/stand_up.mp4", 2),
        ("data/conversations/two_anchors.mp4", 2),
        ("data/conversations/visualvoice_interview.mp4", 2),
    ],
)
def test_so_do_real_conversations(visit, tmp_path, shared, lip_models, clip, talkers):
    check_rows(visit, tmp_path, shared / clip, talkers)


@pytest.mark.parametrize(
    ("clip", "talkers"),
    [
        ("real/talk_011.mkv", 2),  # Both talk in profile, so neither can be enrolled.
        # They come back with their backs turned, which earns no name, so a named one becomes a new guest.
        ("data/conversations/av163_seq30_cam1.mp4", 2),
        ("data/conversations/avobjects_panel.mp4", 4),  # Three talk at once, and the reports lose one.
        ("data/conversations/noisy_bar.mp4", 1),  # The reports give a second and a half to nobody known.
    ],
)
def test_the_hardest_end_with_a_row_for_each_talker_on_the_page(
    visit, tmp_path, shared, lip_models, clip, talkers
):
    config = config_of(shared / clip)
    with Recording(shared / clip, config) as recording:
        room = Replayed(Replay(recording, config, tmp_path))
        room.play()
        with serving(room, tmp_path) as address:
            rows = visit(with_token(address, tmp_path)).locator("#timeline bdi")
            expect(rows).to_have_text([re.compile(r"Guest \d")] * talkers)
