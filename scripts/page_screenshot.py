"""Makes docs/images/page.png: the live page on the demo's synthetic clip, with one drawn guest named."""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from rigs.broker import Mosquitto  # noqa: E402
from rigs.browser import chromium  # noqa: E402
from rigs.demo_truth import SECONDS  # noqa: E402
from rigs.page import looping_demo, name_first_guest  # noqa: E402

# A hidden tab stops updating, which holds the moment however long the screenshot takes.
HOLD_MID_TURN = """async () => {
    const text = (selector) => document.querySelector(selector).textContent;
    const pause = (ms) => new Promise((done) => setTimeout(done, ms));
    for (const wanted of [true, false, true]) {
        while ((text("#speaker") === "Sam") !== wanted) await pause(100);
        await pause(1500);
    }
    Object.defineProperty(document, "hidden", { value: true });
}"""


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(Path(folder)) as broker,
        chromium() as browser,
        looping_demo(Path(folder), broker) as (_, address),
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 900}, color_scheme="dark")
        page.goto(address)
        page.wait_for_timeout(2000 * SECONDS)  # Everyone has then spoken enough to be enrolled whole.
        name_first_guest(page, "Sam")
        page.evaluate(HOLD_MID_TURN)
        page.evaluate("document.activeElement.blur()")
        # The crop would cut these cards in two.
        cut = page.locator("#ignoring, #wellbeing, #steering")
        cut.evaluate_all("cards => cards.forEach(card => card.hidden = true)")
        cards = [page.locator(card).bounding_box() for card in ("#history", "#hearing")]
        foot_px = max(card["y"] + card["height"] for card in cards) + 12
        picture = (
            Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB").crop((0, 0, 1280, foot_px))
        )
    picture.quantize(palette=picture.quantize(256, kmeans=2)).save(
        ROOT / "docs/images/page.png", optimize=True
    )


if __name__ == "__main__":
    main()
