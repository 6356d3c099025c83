// What the audit's two views share: the server, the message line, and boxes in their classes' colours.

import { byId, element } from "../dom.js";
import { call } from "../server.js";

let colours = new Map();

export const api = (path, body) => call(`/api/audit${path}`, body);
export const colourOf = (label) => colours.get(label) ?? "#fff";

export async function readClasses() {
  colours = new Map((await call("/api/job")).classes.map(({ name, colour }) => [name, colour]));
}

export function tell(text, isError = false) {
  byId("message").textContent = text;
  byId("message").classList.toggle("error", isError);
}

let queue = Promise.resolve();

/** Run after all that was begun before. A failure is told, and holds up nothing. */
export function inTurn(work) {
  queue = queue.then(async () => {
    document.body.classList.add("busy");
    try {
      await work();
    } catch (error) {
      tell(error.message, true);
    }
    document.body.classList.remove("busy");
  });
}

/** A box, with its class above it in letters of that `size`, but not above `top`. */
export function drawBox([label, [x0, y0, x1, y1]], size, top = 0, kind = "") {
  const frame = { x: x0, y: y0, width: x1 - x0, height: y1 - y0 };
  const at = { x: x0, y: Math.max(y0 - size / 3, top + size), "font-size": size };
  const caption = size ? [element("text", at, label)] : [];
  return element("g", { class: `box ${kind}`, colour: colourOf(label) }, element("rect", frame), element("rect", frame), ...caption);
}
