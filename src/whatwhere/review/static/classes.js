// The dialog in which classes are added and renamed.

import { show } from "./browsing.js";
import { byId, counted, element, say, swatch } from "./dom.js";
import { remember } from "./history.js";
import { readJob } from "./job.js";
import * as server from "./server.js";
import { inTurn, page } from "./state.js";

async function change(call, renamed) {
  const answer = await call();
  const isFilter = renamed !== undefined && byId("label").value === renamed;
  await readJob();
  if (isFilter) byId("label").value = page.filters.label = answer.name;
  await show(page.place);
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

const submitting = (action) => (event) => {
  event.preventDefault();
  const text = event.target.elements.text.value;
  inTurn(() => action(text));
};

function row({ name: old, colour, spare }) {
  const onsubmit = submitting(async (text) => {
    const name = await rename(old, text);
    done(`the class ${old} renamed to ${name}`, () => rename(name, old), () => rename(old, name));
  });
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

byId("edit-classes").onclick = () => openClasses();
byId("add-class").onsubmit = submitting(async (text) => {
  const name = await add(text);
  byId("add-class").reset();
  page.lastLabel = name;
  done(`the class ${name} added`, () => drop(name), () => add(name));
});
