// The second view: one question at a time.

import { byId, clamp, count, counted, element, option, swatch } from "../dom.js";
import { imageAddress, load } from "../server.js";
import { api, colourOf, drawBox, inTurn, tell } from "./page.js";

const GLANCE = 250; // milliseconds, within which a key was not meant for a new question
const LETTERS = 15; // pixels of the screen
const LEAST_VIEW = 120; // pixels of the picture
const MOST_KEYS = 9;

const svg = byId("picture");
let goal, round, onEnd;
let shown = null;

/** Ask until the `goal` is reached, and then call `ended`. */
export function begin(wanted, ended) {
  [goal, onEnd] = [wanted, ended];
  return nextRound();
}

export function leave() {
  shown = null;
  svg.replaceChildren();
}

async function nextRound() {
  round = await api(`/questions?goal=${goal}`);
  for (const question of round.questions) load(question.content, surroundings(question).join("-"));
  return next();
}

async function next() {
  const question = round.questions.shift();
  if (!question) return onEnd();
  return show({ question, halvings: 0, marks: [], label: question.likeliest?.[0], isWhole: false });
}

/** What is shown: an object with twice its size round it, or a place with a rim. */
function surroundings({ boxes, parts, size }, halvings = 0) {
  const box = parts?.[halvings] ?? boxes[0][1];
  const side = Math.max(box[2] - box[0], box[3] - box[1]);
  const rim = Math.ceil(parts ? side / 6 : Math.max(side * 0.8, (LEAST_VIEW - side) / 2));
  return box.map((edge, at) => clamp(edge + (at < 2 ? -rim : rim), 0, size[at % 2]));
}

async function show(state) {
  const { question, halvings, isWhole } = state;
  const frame = isWhole ? [0, 0, ...question.size] : surroundings(question, halvings);
  const fault = await load(question.content, frame.join("-"));
  shown = { ...state, frame, view: frame, fault, since: performance.now() };
  if (fault) tell(`${fault} Answer "Cannot tell" to go on.`, true);
  svg.classList.remove("bare");
  draw();
}

function draw() {
  const { question, marks, halvings, fault } = shown;
  const { boxes, parts } = question;
  svg.dataset.question = question.id;
  svg.classList.toggle("place", Boolean(parts));
  const name = !parts && element("b", {}, swatch(colourOf(boxes[0][0])), ` ${boxes[0][0]}`);
  byId("question").replaceChildren(...(parts ? ["Has every object here a right box?"] : ["Is this box right for ", name, "?"]));
  byId("help").textContent = parts ? placeHelp() : objectHelp();
  byId("yes-text").textContent = marks.length ? `${count(marks.length)} missed. Next` : "Yes";
  byId("yes-key").textContent = marks.length ? "Enter" : "Y";
  byId("yes").dataset.key = marks.length ? "Enter" : "y";
  for (const key of ["y", "n", "Enter"]) document.querySelector(`[data-key="${key}"]`)?.toggleAttribute("disabled", Boolean(fault));
  byId("halve").hidden = !parts?.[halvings + 1];
  byId("progress").textContent = progress();
  drawChoices();
  drawPicture();
}

function objectHelp() {
  const rival = shown.question.boxes.length > 1 ? " Say no too if a dashed box already has the same thing." : "";
  return `Yes if the class is right, and the box and the one that you would draw overlap by half or more. No if it holds only a small part, several things, or something else.${rival}`;
}

function placeHelp() {
  const isPart = String(shown.question.parts[shown.halvings]) !== String([0, 0, ...shown.question.size]);
  const rim = isPart ? " Only those whose middle is in the bright part count." : "";
  return `If not, click the middle of each object that has no box, a bad one, or one of the wrong class.${rim} Needless boxes do not matter here. The wheel zooms.`;
}

function progress() {
  const { topic, left, objects, places, margins, wanted } = round;
  const known = (margin, what) => `${what} known to ±${margin} points; ±${wanted} is enough`;
  return {
    objects: `Object ${count(objects + 1)}${objects < 10 ? "" : ` · ${known(margins[0], "the share that is right is")}`}`,
    places: `Place ${count(places + 1)}${places < 10 ? "" : ` · ${known(margins[1], "the share that is found is")}`}`,
    changes: `${counted(left, "object")} to go, that only one of the two models has`,
    doubtful: `${counted(left, "doubtful candidate")} to go`,
  }[topic];
}

/** With few classes each keeps its key. With many, the keys go to this picture's likeliest. */
function choices() {
  const { likeliest = [] } = shown.question;
  return likeliest.length > MOST_KEYS ? likeliest : likeliest.toSorted();
}

function drawChoices() {
  const all = choices();
  byId("marking").hidden = all.length < 2;
  const buttons = all.slice(0, MOST_KEYS).map((label, at) => {
    const attributes = { "data-key": at + 1, "aria-pressed": label === shown.label };
    return element("button", attributes, swatch(colourOf(label)), ` ${label} `, element("kbd", {}, at + 1));
  });
  const onchange = ({ target }) => (choose(target.value), target.blur());
  const menu = element("select", { "aria-label": "Any class", onchange }, ...all.toSorted().map((label) => option(label, label)));
  menu.value = shown.label;
  const lead = shown.marks.length ? "The one that you clicked last is:" : "Click a missed one, and then say its class:";
  byId("marking").replaceChildren(element("span", { class: "faint" }, lead), ...buttons, ...(all.length > MOST_KEYS ? [menu] : []));
}

