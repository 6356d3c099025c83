// What a click, a dragged box and a stroke do with each tool. Places are in the picture's pixels.

import { chooseObject, select } from "./browsing.js";
import { clamp, say } from "./dom.js";
import { LAST, add, edit, labelToAdd, remove } from "./editing.js";
import { editsOf, nameOf, page, selectedObject } from "./state.js";

export const TOOLS = {
  v: "select", i: "include", e: "exclude", n: "new", s: "split", j: "join", b: "brush", r: "erase", m: "pan",
};

// A box redraws the selected object from this IoU with its box, and any other from the second.
const [REDRAWS, REDRAWS_ANY] = [0.3, 0.65];
const WITHIN = 0.8; // the share of one box that lies in another which holds it
const tester = document.createElement("canvas").getContext("2d");

export function hint() {
  const chosen = selectedObject() && nameOf(page.selected);
  const fresh = `a new ${labelToAdd() ?? "object"}`;
  return {
    select: `Click an object to select it. Click or drag a box elsewhere for ${fresh}.${chosen ? ` Shift-click adds to ${chosen}, and right-click cuts.` : ""}`,
    remove: "Click each object that is to be removed. Esc ends this.",
    include: `Click what belongs to ${chosen ?? fresh}, even within another object.`,
    exclude: "Click what does not belong to an outline.",
    new: `Click ${fresh}, or drag a box round it. The class buttons choose its class.`,
    split: "Drag a box round one of the things in an outline, or click it.",
    join: chosen ? `Click the object to join to ${chosen}.` : "Click the first of two objects.",
    brush: `Paint ${chosen ?? fresh}. Smaller and Larger size the brush.`,
    erase: `Rub out parts of ${chosen ?? "the selected object"}. Smaller and Larger size the brush.`,
    pan: "Drag the picture. With any tool, the wheel zooms and the right button or two fingers drag.",
  }[page.tool];
}

const area = ([x0, y0, x1, y1]) => Math.max(0, x1 - x0) * Math.max(0, y1 - y0);
const shared = (a, b) => area(a.map((edge, at) => (at < 2 ? Math.max : Math.min)(edge, b[at])));
const overlap = (a, b) => shared(a, b) / (area(a) + area(b) - shared(a, b));
export const shares = (numbers, most = 1) => numbers.map((number, at) => clamp(number / page.view.canvas[at % 2], 0, most));
const inPicture = (point) => shares(point, 1 - 1e-9).map((share) => Math.floor(share * 1e6) / 1e6);

/** The objects at a point, smallest first. */
function objectsAt([x, y]) {
  const { objects } = page.view;
  return [...objects.keys()]
    .filter((index) => tester.isPointInPath(new Path2D(objects[index].path), x, y, "evenodd"))
    .sort((a, b) => area(objects[a].box) - area(objects[b].box));
}

async function addNew(change) {
  await add(change);
  if (page.tool === "new" || page.tool === "remove") page.tool = "select";
}

function join(other) {
  if (other === undefined || other === page.selected) return say("Click another object.");
  if (!selectedObject()) return select(other);
  const change = { do: "join", object: page.selected, other };
  return edit(`${nameOf(other)} joined to ${nameOf(page.selected)}`, change, page.selected - (other < page.selected));
}

async function split(object, where) {
  if (object === undefined) return say("There is no outline to split there.");
  await edit(`${nameOf(object)} split`, { do: "split", object, size: 0, ...where }, LAST);
  page.tool = "select";
}

/** `view` is the part of the picture on the screen, if that is not all of it. */
export function click(point, view, tool) {
  if (point.some((number, at) => number < 0 || number >= page.view.canvas[at])) return select(null);
  const [x, y] = inPicture(point);
  const where = { x, y, size: 0, view: view && shares(view) };
  const under = objectsAt(point);
  const nearest = under.includes(page.selected) ? page.selected : under[0];
  const other = under.find((index) => index !== page.selected);
  if (tool === "join") return join(other);
  if (tool === "split") return split(nearest, where);
  if (tool === "remove") return under.length ? remove(under[0]) : say("There is no object to remove there.");
  if (tool === "exclude") {
    if (nearest === undefined) return say("There is no outline to cut from there.");
    return edit(`a cut from ${nameOf(nearest)}`, { do: "point", object: nearest, include: false, ...where }, nearest);
  }
  if (tool === "select" && under.length) {
    // Where objects lie on each other, each click takes the next.
    chooseObject(under[page.isChosen ? (under.indexOf(page.selected) + 1) % under.length : 0]);
    return say(`Selected: ${nameOf(page.selected)}.`);
  }
  if (tool !== "include" || !selectedObject()) return addNew({ do: "add", ...where });
  return edit(`more of ${nameOf(page.selected)}`, { do: "point", object: page.selected, include: true, ...where });
}

/** Whether a box is meant for the selected object. */
function isForSelected(box) {
  const [own, last] = [selectedObject().box, editsOf(page.view).at(-1)];
  const [holds, liesWithin] = [own, box].map((inner) => shared(own, box) > WITHIN * area(inner));
  // Box after box outlines thing after thing, though they overlap.
  if (last?.box && last.do !== "frame" && page.selected === (last.do === "box" && "object" in last ? last.object : page.view.objects.length - 1) && !page.isChosen) return false;
  const isClicked = last?.x !== undefined && last.do !== "point" && page.selected === page.view.objects.length - 1;
  return overlap(own, box) > REDRAWS || (holds && isClicked) || (page.isChosen && (holds || liesWithin));
}

/** The object that a box would split or redraw. */
export function targetOf(box, tool) {
  const { objects } = page.view;
  if (tool === "split") {
    const cover = (index) => shared(objects[index].box, box) * (index === page.selected ? 2 : 1);
    return [...objects.keys()].filter(cover).sort((a, b) => cover(b) - cover(a))[0];
  }
  if (tool === "new") return undefined;
  if (selectedObject() && (tool === "include" || isForSelected(box))) return page.selected;
  const fit = (index) => overlap(objects[index].box, box);
  return [...objects.keys()].filter((index) => fit(index) > REDRAWS_ANY).sort((a, b) => fit(b) - fit(a))[0];
}

export async function dragBox(corners, view, tool) {
  const where = { box: shares(corners), size: 0, view: view && shares(view) };
  if (!area(where.box)) return;
  const object = targetOf(corners, tool);
  if (tool === "split") return split(object, where);
  if (object === undefined) return addNew({ do: "box", ...where });
  await edit(`${nameOf(object)} redrawn`, { do: "box", object, ...where }, object);
  page.isChosen = false;
}

export function moveEdge(object, corners) {
  const box = shares(corners);
  return area(box) && edit(`the box of ${nameOf(object)} changed`, { do: "frame", object, box });
}

export function paint(points, radius, include) {
  const stroke = { do: "brush", points: points.map(inPicture), radius: Math.min(radius / page.view.canvas[0], 1), include };
  if (!selectedObject()) return include ? add(stroke) : say("Select the object to erase from first.");
  return edit(`${include ? "paint on" : "an erasure from"} ${nameOf(page.selected)}`, { ...stroke, object: page.selected });
}
