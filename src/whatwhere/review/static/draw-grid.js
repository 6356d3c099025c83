// A screenful of small pictures.

import { openPicture } from "./browsing.js";
import { isMarked, subjects, toggleMark } from "./deciding.js";
import { byId, element, fill, shortName, swatch } from "./dom.js";
import { imageAddress } from "./server.js";
import { colourOf, firstDouble, labelsWithoutOutline, onScreen, page } from "./state.js";

function thumbnail({ content, canvas: [width, height], objects }) {
  return element("svg", { viewBox: `0 0 ${width} ${height}` },
    element("image", { href: imageAddress(content, "small"), width, height, preserveAspectRatio: "none" }),
    ...objects.map(({ path, colour }) => element("path", { d: path, colour, class: "outline" })));
}

function caption(view) {
  const { labels, state, content } = view;
  const badge = page.drafts.has(content) ? "unsaved" : state;
  const [bare] = labelsWithoutOutline(view);
  const fault = firstDouble(view) >= 0 ? "double" : bare && `no ${bare}`;
  const nothing = view.given === null && state === "undecided" && !page.job.has_model ? " " : " none of them ";
  return [
    badge === "undecided" ? "" : element("span", { class: `badge ${badge}` }, badge),
    fault ? element("span", { class: "badge unsaved" }, fault) : "",
    ...(labels.length ? labels.flatMap((label) => [" ", swatch(colourOf(label)), ` ${label} `]) : [nothing]),
    element("span", { class: "faint" }, shortName(view)),
  ];
}

export function drawGrid() {
  byId("accept").textContent = `Accept ${subjects("accepted").length}`;
  byId("reject").textContent = `Reject ${subjects("rejected").length}`;
  byId("hint").textContent =
    "Click the wrong pictures to mark them red. Accept takes the others, and Reject the red ones. Click a name to open its picture.";
  fill("grid", page.views.map((view) =>
    element("li", {},
      element("button", {
        "aria-label": `Mark ${view.name} as wrong`,
        "aria-pressed": isMarked(view),
        onclick: () => onScreen(() => toggleMark(view)),
      }, thumbnail(view)),
      element("button", {
        class: "clipped",
        title: view.name,
        onclick: () => onScreen(() => openPicture(view.content)),
      }, ...caption(view)))));
}
