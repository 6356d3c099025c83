// Ties the keys and buttons to what they do, and draws the page after every action.

import { FILTERS, chooseObject, filter, followAddress, reveal, show, step, toPictures, toTheRest } from "./browsing.js";
import { openClasses } from "./classes.js";
import { decide, undoEarlier } from "./deciding.js";
import { byId, count, counted, say } from "./dom.js";
import { drawGrid } from "./draw-grid.js";
import { drawObjects } from "./draw-objects.js";
import { drawPicture } from "./draw-picture.js";
import * as editing from "./editing.js";
import { redo, undo } from "./history.js";
import { drawJob, readJob, watchJob } from "./job.js";
import * as objects from "./objects.js";
import { cancelGesture } from "./pointer.js";
import * as server from "./server.js";
import { inTurn, onScreen, page } from "./state.js";
import "./summary.js";
import { TOOLS, shares } from "./tools.js";
import { toggleZoom, visible, zoomBy } from "./viewer.js";

const TYPING = 250; // milliseconds after a letter, before the search is made

function drawEndOfObjects() {
  const ending = objects.sheet.list.length ? "That is the end of these objects." : "No undecided picture has such objects.";
  byId("ending").textContent = `${ending} Your checks are saved, and exports follow them. Missed objects show only in whole pictures, so Learn goes only by the pictures that you accept.`;
  byId("rest").textContent = "Look through the pictures";
  byId("hint").textContent = "";
}

function drawEnd() {
  if (page.objects) return drawEndOfObjects();
  const left = page.job.tally?.undecided;
  const unsaved = page.drafts.size ? ` The edits of ${counted(page.drafts.size, "picture")} are not saved yet.` : "";
  const ending = left ? "That is the end of this list." : "Every picture is decided. Learn from them, or export them.";
  byId("ending").textContent = (page.queue.length ? ending : "No picture fits these filters.") + unsaved;
  byId("rest").textContent = left ? `Go to the ${count(left)} still undecided` : "Browse all pictures";
  byId("hint").textContent = "";
}

const elsewhere = () => [...page.drafts.keys()].filter((content) => content !== page.view?.content);

page.reload = () => (page.objects ? objects.reopenObjects() : show(page.place));
page.draw = () => {
  const { views, place, queue, grid } = page;
  const layout = page.objects && objects.sheet.tiles.length ? "objects" : !views.length ? "empty" : grid ? "grid" : "single";
  document.body.dataset.layout = layout;
  for (const [id, own] of Object.entries({ picture: "single", grid: "grid", tiles: "objects", empty: "empty" })) {
    byId(id).toggleAttribute("hidden", layout !== own);
  }
  byId("layout").textContent = grid && !page.objects ? "Single" : "Grid";
  byId("to-objects").setAttribute("aria-pressed", page.objects);
  byId("checked").hidden = !page.objects;
  byId("state").hidden = byId("order").hidden = page.objects;
  byId("accept").textContent = "Accept";
  byId("reject").textContent = "Reject";
  const last = views.length > 1 ? `–${count(place + views.length)}` : "";
  byId("place").textContent = views.length ? `${count(place + 1)}${last} of ${count(queue.length)}` : "";
  byId("unsaved").hidden = !elsewhere().length;
  byId("unsaved").textContent = `${count(elsewhere().length)} not saved`;
  drawJob();
  ({ single: drawPicture, grid: drawGrid, objects: drawObjects, empty: drawEnd })[layout]();
};

// These do the same whatever has come onto the screen since the key was pressed.
const ANYWHERE = {
  u: () => undo(undoEarlier),
  y: redo,
  ArrowLeft: () => (page.objects ? objects.previousScreen() : step(-1)),
  ArrowRight: () => (page.objects ? objects.nextScreen() : step(1)),
  g: () => (page.objects ? toPictures(true) : show(page.place, !page.grid)),
  c: () => (page.objects ? toPictures(false) : objects.reopenObjects()),
};

const VERDICTS = { a: "accepted", x: "rejected" };

const ON_A_PICTURE = {
  ArrowDown: () => editing.otherOutline(1),
  ArrowUp: () => editing.otherOutline(-1),
  "[": () => editing.resize(-1),
  "]": () => editing.resize(1),
  l: () => editing.findAlike(visible() && shares(visible())),
  o: () => chooseObject(((page.selected ?? -1) + 1) % page.view.objects.length),
  h: () => document.body.classList.toggle("bare"),
  z: toggleZoom,
  "+": () => zoomBy(1.5),
  "=": () => zoomBy(1.5),
  "-": () => zoomBy(1 / 1.5),
  Delete: () => editing.remove(page.selected),
  Backspace: () => editing.remove(page.selected),
  Escape: editing.escape,
  discard: editing.discard,
  0: () => editing.clear(),
};
for (let key = 1; key <= 9; key++) ON_A_PICTURE[key] = () => editing.choose(page.view.choices[key - 1]);
for (const [key, tool] of Object.entries(TOOLS)) {
  ON_A_PICTURE[key] = () => editing.useTool(page.tool === tool ? "select" : tool);
}

