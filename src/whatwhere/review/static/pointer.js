// The mouse, a pen and fingers on the picture, as clicks, boxes, strokes, pans and pinches.

import { byId, element } from "./dom.js";
import { drawMarks } from "./draw-picture.js";
import { labelToAdd } from "./editing.js";
import { nameOf, onScreen, page, selectedObject } from "./state.js";
import { click, dragBox, moveEdge, paint, targetOf } from "./tools.js";
import { drawLens, panBy, scale, toPicture, visible, zoomBy } from "./viewer.js";

const SLOP = { mouse: 4, pen: 6, touch: 10 }; // pixels that a click may move
const DOUBLE_CLICK = 400; // milliseconds
const BOX_TOOLS = ["select", "include", "new", "split", "remove"];

const svg = byId("picture");
const pointers = new Map();
let gesture = null;
let lastClick = null;

const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
const paints = (tool) => tool === "brush" || tool === "erase";
const boxOf = ([ax, ay, bx, by]) => [Math.min(ax, bx), Math.min(ay, by), Math.max(ax, bx), Math.max(ay, by)];
const sketch = (...shapes) => byId("gesture").replaceChildren(...shapes);

export function redrawLens() {
  if (!page.view) return;
  drawLens();
  drawMarks();
}

/** Drop a gesture that is under way, and say whether there was one. */
export function cancelGesture() {
  const was = gesture;
  gesture = null;
  sketch();
  return Boolean(was);
}

function toolOf(event) {
  if (event.button === 2 || event.altKey) return paints(page.tool) && event.altKey ? "erase" : "exclude";
  return event.shiftKey ? "include" : page.tool;
}

function corners({ points, edges, box }) {
  const [first, last] = [points[0], points.at(-1)];
  if (!edges) return boxOf([...first, ...last]);
  return boxOf(box.map((edge, at) => edge + (edges.includes(at) ? last[at % 2] - first[at % 2] : 0)));
}

function drawGesture() {
  const { tool, points, edges, radius } = gesture;
  if (paints(tool)) {
    return sketch(element("polyline", { points: [points[0], ...points].join(" "), "stroke-width": 2 * radius }));
  }
  if (!edges && !BOX_TOOLS.includes(tool)) return;
  const box = corners(gesture);
  const [x, y, x1, y1] = box;
  const target = edges ? page.selected : targetOf(box, tool);
  const fresh = tool === "split" ? "" : `new ${labelToAdd() ?? "object"}`;
  const words = target === undefined ? fresh : `${edges ? "" : tool === "split" ? "split " : "redraw "}${nameOf(target)}`;
  sketch(
    element("rect", { x, y, width: x1 - x, height: y1 - y }),
    element("text", { x, y: y - 6 / scale(), "font-size": 13 / scale() }, words));
}

function pinch(before, now, other) {
  panBy((now.clientX - before.clientX) / 2, (now.clientY - before.clientY) / 2);
  const middle = { clientX: (now.clientX + other.clientX) / 2, clientY: (now.clientY + other.clientY) / 2 };
  zoomBy(distance(now, other) / Math.max(distance(before, other), 1), toPicture(middle));
  redrawLens();
}

svg.addEventListener("pointerdown", (event) => {
  if (!page.view) return;
  svg.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event);
  if (pointers.size > 1) return cancelGesture();
  const edges = event.button === 0 && event.target.dataset.edges?.split(",").map(Number);
  gesture = {
    start: event,
    screen: page.screen,
    tool: toolOf(event),
    pans: event.button !== 0 || page.tool === "pan",
    points: [toPicture(event)],
    radius: page.brush / scale(),
    edges,
    object: page.selected,
    box: selectedObject()?.box,
  };
  if (paints(gesture.tool) && !gesture.pans) drawGesture();
});

svg.addEventListener("pointermove", (event) => {
  if (!page.view) return;
  const before = pointers.get(event.pointerId);
  if (!before) {
    const [cx, cy] = toPicture(event);
    return paints(page.tool) ? sketch(element("circle", { cx, cy, r: page.brush / scale() })) : sketch();
  }
  pointers.set(event.pointerId, event);
  if (pointers.size === 2) return pinch(before, event, [...pointers.values()].find((other) => other !== event));
  if (!gesture) return;
  gesture.moved ||= distance(event, gesture.start) > SLOP[event.pointerType];
  if (gesture.pans) {
    panBy(event.clientX - before.clientX, event.clientY - before.clientY);
    return redrawLens();
  }
  gesture.points.push(toPicture(event));
  if (gesture.moved || paints(gesture.tool)) drawGesture();
});

svg.addEventListener("pointerup", (event) => {
  pointers.delete(event.pointerId);
  const ended = gesture;
  if (!cancelGesture() || ended.screen !== page.screen) return;
  const { tool, points, moved, pans } = ended;
  const view = visible();
  if (pans && (moved || tool !== "exclude")) return;
  if (paints(tool)) return onScreen(() => paint(points, ended.radius, tool === "brush"));
  if (moved && ended.edges) return onScreen(() => moveEdge(ended.object, corners(ended)));
  if (moved) return BOX_TOOLS.includes(tool) && onScreen(() => dragBox(corners(ended), view, tool));
  const isRepeat = lastClick?.button === event.button && event.timeStamp - lastClick.timeStamp < DOUBLE_CLICK;
  if (isRepeat && distance(event, lastClick) <= SLOP[event.pointerType]) return;
  lastClick = event;
  onScreen(() => click(points[0], view, tool));
});

svg.addEventListener("pointercancel", (event) => {
  pointers.delete(event.pointerId);
  cancelGesture();
});
svg.addEventListener("pointerleave", () => gesture || sketch());
svg.addEventListener("contextmenu", (event) => event.preventDefault());
svg.addEventListener("wheel", (event) => {
  event.preventDefault();
  // A trackpad's pinch arrives as a wheel with Ctrl, in small steps.
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
  zoomBy(2 ** (-pixels / 300), toPicture(event));
  redrawLens();
}, { passive: false });
new ResizeObserver(redrawLens).observe(byId("stage"));
