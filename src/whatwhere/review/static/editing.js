// A picture's draft: a list of edits that the server replays. No edit saves, or moves on.

import { reveal, select } from "./browsing.js";
import { openClasses } from "./classes.js";
import { clamp, counted, say, shortName } from "./dom.js";
import { remember } from "./history.js";
import * as server from "./server.js";
import { editsOf, labelsWithoutOutline, nameOf, page, selectedObject } from "./state.js";

export const LAST = Infinity;
const BRUSH_STEP = 1.4;
// The edits whose outcome nobody knows until they have seen it.
const SEGMENTED = ["add", "point", "box", "split", "step", "alike"];

/** Replace the list of edits, as one action that can be undone. `selected` may be a function. */
async function redraft(name, edits, selected = page.selected) {
  const { content, seen } = page.view;
  const keep = (list) => {
    if (list.length) page.drafts.set(content, { ...page.drafts.get(content), seen, edits: list });
    else page.drafts.delete(content);
  };
  const back = (list, index) => async () => {
    keep(list);
    await reveal([content], false);
    select(index);
  };
  const before = page.selected;
  const undo = back(editsOf(page.view), before);
  page.views = [await (edits.length ? server.preview(page.view, edits) : server.picture(content))];
  keep(edits);
  select(selected instanceof Function ? selected() : selected);
  if (page.selected !== before) page.isChosen = false;
  if (SEGMENTED.includes(edits.at(-1)?.do)) page.outlinedAt = performance.now();
  remember(`${name}, in ${shortName(page.view)}`, undo, back(edits, page.selected));
  document.body.classList.remove("bare");
  say(`${name[0].toUpperCase()}${name.slice(1)}.`);
}

export const edit = (name, change, selected) => redraft(name, [...editsOf(page.view), change], selected);

function amend(name, change) {
  const edits = editsOf(page.view);
  return redraft(name, [...edits.slice(0, -1), { ...edits.at(-1), ...change }]);
}

/** The class that a new object would get. */
export function labelToAdd() {
  const wishes = [page.chosenLabel, labelsWithoutOutline(page.view)[0], selectedObject()?.label, page.lastLabel];
  return wishes.find((wish) => page.job.classes.some(({ name }) => name === wish)) ?? page.view.likeliest;
}

export async function add(change) {
  const label = labelToAdd();
  if (!label) return openClasses("Name a class first, and then outline the object.");
  await edit(`a new ${label}`, { ...change, label }, LAST);
  Object.assign(page, { lastLabel: label, chosenLabel: null });
}

export function useTool(tool, chosenLabel = null) {
  Object.assign(page, { tool, chosenLabel });
  say("");
}

/** Whether a class that is chosen now is that of the next new object. */
export const choosesForNew = () => page.tool === "new" || (!selectedObject() && page.view.objects.length > 0);

export function choose(label) {
  if (!label) return;
  page.lastLabel = label;
  if (choosesForNew()) return useTool("new", label);
  if (!selectedObject()) return edit(`labelled ${label}`, { do: "relabel", label });
  if (selectedObject().label === label) return say(`It is of the class ${label} already.`);
  const { path, doubles } = selectedObject();
  const merges = doubles.some((other) => page.view.objects[other].label === label);
  const name = `${nameOf(page.selected)} relabelled as ${label}${merges ? ", in place of its double" : ""}`;
  const same = () => page.view.objects.findIndex((object) => object.path === path && object.label === label);
  return edit(name, { do: "relabel", object: page.selected, label }, same);
}

export const clear = (label) => edit(label ? `the label ${label} removed` : "none of the classes", { do: "clear", label });

/** A label that only the model gave goes with its last object. One that the user gave stays. */
export function remove(index) {
  const { objects, given } = page.view;
  if (!objects[index]) return objects.length ? useTool("remove") : say("There is no object to remove.");
  const { label } = objects[index];
  const isLast = objects.filter((object) => object.label === label).length === 1;
  const change = isLast && !given?.includes(label) ? { do: "clear", label } : { do: "remove", object: index };
  const shifted = page.selected > index ? page.selected - 1 : page.selected;
  return edit(`${nameOf(index)} removed`, change, page.selected === index ? null : shifted);
}

/** The time tells the server that this is a new search, since more may have been accepted by now. */
export async function findAlike(view) {
  const before = page.view.objects.length;
  say("Looking for things like the outlined ones…");
  await edit("the search for like things", { do: "alike", size: 0, view, time: Date.now() }, null);
  page.tool = "select";
  const labels = page.view.objects.map(({ label }) => label);
  const many = (label) => labels.filter((other) => other === label).length;
  // What was missed is most likely of the commonest class.
  page.lastLabel = labels.reduce((best, label) => (many(label) > many(best) ? label : best), page.lastLabel);
  const found = labels.length - before;
  say(`Found ${counted(found, "like object")}. Smaller offers fewer, and Larger more. To drop wrong ones, press Remove and click them.`);
}

export function resize(by) {
  if (page.tool === "brush" || page.tool === "erase") {
    page.brush = clamp(page.brush * BRUSH_STEP ** by, 1, 120);
    return say(`The brush is ${Math.round(2 * page.brush)} pixels wide.`);
  }
  const last = editsOf(page.view).at(-1);
  if (last?.size === undefined) return say("Click the picture or drag a box first.");
  const [size, word] = [clamp(last.size + by, ...page.view.sizes), by < 0 ? "smaller" : "larger"];
  if (size === last.size) return say(`There is no ${word} one.`);
  return amend(last.do === "alike" ? `${by < 0 ? "fewer" : "more"} like things` : `a ${word} change`, { size });
}

export function otherOutline(by) {
  const edits = editsOf(page.view);
  const last = edits.at(-1);
  if (last?.do === "step" && (last.object ?? page.view.objects.length - 1) === page.selected) {
    if (last.rank + by < 0) return redraft("the first outline again", edits.slice(0, -1));
    return amend("another outline", { rank: last.rank + by });
  }
  if (by < 0) return;
  if (!selectedObject()) return add({ do: "step", rank: 0 });
  return edit("another outline", { do: "step", object: page.selected, rank: 0 });
}

export const discard = () => (editsOf(page.view).length ? redraft("the edits discarded", []) : say("There are no edits."));

/** One thing at a time: the tool, or else the edits, or else the selection. */
export function escape() {
  if (page.tool !== "select") return useTool("select");
  return editsOf(page.view).length ? discard() : select(null);
}
