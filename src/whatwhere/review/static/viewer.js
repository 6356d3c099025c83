// Zoom and pan. The drawing is in the picture's own pixels, and a close view fetches those.

import { byId, clamp, element } from "./dom.js";
import * as server from "./server.js";
import { page, selectedObject } from "./state.js";

const OVERVIEW_PIXELS = 3e6; // as many as the server's "large" picture has at most
const MOST_MAGNIFIED = 40;
const OBJECT_MARGIN = 1.6;
const SETTLING = 120; // milliseconds without a change, after which the server is asked for more

const svg = byId("picture");
const lens = { content: null, zoom: 1, centre: [0, 0] }; // zoom 1 fits the picture in

// Measured once for each drawing, since every measurement after a change lays the page out again.
let stage = [1, 1];
const fitting = () => Math.min(...stage.map((side, at) => side / page.view.canvas[at]));

/** Pixels of the screen to one of the picture. */
export const scale = () => fitting() * lens.zoom;
export const isZoomed = () => lens.zoom > 1.001;

export function toPicture({ clientX, clientY }) {
  const { x, y, width, height } = svg.getBoundingClientRect();
  return [clientX - x - width / 2, clientY - y - height / 2].map((offset, at) => lens.centre[at] + offset / scale());
}

/** The box of the picture that is on the screen, or undefined if all of it is. */
export function visible() {
  if (!isZoomed()) return undefined;
  const edge = (at, sign) => clamp(lens.centre[at] + (sign * stage[at]) / scale() / 2, 0, page.view.canvas[at]);
  return [edge(0, -1), edge(1, -1), edge(0, 1), edge(1, 1)];
}

export function zoomBy(factor, about = lens.centre) {
  const zoom = clamp(lens.zoom * factor, 1, Math.max(2, MOST_MAGNIFIED / fitting()));
  lens.centre = lens.centre.map((middle, at) => about[at] + ((middle - about[at]) * lens.zoom) / zoom);
  lens.zoom = zoom;
}

/** By pixels of the screen. */
export function panBy(...offset) {
  if (!isZoomed()) scrollBy(0, -offset[1]);
  lens.centre = lens.centre.map((middle, at) => middle - offset[at] / scale());
}

/** To the selected object, or back to the whole picture. */
export function toggleZoom() {
  if (isZoomed() || !selectedObject()?.path) return zoomBy(isZoomed() ? 0 : 2);
  const [x0, y0, x1, y1] = selectedObject().box;
  lens.centre = [(x0 + x1) / 2, (y0 + y1) / 2];
  zoomBy(Math.min(stage[0] / (x1 - x0), stage[1] / (y1 - y0)) / OBJECT_MARGIN / scale());
}

export function drawLens() {
  const { content, canvas } = page.view;
  if (lens.content !== content) {
    Object.assign(lens, { content, zoom: 1 });
    byId("stage").style.setProperty("--shape", Math.min(canvas[0] / canvas[1], 4));
    byId("detail").replaceChildren();
    const overview = { href: server.imageAddress(content, "large"), width: canvas[0], height: canvas[1] };
    for (const [name, value] of Object.entries(overview)) byId("overview").setAttribute(name, value);
  }
  stage = [svg.clientWidth || 1, svg.clientHeight || 1];
  const extent = stage.map((side) => side / scale());
  lens.centre = lens.centre.map((middle, at) =>
    extent[at] >= canvas[at] - 1e-6 ? canvas[at] / 2 : clamp(middle, extent[at] / 2, canvas[at] - extent[at] / 2));
  svg.setAttribute("viewBox", [...lens.centre.map((middle, at) => middle - extent[at] / 2), ...extent].join(" "));
  svg.classList.toggle("magnified", scale() > 6);
  byId("zoom").textContent = isZoomed() ? "Fit" : "Zoom";
  clearTimeout(lens.timer);
  lens.timer = setTimeout(settle, SETTLING);
}

function settle() {
  if (!page.view || page.unreadable.has(page.view.content)) return;
  showDetail();
  prepare();
}

async function showDetail() {
  const { content, canvas: [width, height] } = page.view;
  const overviewScale = Math.sqrt(OVERVIEW_PIXELS / (width * height));
  if (!isZoomed() || overviewScale >= 1 || scale() * devicePixelRatio <= overviewScale) return;
  const [x0, y0, x1, y1] = visible().map((edge, at) => (at < 2 ? Math.floor : Math.ceil)(edge));
  const part = (lens.part = [x0, y0, x1, y1].join("-"));
  if ((await server.load(content, part)) || lens.content !== content || lens.part !== part) return;
  const href = server.imageAddress(content, part);
  if (byId("detail").firstChild?.getAttribute("href") === href) return;
  const place = { x: x0, y: y0, width: x1 - x0, height: y1 - y0, preserveAspectRatio: "none" };
  byId("detail").replaceChildren(element("image", { href, ...place }));
}

// The segmenter's slow part is done while the person looks: for this view, and the next picture.
// There is one request at a time, and a newer wish replaces those that still wait.
const ahead = { wishes: [], busy: false, last: null };

async function prepare() {
  const request = ({ content, canvas }, object, view) => {
    const shares = (box) => box?.map((edge, at) => edge / canvas[at % 2]);
    return { content, alike: !page.job.has_model && page.job.classes.length > 0, view: shares(view), box: object?.path ? shares(object.box) : undefined };
  };
  const here = [request(page.view, selectedObject(), visible()), request(page.view, undefined, visible())];
  if (JSON.stringify(here) === ahead.last) return;
  ahead.last = JSON.stringify(here);
  const next = page.queue[page.place + 1];
  ahead.wishes = here.map((each) => () => each);
  if (next) ahead.wishes.push(() => server.picture(next).then((view) => request(view, view.objects[0])));
  if (ahead.busy) return;
  ahead.busy = true;
  while (ahead.wishes.length) {
    // Whatever goes wrong here goes wrong again at the first click, and is told then.
    await Promise.resolve(ahead.wishes.shift()()).then(server.prepare).catch(() => {});
  }
  ahead.busy = false;
}
