// What each key and click does. Corrections are a list of edits that the server replays; nothing
// is shown as decided until the server has answered that it is on the disk.

import { byId, count, drawGrid, drawPicture, zoomOn } from "./draw.js";
import * as server from "./server.js";

const SCREENFUL = 12;

const page = {
  queue: [], // content hashes, least sure first
  place: 0,
  grid: false,
  views: [], // the grid's pictures
  leftOut: new Set(),
  view: null, // the single picture, with its edits applied
  edits: [],
  selected: 0,
  adding: null, // the label that the next click adds an object of
  zoom: null,
};

function say(text, isError = false) {
  byId("message").textContent = text;
  byId("message").classList.toggle("error", isError);
}

// Actions run one after another, so a quick hand cannot overtake the server.
let running = Promise.resolve();
const inTurn = (action) => (...values) => {
  running = running
    .then(async () => {
      say("");
      await action(...values);
    })
    .catch(async (error) => {
      if (error.status === 409) await show(page.place);
      throw error;
    })
    .catch((error) => say(error.message, true))
    .then(draw);
};

function draw() {
  const layout = page.view ? "single" : page.views.length ? "grid" : "empty";
  document.body.dataset.layout = layout;
  byId("picture").toggleAttribute("hidden", layout !== "single");
  byId("grid").hidden = layout !== "grid";
  byId("empty").hidden = layout !== "empty";
  byId("empty").textContent = page.queue.length
    ? "That was the last one. Run whatwhere label again to learn from your decisions, or export them."
    : "No picture has this class and state.";
  byId("layout").textContent = page.grid ? "Single" : "Grid";
  byId("accept").textContent = "Accept";
  const last = page.views.length > 1 ? `–${count(page.place + page.views.length)}` : "";
  byId("place").textContent =
    layout === "empty" ? "" : `${count(page.place + 1)}${last} of ${count(page.queue.length)}`;
  if (layout === "single") drawPicture(page, on);
  if (layout === "grid") drawGrid(page, on);
}

function drawTally({ undecided, ...decided }) {
  const parts = Object.entries(decided).map(([state, number]) => `${count(number)} ${state}`);
  byId("tally").textContent = [...parts, `${count(undecided)} to go`].join(" · ");
}

const labelWithoutOutline = ({ labels, objects }) =>
  labels.find((label) => !objects.some((object) => object.label === label));
const needsALook = (view) => view.state === "rejected" || labelWithoutOutline(view) !== undefined;
const stride = () => (page.grid ? SCREENFUL : 1);

// The next screen is fetched while this one is looked at. If a picture changes in between, the
// server refuses a decision on it.
let ahead = null;

function fetchScreen(place) {
  const contents = page.queue.slice(place, place + stride());
  const size = page.grid ? "small" : "large";
  return Promise.all([
    Promise.all(contents.map(server.picture)),
    Promise.all(contents.map((content) => server.load(content, size))),
  ]);
}

async function show(wanted) {
  const place = Math.max(0, Math.min(wanted, page.queue.length));
  const fetched = ahead?.place === place && ahead.grid === page.grid && (await ahead.screen);
  const [views, faults] = fetched || (await fetchScreen(place));
  const next = place + stride();
  ahead = { place: next, grid: page.grid, screen: fetchScreen(next).catch(() => null) };
  if (faults.some(Boolean)) say(faults.find(Boolean), true);
  Object.assign(page, {
    place,
    view: page.grid ? null : views[0],
    views: page.grid ? views : [],
    leftOut: new Set(views.filter((view, index) => faults[index] || needsALook(view))),
    edits: [],
    selected: 0,
    adding: null,
    zoom: null,
  });
  document.body.classList.remove("bare");
}

async function filter() {
  const [label, state] = [byId("label").value, byId("state").value];
  history.replaceState(null, "", `#${new URLSearchParams({ label, state })}`);
  const { pictures, tally } = await server.queue(label, state);
  page.queue = pictures;
  ahead = null;
  drawTally(tally);
  await show(0);
}

async function decide(verdict) {
  const views = page.view ? [page.view] : page.views.filter((view) => !page.leftOut.has(view));
  if (views.length) {
    const decisions = views.map(({ content, seen }) => ({ content, seen, verdict, edits: page.edits }));
    drawTally((await server.decide(decisions)).tally);
    const what = page.view ? page.view.name.split("/").at(-1) : `${views.length} pictures`;
    say(`Saved: ${what} ${verdict === "accepted" && page.edits.length ? "corrected" : verdict}.`);
  }
  await show(page.place + stride());
}

async function undo() {
  if (page.edits.length) return replay(page.edits.slice(0, -1));
  const { pictures, tally } = await server.undo();
  ahead = null;
  drawTally(tally);
  if (!pictures.length) return say("Nothing to undo.");
  page.queue.splice(page.place, 0, ...pictures.filter((content) => !page.queue.includes(content)));
  say(pictures.length > 1 ? `Took back ${pictures.length} decisions.` : "Took back the decision.");
  await show(page.queue.indexOf(pictures[0]));
}

async function replay(edits) {
  page.view = await server.preview(page.view, edits);
  page.edits = edits;
  page.selected = Math.max(0, Math.min(page.selected, page.view.objects.length - 1));
  document.body.classList.remove("bare");
}

