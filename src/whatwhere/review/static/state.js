// What the page knows, and the one line in which actions wait their turn.

import { say } from "./dom.js";

export const SCREENFUL = 12;

export const page = {
  job: { classes: [] },
  filters: {}, // those that gave the queue; the controls may be ahead of them
  queue: [], // content hashes
  place: 0,
  grid: false,
  views: [], // the pictures on the screen, with their edits applied
  get view() {
    return this.grid ? undefined : this.views[0];
  },
  unreadable: new Set(),
  screen: 0, // counts the changes of what is on show
  shownAt: 0,
  // Both are by content hash, and stay whatever the page goes on to show.
  drafts: new Map(), // {seen, edits, over}
  marks: new Map(), // whether a tile of the grid is wrong
  selected: null,
  tool: "select",
  chosenLabel: null, // for the next new object
  lastLabel: null,
  brush: 12, // its radius, in pixels of the screen
  // The page's own module supplies these. `reload` fetches what is on show again.
  draw: () => {},
  reload: () => {},
};

export const editsOf = (view) => page.drafts.get(view.content)?.edits ?? [];
export const selectedObject = () => page.view?.objects[page.selected];
export const labelsWithoutOutline = ({ labels, objects }) =>
  labels.filter((label) => !objects.some((object) => object.label === label && object.path));

/** As in "dog 2", where the picture has several dogs. */
export function nameOf(index, { objects } = page.view) {
  const kin = objects.filter(({ label }) => label === objects[index].label);
  return objects[index].label + (kin.length > 1 ? ` ${kin.indexOf(objects[index]) + 1}` : "");
}

let running = Promise.resolve();

/** Run an action after all earlier ones, so that a quick hand cannot overtake the server. */
export function inTurn(action) {
  running = running
    .then(() => action())
    .catch(async (error) => {
      if (error.status === 409) await page.reload();
      throw error;
    })
    .catch((error) => say(error.message, true))
    .then(() => page.draw())
    .catch(reportError);
}

/** The same, for an action on what is on show now. It never reaches a picture that came later. */
export function onScreen(action) {
  const screen = page.screen;
  inTurn(() => {
    if (page.screen === screen) return action();
    say("The page had moved on by then, so nothing more was done.");
  });
}
