// One picture: its outlines, the list of its objects, and the classes to choose from.

import { chooseObject } from "./browsing.js";
import { drawClassButtons } from "./classes.js";
import { byId, element, fill, swatch } from "./dom.js";
import { choosesForNew, clear, labelToAdd, remove, useTool } from "./editing.js";
import { editsOf, labelsWithoutOutline, nameOf, onScreen, page, selectedObject } from "./state.js";
import { TOOLS, hint } from "./tools.js";
import { drawLens, scale } from "./viewer.js";

const HANDLE = matchMedia("(pointer: coarse)").matches ? 18 : 9; // pixels of the screen
const MOST_NAMES = 12; // with more objects than this, only the selected one's name is in the picture

/** They lie just outside the box, so that they never hide a small object. */
function handles([x0, y0, x1, y1], side) {
  const across = [[x0 - side, [0]], [(x0 + x1 - side) / 2, []], [x1, [2]]];
  const down = [[y0 - side, [1]], [(y0 + y1 - side) / 2, []], [y1, [3]]];
  const [left, top, width, height] = byId("picture").getAttribute("viewBox").split(" ").map(Number);
  const within = (at, start, extent) => (at < start - 2 * side || at > start + extent + side ? at : Math.max(start, Math.min(at, start + extent - side)));
  return across
    .flatMap(([x, first]) => down.map(([y, second]) => [x, y, [...first, ...second]]))
    .filter(([, , edges]) => edges.length)
    .map(([x, y, edges]) =>
      element("rect", { class: "handle", x: within(x, left, width), y: within(y, top, height), width: side, height: side, "data-edges": edges }));
}

function placeOfName([x, y, , y1], unit, line) {
  const isAbove = y > 17 * unit && y1 - y < 60 * unit;
  return { x: x + 3 * unit, y: y + ((isAbove ? -12 : 14) + 16 * line) * unit };
}

/** What keeps its size on the screen, and so is drawn again at every zoom. */
export function drawMarks() {
  const { objects, canvas } = page.view;
  const unit = 1 / scale();
  const marks = objects.flatMap(({ box: [x, y, x1, y1], colour, framed, path, doubles }, index) => {
    const isSelected = index === page.selected;
    const frame = element("rect", { class: "frame", x, y, width: x1 - x, height: y1 - y, colour });
    // The names of outlines on one spot stand below each other, since the outlines look like one.
    const [first = index, below] = [doubles.find((other) => other < index), doubles.filter((other) => other < index).length];
    const place = placeOfName(objects[first].box, unit, below);
    const name = element("text", { ...place, "font-size": 13 * unit, colour }, nameOf(index) + (below ? " (double)" : ""));
    return path ? [(isSelected || framed) && frame, (isSelected || doubles.length || objects.length <= MOST_NAMES) && name] : [];
  });
  const last = editsOf(page.view).at(-1);
  if (last?.x !== undefined) {
    const point = { cx: last.x * canvas[0], cy: last.y * canvas[1], r: 4 * unit };
    marks.push(element("circle", { class: "point", ...point, fill: last.include === false ? "#e02020" : "#10b040" }));
  }
  if (page.tool === "select" && selectedObject()?.path) marks.push(...handles(selectedObject().box, HANDLE * unit));
  byId("marks").replaceChildren(...marks.filter(Boolean));
}

function drawObjects() {
  const row = (name, colour, note, pressed, choose, drop) =>
    element("li", {},
      element("button", { "aria-pressed": pressed, onclick: () => onScreen(choose) },
        swatch(colour), element("span", { class: "clipped" }, name), element("span", { class: /^(double|no )/.test(note) ? "badge unsaved" : "faint" }, note)),
      element("button", { "aria-label": `Remove ${name}`, onclick: () => onScreen(drop) }, "×"));
  fill("objects", [
    ...page.view.objects.map((object, index) =>
      row(nameOf(index), object.colour, !object.path ? "empty" : object.doubles.length ? "double" : object.score.toFixed(2),
        index === page.selected, () => chooseObject(index), () => page.view.objects[index] === object && remove(index))),
    ...labelsWithoutOutline(page.view).map((label) =>
      row(label, "transparent", "no outline yet",
        page.tool === "new" && label === labelToAdd(), () => useTool("new", label), () => clear(label))),
  ]);
  const [list, chosen] = [byId("objects"), byId("objects").children[page.selected]];
  const [around, own] = [list, chosen ?? list].map((each) => each.getBoundingClientRect());
  if (own.top < around.top || own.bottom > around.bottom) list.scrollTop += own.top - around.top;
}

function drawChoices() {
  const { choices, labels } = page.view;
  const current = choosesForNew() ? labelToAdd() : selectedObject()?.label ?? labels[0];
  const whose = choosesForNew() ? "the next new object" : selectedObject() ? nameOf(page.selected) : "the picture";
  byId("choosing").textContent = `Class of ${whose}`;
  drawClassButtons("choices", "relabel", choices, current);
}

export function drawPicture() {
  const { view, selected, tool } = page;
  const isDraft = editsOf(view).length > 0;
  drawLens();
  byId("picture").dataset.tool = tool;
  byId("outlines").replaceChildren(...view.objects.map((object, index) =>
    element("path", { d: object.path, colour: object.colour, class: `outline ${index === selected ? "selected" : ""} ${object.doubles.some((other) => other < index) ? "double" : ""}` })));
  drawMarks();
  for (const [key, name] of Object.entries(TOOLS)) {
    byId("tools").querySelector(`[data-key="${key}"]`).setAttribute("aria-pressed", name === tool);
  }
  byId("hint").textContent = hint();
  byId("name").textContent = byId("name").title = view.name;
  byId("verdict").textContent = isDraft ? "not saved yet" : view.example && view.state === "accepted" ? "example" : view.state;
  byId("verdict").className = `badge ${isDraft ? "unsaved" : view.state}`;
  byId("given").textContent = view.given === null ? "unlabelled" : `labelled ${view.given.join(", ") || "none of them"}`;
  byId("accept").textContent = isDraft ? "Save" : view.labels.length ? "Accept" : "It is empty";
  byId("steps").hidden = page.job.has_model;
  const isDone = [page.job.classes.length, view.objects.length, view.objects.length > 3, false];
  const step = page.job.tally.corrected >= 2 && !isDraft ? 4 : isDone.findIndex((done) => !done);
  [...byId("steps").children].forEach((item, at) => item.toggleAttribute("data-now", at === step));
  drawObjects();
  drawChoices();
}
