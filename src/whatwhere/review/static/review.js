// Ties the keys and buttons to what they do, and draws the page after every action.

import { FILTERS, filter, followAddress, reveal, select, show, step, toTheRest } from "./browsing.js";
import { decide, undoEarlier } from "./deciding.js";
import { byId, count, counted, say } from "./dom.js";
import { drawGrid } from "./draw-grid.js";
import { drawPicture } from "./draw-picture.js";
import * as editing from "./editing.js";
import { redo, undo } from "./history.js";
import { drawJob, readJob, watchJob } from "./job.js";
import { cancelGesture } from "./pointer.js";
import { inTurn, onScreen, page } from "./state.js";
import { TOOLS } from "./tools.js";
import { toggleZoom, zoomBy } from "./viewer.js";

const TYPING = 250; // milliseconds after a letter, before the search is made

function drawEnd() {
  const left = page.job.tally?.undecided;
  const unsaved = page.drafts.size ? ` The edits of ${counted(page.drafts.size, "picture")} are not saved yet.` : "";
  const ending = left ? "That is the end of this list." : "Every picture is decided. Learn from them, or export them.";
  byId("ending").textContent = (page.queue.length ? ending : "No picture fits these filters.") + unsaved;
  byId("rest").textContent = left ? `Go to the ${count(left)} still undecided` : "Browse all pictures";
  byId("hint").textContent = "";
}

const elsewhere = () => [...page.drafts.keys()].filter((content) => content !== page.view?.content);

page.reload = () => show(page.place);
page.draw = () => {
  const { views, place, queue, grid } = page;
  const layout = !views.length ? "empty" : grid ? "grid" : "single";
  document.body.dataset.layout = layout;
  for (const [id, own] of Object.entries({ picture: "single", grid: "grid", empty: "empty" })) {
    byId(id).toggleAttribute("hidden", layout !== own);
  }
  byId("layout").textContent = grid ? "Single" : "Grid";
  byId("accept").textContent = "Accept";
  byId("reject").textContent = "Reject";
  const last = views.length > 1 ? `–${count(place + views.length)}` : "";
  byId("place").textContent = views.length ? `${count(place + 1)}${last} of ${count(queue.length)}` : "";
  byId("unsaved").hidden = !elsewhere().length;
  byId("unsaved").textContent = `${count(elsewhere().length)} not saved`;
  drawJob();
  ({ single: drawPicture, grid: drawGrid, empty: drawEnd })[layout]();
};

// These do the same whatever has come onto the screen since the key was pressed.
const ANYWHERE = {
  u: () => undo(undoEarlier),
  y: redo,
  ArrowLeft: () => step(-1),
  ArrowRight: () => step(1),
  g: () => show(page.place, !page.grid),
};

const VERDICTS = { a: "accepted", x: "rejected" };

const ON_A_PICTURE = {
  ArrowDown: () => editing.otherOutline(1),
  ArrowUp: () => editing.otherOutline(-1),
  "[": () => editing.resize(-1),
  "]": () => editing.resize(1),
  o: () => select(((page.selected ?? -1) + 1) % page.view.objects.length),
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

function press(key, when) {
  if (key in ANYWHERE) {
    inTurn(() => {
      say("");
      return ANYWHERE[key]();
    });
  } else if (key in VERDICTS) {
    onScreen(() => decide(VERDICTS[key], when));
  } else {
    onScreen(() => page.view && ON_A_PICTURE[key]());
  }
}

function keyOf({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  const name = key.length === 1 ? key.toLowerCase() : key;
  // AltGr, which many keyboards need for brackets, arrives as Ctrl with Alt.
  if (metaKey || (ctrlKey && !altKey)) return { z: shiftKey ? "y" : "u", y: "y" }[name];
  return altKey && name.startsWith("Arrow") ? undefined : name;
}

document.addEventListener("keydown", (event) => {
  if (byId("classes").open || event.target.matches("select, input")) return;
  const key = keyOf(event);
  if (!(key in ANYWHERE || key in VERDICTS || key in ON_A_PICTURE)) return;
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

byId("relabel").addEventListener("change", ({ target }) => {
  const label = target.value;
  target.blur();
  onScreen(() => editing.choose(label));
});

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

byId("rest").onclick = () => inTurn(toTheRest);
byId("unsaved").onclick = () => inTurn(() => elsewhere().length && reveal(elsewhere().slice(0, 1), false));
addEventListener("hashchange", ({ newURL }) => inTurn(() => followAddress(newURL)));
addEventListener("beforeunload", (event) => page.drafts.size && event.preventDefault());

inTurn(async () => {
  await readJob().finally(watchJob);
  await followAddress(location.href);
});