const ON_OBJECTS = {
  a: objects.accept,
  x: objects.removeSelected,
  Delete: objects.removeSelected,
  Backspace: objects.removeSelected,
  all: () => objects.pickAll(true),
  Escape: () => objects.pickAll(false),
  h: ON_A_PICTURE.h,
  "+": () => objects.resizeTiles(1),
  "=": () => objects.resizeTiles(1),
  "-": () => objects.resizeTiles(-1),
};
for (let key = 1; key <= 9; key++) ON_OBJECTS[key] = () => objects.renameSelected(page.job.classes[key - 1]?.name);

function press(key, when) {
  if (key in ANYWHERE) {
    inTurn(() => {
      say("");
      return ANYWHERE[key]();
    });
  } else if (page.objects) {
    onScreen(() => ON_OBJECTS[key]?.(when));
  } else if (key in VERDICTS) {
    onScreen(() => decide(VERDICTS[key], when));
  } else {
    onScreen(() => page.view && ON_A_PICTURE[key]());
  }
}

function keyOf({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  const name = key.length === 1 ? key.toLowerCase() : key;
  // AltGr, which many keyboards need for brackets, arrives as Ctrl with Alt.
  if (metaKey || (ctrlKey && !altKey)) return { z: shiftKey ? "y" : "u", y: "y", a: page.objects ? "all" : undefined }[name];
  return altKey && name.startsWith("Arrow") ? undefined : name;
}

document.addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]") || event.target.matches("select, input")) return;
  const key = keyOf(event);
  if (!(key in ANYWHERE || key in VERDICTS || key in ON_A_PICTURE || key in ON_OBJECTS)) return;
  event.preventDefault();
  if (key === "Escape" && cancelGesture()) return;
  if (!event.repeat || /^Arrow|^[-+=]$/.test(key)) press(key, event.timeStamp);
});

// The second half of a double click does nothing, wherever it lands, unless it is on a button that
// is meant to be pressed again and again.
let lastPressed = null;
document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  const repeats = button?.matches("[data-repeats], [data-key='['], [data-key=']']") && button === lastPressed;
  lastPressed = button;
  if (button && event.detail > 1 && !repeats) {
    event.preventDefault();
    event.stopPropagation();
  } else if (button?.dataset.key) {
    press(button.dataset.key, event.timeStamp);
  }
}, { capture: true });

for (const [id, action] of Object.entries({ relabel: editing.choose, rename: objects.renameSelected })) {
  byId(id).addEventListener("change", ({ target }) => {
    const label = target.value;
    target.blur();
    onScreen(() => action(label));
  });
}

for (const id of FILTERS.filter((name) => name !== "search")) {
  byId(id).addEventListener("change", ({ target }) => {
    target.blur();
    inTurn(filter);
  });
}

let typing;
byId("search").addEventListener("input", () => {
  clearTimeout(typing);
  // A name is looked for among all pictures, decided or not.
  if (byId("search").value && byId("state").value === "undecided") byId("state").value = "all";
  typing = setTimeout(() => inTurn(filter), TYPING);
});
byId("search").addEventListener("keydown", ({ key, target }) => key === "Enter" && target.blur());

byId("rest").onclick = () => inTurn(() => (page.objects ? toPictures(true) : toTheRest()));
byId("unsaved").onclick = () => inTurn(() => elsewhere().length && reveal(elsewhere().slice(0, 1), false));
addEventListener("hashchange", ({ newURL }) => inTurn(() => followAddress(newURL)));
addEventListener("beforeunload", (event) => page.drafts.size && event.preventDefault());

// If the folder has new pictures, the job changes, and is then shown anew.
const listAgain = () => page.job.has_model === false && server.listNewPictures().catch((error) => say(error.message, true));
addEventListener("focus", listAgain);

inTurn(async () => {
  await readJob().finally(watchJob);
  await followAddress(location.href);
  if (!page.job.has_model && !page.job.classes.length) openClasses("Name each kind of thing that is to be found. You can add more later.");
  listAgain();
});