function drawPicture() {
  const { question, frame, view, marks, halvings } = shown;
  const sized = ([x, y, x1, y1]) => ({ x, y, width: x1 - x, height: y1 - y });
  const ring = ([x0, y0, x1, y1]) => `M${x0} ${y0}H${x1}V${y1}H${x0}Z`;
  const { x, y, width, height } = sized(view);
  svg.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
  const letters = LETTERS * Math.max(width / svg.clientWidth, height / svg.clientHeight);
  const href = imageAddress(question.content, frame.join("-"));
  const layers = [element("image", { ...sized(frame), href, preserveAspectRatio: "none" })];
  if (question.parts) {
    layers.push(...question.boxes.map((box) => drawBox(box, letters, y)));
    layers.push(element("path", { class: "outside", d: ring(frame) + ring(question.parts[halvings]) }));
  } else {
    const [own, ...rivals] = question.boxes;
    layers.push(...rivals.map((box) => drawBox(box, 0, y, "rival")), drawBox(own, 0));
  }
  const dots = marks.map(([label, cx, cy], at) => {
    const dot = element("circle", { cx, cy, r: letters / 2, "data-mark": at });
    return element("g", { class: "mark", colour: colourOf(label) }, dot, element("text", { x: cx + letters * 0.8, y: cy + letters / 3, "font-size": letters }, label));
  });
  svg.replaceChildren(...layers, ...dots);
}

function choose(label) {
  if (!label) return;
  shown.label = label;
  if (shown.marks.length) shown.marks.at(-1)[0] = label;
  draw();
}

async function answer(yes) {
  const { question, marks, halvings } = shown;
  try {
    await api("/answers", { question: question.id, yes, missed: marks, halvings });
  } catch (error) {
    if (error.status === 409) await nextRound();
    throw error;
  }
  round.left -= 1;
  round[round.topic] += 1;
  return round.questions.length ? next() : nextRound();
}

async function undo() {
  if (shown.marks.pop()) return draw();
  if (shown.halvings) return show({ ...shown, halvings: shown.halvings - 1 });
  const { undone } = await api("/undo", {});
  await nextRound();
  tell(undone ? "Your last answer is taken back." : "There is no answer to take back.");
}

const finish = () => answer(!shown.marks.length);
const ANSWERS = {
  y: () => (shown.marks.length ? tell("You have marked missed objects. Press Enter, or undo the marks.") : answer(true)),
  n: () => (!shown.question.parts ? answer(false) : shown.marks.length ? finish() : tell("Click the middle of each object that is missed, and then press Enter.")),
  Enter: () => shown.marks.length && finish(),
  c: () => answer(null),
};
const OTHERS = {
  t: () => shown.question.parts?.[shown.halvings + 1] && show({ ...shown, halvings: shown.halvings + 1, marks: [] }),
  w: () => show({ ...shown, isWhole: !shown.isWhole }),
  h: () => svg.classList.toggle("bare"),
  u: undo,
};
for (let key = 1; key <= MOST_KEYS; key++) OTHERS[key] = () => choose(choices()[key - 1]);

/** A key counts only for the question that was on the screen when it was pressed. */
function press(key, when) {
  inTurn(() => {
    if (!shown || (key in ANSWERS && (when < shown.since + GLANCE || (shown.fault && key !== "c")))) return;
    if (!shown.fault || key in ANSWERS) tell("");
    return (ANSWERS[key] ?? OTHERS[key])();
  });
}

const pointOf = ({ clientX, clientY }) => new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());

document.addEventListener("keydown", (event) => {
  const { ctrlKey, metaKey, altKey, repeat, target } = event;
  let key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (ctrlKey || metaKey || altKey) key = key === "z" && !altKey ? "u" : "";
  if (!shown || target.matches("select") || !(key in ANSWERS || key in OTHERS)) return;
  if (key === "Enter" && !shown.marks.length) return;
  event.preventDefault();
  if (!repeat) press(key, event.timeStamp);
});

byId("asking").addEventListener("click", ({ target, timeStamp }) => {
  const key = target.closest("[data-key]")?.dataset.key;
  if (key) press(key, timeStamp);
});

svg.addEventListener("click", (event) => {
  if (!shown?.question.parts || shown.fault || event.detail > 1) return;
  const [x0, y0, x1, y1] = shown.question.parts[shown.halvings];
  const { x, y } = pointOf(event);
  const { mark } = event.target.dataset;
  tell("");
  if (mark) shown.marks.splice(mark, 1);
  else if (x0 <= x && x <= x1 && y0 <= y && y <= y1) shown.marks.push([shown.label, x, y]);
  else tell("Only objects whose middle is in the bright part count.");
  draw();
});

svg.addEventListener("wheel", (event) => {
  if (!shown) return;
  event.preventDefault();
  const { x, y } = pointOf(event);
  const { view, frame } = shown;
  const factor = event.deltaY > 0 ? 1.25 : 0.8;
  if (factor < 1 && view[2] - view[0] < LEAST_VIEW / 4) return;
  const closer = view.map((edge, at) => [x, y][at % 2] + (edge - [x, y][at % 2]) * factor);
  shown.view = closer[2] - closer[0] < frame[2] - frame[0] ? closer : frame;
  drawPicture();
}, { passive: false });

new ResizeObserver(() => shown && drawPicture()).observe(byId("stage"));
