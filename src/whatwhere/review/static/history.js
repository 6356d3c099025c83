// One history for all that a person does: edits, marks, decisions and changes to classes.

import { say } from "./dom.js";

const done = [];
const undone = [];

/** `undo` and `redo` also bring what they change onto the screen. */
export function remember(name, undo, redo) {
  done.push({ name, undo, redo });
  undone.length = 0;
}

async function move(from, to, way, words) {
  const action = from.at(-1);
  try {
    await action[way]();
  } catch (error) {
    // What the server refuses now it always will, and it must not block the rest.
    if (error.status < 500) from.pop();
    throw error;
  }
  to.push(from.pop());
  say(`${words}: ${action.name}.`);
}

/** With nothing left of this visit, `earlier` may give an action that it has just taken back. */
export async function undo(earlier) {
  if (done.length) return move(done, undone, "undo", "Undone");
  const action = await earlier();
  if (action) undone.push(action);
  say(action ? `Undone: ${action.name}.` : "Nothing to undo.");
}

export const redo = () => (undone.length ? move(undone, done, "redo", "Redone") : say("Nothing to redo."));
