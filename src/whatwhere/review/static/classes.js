// The dialog in which classes are added and renamed.

import { byId, counted, element, fill, option, say, swatch } from "./dom.js";
import { remember } from "./history.js";
import { readJob } from "./job.js";
import * as server from "./server.js";
import { colourOf, inTurn, page } from "./state.js";

async function change(call, renamed) {
  const answer = await call();
  const isFilter = renamed !== undefined && byId("label").value === renamed;
  await readJob();
  if (isFilter) byId("label").value = page.filters.label = answer.name;
  await page.reload();
  drawClasses();
  return answer.name;
}

const add = (name) => change(() => server.nameClass(name));
const drop = (name) => change(() => server.dropClass(name));

function rename(old, name) {
  // Their edits name the class as it was.
  if (page.drafts.size) throw new Error(`Save or discard the edits of ${counted(page.drafts.size, "picture")} first.`);
  return change(() => server.nameClass(name, old), old);
}

function done(name, undo, redo) {
  remember(name, undo, redo);
  say(`Saved: ${name}.`);
}

async function addTyped(text) {
  const name = await add(text);
  // The next name may have been begun meanwhile.
  const input = byId("add-class").elements.text;
  if (input.value.startsWith(text)) input.value = input.value.slice(text.length);
  page.lastLabel = name;
  done(`the class ${name} added`, () => drop(name), () => add(name));
}

async function renameTyped(old, text) {
  const name = await rename(old, text);
  done(`the class ${old} renamed to ${name}`, () => rename(name, old), () => rename(old, name));
}

const submitting = (action) => (event) => {
  event.preventDefault();
  const text = event.target.elements.text.value;
  inTurn(() => action(text));
};

function row({ name: old, colour, spare }) {
  const onsubmit = submitting((text) => renameTyped(old, text));
  const onclick = () => inTurn(async () => {
    await drop(old);
    done(`the class ${old} removed`, () => add(old), () => drop(old));
  });
  return element("form", { onsubmit }, swatch(colour),
    element("input", { name: "text", value: old, "aria-label": `The name of ${old}`, required: "", autocomplete: "off" }),
    spare ? element("button", { type: "button", "aria-label": `Remove the class ${old}`, onclick }, "×") : "",
    element("button", {}, "Rename"));
}

const drawClasses = () => byId("class-list").replaceChildren(...page.job.classes.map(row));

export function openClasses(message = "") {
  drawClasses();
  say(message);
  if (!byId("classes").open) byId("classes").showModal();
}

/** Buttons with keys for some classes, and a menu of all if there are more. */
export function drawClassButtons(buttons, menu, labels, current) {
  fill(buttons, labels.map((label, index) =>
    element("button", { "data-key": index + 1, "aria-pressed": label === current, title: label },
      swatch(colourOf(label)), element("span", { class: "clipped" }, label), element("kbd", {}, `${index + 1}`))));
  byId(menu).hidden = page.job.classes.length <= labels.length;
  if (document.activeElement === byId(menu)) return;
  byId(menu).replaceChildren(option("", "Another class…"), ...page.job.classes.map(({ name }) => option(name, name)));
}

byId("edit-classes").onclick = () => openClasses();
byId("add-class").onsubmit = submitting(addTyped);

// What was typed counts without Enter. If it is refused, the dialog stays open and says why.
byId("classes-done").onclick = () => inTurn(async () => {
  const typed = [...byId("class-list").querySelectorAll("input")].map(({ defaultValue, value }) => [defaultValue, value]);
  for (const [old, text] of typed) if (text !== old) await renameTyped(old, text);
  const { value } = byId("add-class").elements.text;
  if (value.trim()) await addTyped(value);
  byId("classes").close();
});
