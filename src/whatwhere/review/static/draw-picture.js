// One picture: its outlines, the list of its objects, and the classes to choose from.

import { select } from "./browsing.js";
import { byId, element, fill, option, swatch } from "./dom.js";
import { choosesForNew, clear, labelToAdd, remove, useTool } from "./editing.js";
import { editsOf, labelsWithoutOutline, nameOf, onScreen, page, selectedObject } from "./state.js";
import { TOOLS, hint } from "./tools.js";
import { drawLens, scale } from "./viewer.js";

const HANDLE = matchMedia("(pointer: coarse)").matches ? 18 : 9; // pixels of the screen
const MOST_NAMES = 12; // with more objects than this, only the selected one's name is in the picture
const GOLDEN_ANGLE = 137.5;

/** The edge has the class's colour. Where a class has several objects, each is filled in its own. */
function tintOf({ label, colour }, index) {
  const kin = page.view.objects.filter((object) => object.label === label);
  return kin.length > 1 ? `hsl(${kin.indexOf(page.view.objects[index]) * GOLDEN_ANGLE + 40} 100% 55%)` : colour;
}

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

/** What keeps its size on the screen, and so is drawn again at every zoom. */
export function drawMarks() {
  const { objects, canvas } = page.view;
  const unit = 1 / scale();
  const marks = objects.flatMap(({ box: [x, y, x1, y1], colour, framed, path }, index) => {
    const isSelected = index === page.selected;
    const frame = element("rect", { class: "frame", x, y, width: x1 - x, height: y1 - y, colour });
    const place = { x: x + 3 * unit, y: y > 17 * unit && y1 - y < 60 * unit ? y - 12 * unit : y + 14 * unit };
    const name = element("text", { ...place, "font-size": 13 * unit, colour }, nameOf(index));
    return path ? [(isSelected || framed) && frame, (isSelected || objects.length <= MOST_NAMES) && name] : [];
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
        swatch(colour), element("span", { class: "clipped" }, name), element("span", { class: "faint" }, note)),
      element("button", { "aria-label": `Remove ${name}`, onclick: () => onScreen(drop) }, "×"));
  fill("objects", [
    ...page.view.objects.map((object, index) =>
      row(nameOf(index), tintOf(object, index), object.path ? object.score.toFixed(2) : "empty",
        index === page.selected, () => select(index), () => page.view.objects[index] === object && remove(index))),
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
  fill("choices", choices.map((label, index) =>
    element("button", { "data-key": index + 1, "aria-pressed": label === current, title: label },
      swatch(page.job.classes.find(({ name }) => name === label)?.colour),
      element("span", { class: "clipped" }, label), element("kbd", {}, `${index + 1}`))));
  byId("relabel").hidden = page.job.classes.length <= choices.length;
  if (document.activeElement === byId("relabel")) return;
  byId("relabel").replaceChildren(option("", "Another class…"), ...page.job.classes.map(({ name }) => option(name, name)));
}

export function drawPicture() {
  const { view, selected, tool } = page;
  const isDraft = editsOf(view).length > 0;
  drawLens();
  byId("picture").dataset.tool = tool;
  byId("outlines").replaceChildren(...view.objects.map((object, index) =>
    element("path", { d: object.path, colour: object.colour, tint: tintOf(object, index), class: `outline ${index === selected ? "selected" : ""}` })));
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
  drawObjects();
  drawChoices();
}
