// Elements, and the message line. Names and labels only ever enter as text nodes.

const SVG_TAGS = ["svg", "g", "image", "path", "rect", "circle", "text", "polyline"];

export const byId = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
export const shortName = (view) => view.name.split("/").at(-1);

export function element(tag, attributes, ...children) {
  const made = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else if (name === "colour") made.style.color = value;
    else made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

export const swatch = (colour) => element("span", { class: "swatch", colour });
export const option = (value, text) => element("option", { value }, text);

/** Replace an element's children. If one had the keyboard's focus, the one in its place gets it. */
export function fill(id, children) {
  const focused = [...byId(id).querySelectorAll("button")].indexOf(document.activeElement);
  byId(id).replaceChildren(...children);
  byId(id).querySelectorAll("button")[focused]?.focus({ preventScroll: true });
}

export function say(text, isError = false) {
  for (const line of [byId("message"), byId("class-message")]) {
    line.textContent = text;
    line.classList.toggle("error", isError);
  }
}
