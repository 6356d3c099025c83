// A screenful of objects, each in a crop of its picture, and the pointer on them.

import { openPicture } from "./browsing.js";
import { drawClassButtons } from "./classes.js";
import { byId, count, counted, element, fill, swatch } from "./dom.js";
import { CAPTION, between, otherTiles, pick, selectedTiles, sheet } from "./objects.js";
import { colourOf, onScreen, page } from "./state.js";

const LARGEST_SIDE = 260; // pixels of the screen

const tiles = byId("tiles");

function badge({ fate, label, was, doubles, fault, score }) {
  const [kind, words] = fault
    ? ["rejected", "cannot be shown"]
    : {
      accepted: ["accepted", label === was ? "✓ accepted" : `✓ ${label}`],
      removed: ["rejected", "removed"],
      double: ["rejected", "removed as a double"],
    }[fate] ?? (doubles.length ? ["unsaved", `double: ${doubles.join(", ")}`] : ["plain", score.toFixed(2)]);
  return element("span", { class: `badge ${kind}` }, words);
}

function tile(shown) {
  const { name, content, picture, label, fate, box, path, jpeg, canvas: [width, height] } = shown;
  const crop = element("svg", { viewBox: `0 0 ${width} ${height}` },
    element("image", { href: `data:image/jpeg;base64,${jpeg}`, width, height }),
    element("path", { d: path, colour: colourOf(label), class: "outline" }));
  // A click that came from the keyboard has no pointer to say so.
  const onclick = ({ detail }) => detail || onScreen(() => pick([name], !page.picked.has(name)));
  return element("li", { "data-name": name, "data-fate": fate },
    element("button", { class: "crop", "aria-label": `Select this ${label} in ${picture}`, onclick }, crop),
    element("div", { class: "caption" }, badge(shown),
      element("button", { title: `Open ${picture}`, "aria-label": `Open ${picture}`, onclick: () => onScreen(() => openPicture(content, box)) }, "↗")));
}

/** As many columns as make the tiles largest, so that all are in sight with no scrolling. */
function arrange() {
  const [many, { clientWidth, clientHeight }] = [sheet.tiles.length, byId("stage")];
  const sideWith = (columns) => Math.min(clientWidth / columns, clientHeight / Math.ceil(many / columns) - CAPTION, LARGEST_SIDE);
  const columns = [...sheet.tiles.keys()].reduce((best, at) => (sideWith(at + 1) >= sideWith(best) ? at + 1 : best), 1);
  tiles.style.gridTemplate = `repeat(${Math.ceil(many / columns)}, minmax(0, ${sideWith(columns) + CAPTION}px)) / repeat(${columns}, minmax(0, ${sideWith(columns)}px))`;
}

function drawSelection(dragged = [], on = true) {
  for (const { dataset: { name }, firstChild } of tiles.children) {
    firstChild.setAttribute("aria-pressed", dragged.includes(name) ? on : page.picked.has(name));
  }
}

let drawn = null;

export function drawObjects() {
  if (drawn !== sheet.tiles) fill("tiles", (drawn = sheet.tiles).map(tile));
  arrange();
  drawSelection();
  const { group } = sheet.shown[0];
  const [isDoubtful, label] = [group.startsWith("doubtful "), group.slice(group.indexOf(" ") + 1)];
  byId("group").replaceChildren(...(group === "undone" ? ["Undone"] : [swatch(colourOf(label)), ` ${isDoubtful ? "Doubtful: " : ""}${label}`]));
  const [selected, others] = [selectedTiles().length, otherTiles().length];
  byId("accept").textContent = selected ? `Accept ${selected} selected` : others ? `Accept ${others < sheet.tiles.length ? "the other" : "all"} ${others}` : "Next";
  byId("reject").textContent = selected ? `Remove ${selected}` : "Remove";
  const advice = isDoubtful
    ? "These were not counted as found. Select any that are right, and accept them. The others stay out."
    : "Click or drag over the wrong ones, and remove them or press their right class. Then accept the others.";
  const sorting = sheet.fault ? ` They are in the order of their scores. ${sheet.fault}` : sheet.unsorted ? ` Still sorting ${counted(sheet.unsorted, "object")} by looks.` : "";
  byId("hint").textContent = byId("hint").title = advice + sorting;
  byId("place").textContent = `${count(sheet.start + 1)}–${count(sheet.start + sheet.shown.length)} of ${count(sheet.list.length)}`;
  drawClassButtons("renames", "rename", page.job.classes.slice(0, 9).map(({ name }) => name));
}

// A drag selects from the tile where it began to the one where it is, as in a text.
let drag = null;
const nameAt = ({ clientX, clientY }) => document.elementFromPoint(clientX, clientY)?.closest("#tiles li")?.dataset.name;

tiles.addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || !event.target.closest(".crop")) return;
  const last = nameAt(event);
  const first = (event.shiftKey && sheet.anchor) || last;
  drag = { first, last, on: event.shiftKey || !page.picked.has(last), screen: page.screen };
});
addEventListener("pointermove", (event) => {
  if (!drag) return;
  drag.last = nameAt(event) ?? drag.last;
  drawSelection(between(drag.first, drag.last), drag.on);
});
addEventListener("pointerup", () => {
  const ended = drag;
  drag = null;
  if (ended?.screen === page.screen) onScreen(() => pick(between(ended.first, ended.last), ended.on));
});
addEventListener("pointercancel", () => {
  drag = null;
  drawSelection();
});
new ResizeObserver(() => page.objects && sheet.tiles.length && arrange()).observe(byId("stage"));