const edit = (change) => replay([...page.edits, change]);
const amend = (change) => replay([...page.edits.slice(0, -1), { ...page.edits.at(-1), ...change }]);
const labelToAdd = ({ view, selected }) =>
  labelWithoutOutline(view) ?? view.objects[selected]?.label ?? view.likeliest;

async function click(x, y, asNew) {
  if (x < 0 || x >= 1 || y < 0 || y >= 1) return;
  if (!asNew && page.adding === null && page.view.objects.length) {
    return edit({ do: "click", object: page.selected, x, y, size: 0 });
  }
  await edit({ do: "add", label: page.adding ?? labelToAdd(page), x, y, size: 0 });
  Object.assign(page, { selected: page.view.objects.length - 1, adding: null });
}

function resize(by) {
  const last = page.edits.at(-1);
  if (last?.size === undefined) return say("Click the picture first.");
  const [smallest, largest] = page.view.sizes;
  return amend({ size: Math.max(smallest, Math.min(last.size + by, largest)) });
}

async function step(by) {
  const last = page.edits.at(-1);
  if (last?.do === "step" && (last.object ?? page.selected) === page.selected) {
    return last.rank + by < 0 ? replay(page.edits.slice(0, -1)) : amend({ rank: last.rank + by });
  }
  if (by < 0) return;
  const object = page.view.objects[page.selected];
  await edit(object
    ? { do: "step", object: page.selected, rank: 0 }
    : { do: "step", label: labelToAdd(page), rank: 0 });
}

// A new label settles a picture that has no other object or edit left to see to.
async function relabel(change) {
  const settles = !page.edits.length && (page.view.objects.length < 2 || change.do === "clear");
  await edit(change);
  if (settles) await decide("accepted");
}

function relabelAs(label) {
  if (!label) return;
  const object = page.view.objects.length ? page.selected : undefined;
  return relabel({ do: "relabel", object, label });
}

const leaving = (action) => (...values) =>
  page.edits.length ? say("Save this correction with A, or discard it with Esc.", true) : action(...values);

const ANYWHERE = {
  a: () => decide("accepted"),
  u: undo,
  ArrowLeft: leaving(() => show(page.place - stride())),
  ArrowRight: leaving(() => show(page.place + stride())),
  g: leaving(() => {
    page.grid = !page.grid;
    return show(page.place);
  }),
  h: () => document.body.classList.toggle("bare"),
};

const ON_A_PICTURE = {
  x: () => decide("rejected"),
  ArrowDown: () => step(1),
  ArrowUp: () => step(-1),
  "[": () => resize(-1),
  "]": () => resize(1),
  n: () => {
    page.adding = page.adding === null ? labelToAdd(page) : null;
    if (page.adding !== null) say(`Click the missed ${page.adding}.`);
  },
  o: () => (page.selected = (page.selected + 1) % Math.max(1, page.view.objects.length)),
  z: () => (page.zoom = page.zoom ? null : zoomOn(page.selected, page.view.canvas)),
  Delete: () => page.view.objects.length && edit({ do: "remove", object: page.selected }),
  Backspace: () => ON_A_PICTURE.Delete(),
  Escape: () => show(page.place),
  0: () => relabel({ do: "clear" }),
};
for (let key = 1; key <= 9; key++) ON_A_PICTURE[key] = () => relabelAs(page.view.choices[key - 1]);

const press = inTurn((key) => (ANYWHERE[key] ?? (page.view && ON_A_PICTURE[key]))?.());

const on = {
  select: inTurn((index) => (page.selected = index)),
  remove: inTurn((object) => edit({ do: "remove", object })),
  add: inTurn((label) => {
    page.adding = label;
    say(`Click the missed ${label}.`);
  }),
  unlabel: inTurn((label) => edit({ do: "clear", label })),
  toggle: inTurn((view) => page.leftOut.delete(view) || page.leftOut.add(view)),
  open: inTurn((index) => {
    page.grid = false;
    return show(page.place + index);
  }),
};

document.addEventListener("keydown", (event) => {
  // AltGr, which many keyboards need for brackets, arrives as Ctrl with Alt.
  if (event.metaKey || (event.ctrlKey && !event.altKey) || event.target.matches("select")) return;
  if (event.altKey && event.key.startsWith("Arrow")) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (!(key in ANYWHERE || key in ON_A_PICTURE)) return;
  event.preventDefault();
  // A key held down must not decide pictures that nobody has seen.
  if (!event.repeat || key.startsWith("Arrow")) press(key);
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-key]");
  if (button) press(button.dataset.key);
});

byId("picture").addEventListener("click", (event) => {
  const toCanvas = byId("picture").getScreenCTM().inverse();
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toCanvas);
  const { content, canvas: [width, height] } = page.view;
  inTurn(() => page.view?.content === content && click(x / width, y / height, event.shiftKey))();
});

byId("relabel").addEventListener("change", ({ target }) => {
  inTurn(relabelAs)(target.value);
  target.value = "";
  target.blur();
});

for (const id of ["label", "state"]) {
  const remembered = new URLSearchParams(location.hash.slice(1)).get(id);
  if ([...byId(id).options].some(({ value }) => value === remembered)) byId(id).value = remembered;
  byId(id).addEventListener("change", ({ target }) => {
    target.blur();
    inTurn(filter)();
  });
}

addEventListener("beforeunload", (event) => page.edits.length && event.preventDefault());
inTurn(filter)();
