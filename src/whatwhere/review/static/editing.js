// A picture's draft: a list of edits that the server replays. No edit saves, or moves on.

import { reveal, select } from "./browsing.js";
import { openClasses } from "./classes.js";
import { clamp, say, shortName } from "./dom.js";
import { remember } from "./history.js";
import * as server from "./server.js";
import { editsOf, labelsWithoutOutline, nameOf, page, selectedObject } from "./state.js";

export const LAST = Infinity;
const BRUSH_STEP = 1.4;

/** Replace the list of edits, as one action that can be undone. */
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
  const undo = back(editsOf(page.view), page.selected);
  page.views = [await (edits.length ? server.preview(page.view, edits) : server.picture(content))];
  keep(edits);
  select(selected);
  remember(`${name}, in ${shortName(page.view)}`, undo, back(edits, selected));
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
  return edit(`${nameOf(page.selected)} relabelled as ${label}`, { do: "relabel", object: page.selected, label });
}

export const clear = (label) => edit(label ? `the label ${label} removed` : "none of the classes", { do: "clear", label });

/** A label that only the model gave goes with its last object. One that the user gave stays. */
export function remove(index) {
  const { objects, given } = page.view;
  if (!objects[index]) return say("Select an object first.");
  const { label } = objects[index];
  const isLast = objects.filter((object) => object.label === label).length === 1;
  const change = isLast && !given?.includes(label) ? { do: "clear", label } : { do: "remove", object: index };
  const shifted = page.selected > index ? page.selected - 1 : page.selected;
  return edit(`${nameOf(index)} removed`, change, page.selected === index ? null : shifted);
}

export function resize(by) {
  if (page.tool === "brush" || page.tool === "erase") {
    page.brush = clamp(page.brush * BRUSH_STEP ** by, 1, 120);
    return say(`The brush is ${Math.round(2 * page.brush)} pixels wide.`);
  }
  const last = editsOf(page.view).at(-1);
  if (last?.size === undefined) return say("Click the picture or drag a box first.");
  const [size, word] = [clamp(last.size + by, ...page.view.sizes), by < 0 ? "smaller" : "larger"];
  return size === last.size ? say(`There is no ${word} one.`) : amend(`a ${word} change`, { size });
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
