// The page's state as elements. Names and labels only ever enter as text nodes.

import { imageAddress } from "./server.js";

const SVG_TAGS = ["svg", "image", "path"];
// A zoom shows this many times the object's extent, and magnifies at most 1 / SMALLEST_ZOOM times.
const ZOOM_MARGIN = 1.6;
const SMALLEST_ZOOM = 0.12;

export const byId = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");

function element(tag, attributes, ...children) {
  const made = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") made.onclick = value;
    else if (name === "colour") made.style.color = value;
    else made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

function layers({ content, canvas: [width, height], objects }, size, selected) {
  const href = imageAddress(content, size);
  return [
    element("image", { href, width, height, preserveAspectRatio: "none" }),
    ...objects.map(({ path, colour }, index) =>
      element("path", { d: path, colour, class: `outline ${index === selected ? "selected" : ""}` }),
    ),
  ];
}

/** The part of the canvas round one outline, as a view box. */
export function zoomOn(index, [width, height]) {
  const box = byId("picture").querySelectorAll("path")[index]?.getBBox();
  if (!box) return null;
  const extent = ZOOM_MARGIN * Math.max(box.width / width, box.height / height);
  const share = Math.min(1, Math.max(SMALLEST_ZOOM, extent));
  const start = (middle, full) => Math.min(Math.max(0, middle - (share * full) / 2), full - share * full);
  const [x, y] = [start(box.x + box.width / 2, width), start(box.y + box.height / 2, height)];
  return [x, y, share * width, share * height];
}

export function drawPicture({ view, selected, edits, zoom, adding }, on) {
  byId("picture").setAttribute("viewBox", (zoom ?? [0, 0, ...view.canvas]).join(" "));
  byId("picture").replaceChildren(...layers(view, "large", selected));
  byId("name").textContent = view.name;
  byId("verdict").textContent = edits.length ? "not saved yet" : view.state;
  byId("verdict").className = `badge ${edits.length ? "unsaved" : view.state}`;
  byId("given").textContent =
    view.given === null ? "unlabelled" : `labelled ${view.given.join(", ") || "none of them"}`;
  byId("accept").textContent = edits.length ? "Save" : "Accept";
  byId("add").setAttribute("aria-pressed", adding !== null);

  const row = (label, colour, note, attributes, remove) =>
    element("li", {},
      element("button", attributes,
        element("span", { class: "swatch", colour }),
        element("span", { class: "clipped" }, label),
        element("span", { class: "faint" }, note)),
      element("button", { "aria-label": `Remove ${label}`, onclick: remove }, "×"));
  const missing = view.labels.filter((label) => !view.objects.some((o) => o.label === label));
  byId("objects").replaceChildren(
    ...view.objects.map(({ label, colour, score }, index) =>
      row(label, colour, score.toFixed(2),
        { "aria-pressed": index === selected, onclick: () => on.select(index) },
        () => on.remove(index))),
    ...missing.map((label) =>
      row(label, "transparent", "no outline yet",
        { "aria-pressed": label === adding, onclick: () => on.add(label) },
        () => on.unlabel(label))),
  );
  byId("choices").replaceChildren(
    ...view.choices.map((label, index) =>
      element("button", { "data-key": index + 1 },
        element("span", { class: "clipped" }, label),
        element("kbd", {}, `${index + 1}`))),
  );
}

function legend({ labels, objects }) {
  if (!labels.length) return [" none of them "];
  return labels.flatMap((label) => {
    const colour = objects.find((object) => object.label === label)?.colour ?? "transparent";
    return [" ", element("span", { class: "swatch", colour }), ` ${label} `];
  });
}

export function drawGrid({ views, leftOut }, on) {
  byId("accept").textContent = `Accept ${views.length - leftOut.size}`;
  byId("grid").replaceChildren(
    ...views.map((view, index) =>
      element("li", {},
        element("button", {
          "aria-label": `Accept ${view.name}`,
          "aria-pressed": !leftOut.has(view),
          onclick: () => on.toggle(view),
        }, element("svg", { viewBox: `0 0 ${view.canvas.join(" ")}` }, ...layers(view, "small"))),
        element("button", { class: "clipped", title: view.name, onclick: () => on.open(index) },
          view.state === "undecided" ? "" : element("span", { class: `badge ${view.state}` }, view.state),
          ...legend(view),
          element("span", { class: "faint" }, view.name.split("/").pop())))),
  );
}
