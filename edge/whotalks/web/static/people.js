// Who is in view or enrolled, and naming, renaming and forgetting them.

import { change } from "./api.js";
import { ask, checkDialog } from "./dialog.js";
import { byId, degrees, element, setText, showEach, sureness } from "./dom.js";
import { byName, nameOf, talkersOf } from "./names.js";

const LATE_FOR_MS = 60_000;
let latest;
// What came of the last change. Its words follow the state, so that they never outlive a name.
let notice = null;

export function showPeople(state) {
  latest = state;
  checkDialog();
  if (notice && Date.now() < notice.untilMs) setText(byId("outcome"), notice.outcome() ?? "");
  const inView = new Map(state.people.map((seen) => [seen.person, seen]));
  const guests = state.people.filter(({ person, name }) => name === null && enrolledName(person) === null);
  const everyone = [...guests.sort(byName), ...[...state.enrolled].sort(byName)];
  const talkers = talkersOf(state.speaker).map(({ person }) => person);
  const entries = everyone.map((who) => [who.person, who]);
  showEach(byId("people"), entries, createRow, (row, who) => {
    const seen = inView.get(who.person);
    const rank = talkers.indexOf(who.person);
    row.classList.toggle("speaking", rank === 0);
    row.classList.toggle("also", rank > 0);
    row.classList.toggle("away", !seen);
    showRow(row, who, seen);
  });
}

function createRow({ person }) {
  const words = element("span", "", element("bdi"), element("small"));
  words.title = `id ${person}`;
  return element("li", "", words, element("button"), element("button"));
}

function showRow(row, who, seen) {
  const [words, naming, forgetting] = row.children;
  setText(words.firstChild, nameOf(who));
  const place = seen && `${degrees(seen.bearing_deg)}, ${seen.distance_m.toFixed(1)} m`;
  setText(words.lastChild, seen ? `${place}, talking ${sureness(seen.speaking_probability)}` : "not in view");
  forgetting.hidden = who.name === null;
  for (const [control, verb, action] of [
    [naming, who.name === null ? "Name" : "Rename", askName],
    [forgetting, "Forget", askToForget],
  ]) {
    setText(control, verb);
    control.setAttribute("aria-label", `${verb} ${nameOf(who)}`);
    control.onclick = () => action(who);
  }
}

// Shows whom the question is about, even after they have moved.
function drawPortrait(person) {
  const seen = latest.people.find((other) => other.person === person);
  const head = seen && latest.picture?.boxes[seen.track]?.head;
  if (!head) return false;
  const [video, portrait] = [byId("video"), byId("portrait")];
  const [x, y, width, height] = head.map((share, index) => share * (index % 2 ? video.height : video.width));
  const side = 1.4 * Math.max(width, height);
  const pen = portrait.getContext("2d");
  pen.clearRect(0, 0, portrait.width, portrait.height);
  pen.drawImage(
    video,
    x + (width - side) / 2,
    y + (height - side) / 2,
    side,
    side,
    0,
    0,
    portrait.width,
    portrait.height,
  );
  return true;
}

const enrolledName = (person) => latest.enrolled.find((other) => other.person === person)?.name ?? null;

// What has happened to them since the question was asked, if that leaves nothing to answer.
function whatHappened({ person, name }, run) {
  const now = enrolledName(latest.aliases[person] ?? person);
  if (now === name) {
    const lost = name === null && latest.health.run !== run;
    return lost ? "The service has restarted, and no longer knows this guest." : null;
  }
  if (name !== null) return `${name} has meanwhile been ${now === null ? "forgotten" : `renamed ${now}`}.`;
  return `This guest has meanwhile been ${person in latest.aliases ? "recognised as" : "named"} ${now}.`;
}

function focusOn(person) {
  const row = [...byId("people").children].find(({ dataset }) => dataset.key === person);
  (row?.querySelector("button") ?? byId("roster").querySelector("h2")).focus({ preventScroll: true });
}

function onlyFace(person) {
  const name = enrolledName(person);
  if (name === null) return null;
  const words = `Only the face of ${name} was stored, and no voice, because too little speech was surely theirs.`;
  return `${words} To add it, run whotalks enroll with that name.`;
}

async function askAbout({ person, name }, question) {
  notice = null;
  setText(byId("outcome"), "");
  const { run } = latest.health;
  const staleness = () => whatHappened({ person, name }, run);
  const { ending, result } = await ask({ ...question, staleness, portrait: drawPortrait(person) });
  if (result?.voice === false) notice = { outcome: () => onlyFace(result.person), untilMs: Infinity };
  // The button that had the focus may be gone, or about to go.
  if (ending === "done") focusOn(question.danger ? null : (result?.person ?? person));
  else if (document.activeElement === document.body) focusOn(person);
  const outcome = () => {
    const now = enrolledName(person);
    if (now === name) return null;
    return `Cancel came too late: ${now === null ? `${name} had been forgotten` : `the name ${now} had been saved`}.`;
  };
  // The service may have saved a cancelled change already.
  if (ending === "interrupted") notice = { outcome, untilMs: Date.now() + LATE_FOR_MS };
}

export function askName(who) {
  const guest = who.name === null;
  return askAbout(who, {
    question: guest ? "Who is this?" : `Rename ${who.name}`,
    explanation: guest
      ? "Naming a guest enrols them: this device then keeps numbers that describe their face and voice. " +
        "Ask them first."
      : "The new name is used in all messages from now on.",
    field: "Name",
    value: who.name ?? "",
    confirm: "Save",
    insist: "Yes, it is the same person",
    act: async (name, confirmed, signal) => {
      const response = await change(guest ? "name" : "rename", { person: who.person, name, confirmed }, signal);
      return guest ? response.json() : null;
    },
  });
}

function askToForget(who) {
  return askAbout(who, {
    question: `Forget ${who.name}?`,
    explanation: "Their name and all that is known of their face and voice are erased. This cannot be undone.",
    confirm: "Forget",
    danger: true,
    act: (_name, _confirmed, signal) => change("forget", { person: who.person }, signal),
  });
}
