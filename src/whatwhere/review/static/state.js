// What the page knows, and the one line in which actions wait their turn.

import { say } from "./dom.js";

export const SCREENFUL = 12;
// Nobody has looked at a picture in fewer milliseconds than this.
export const GLANCE = 250;
const SLOW = 150; // milliseconds, after which the page says that it is working

// What is not saved yet stays with the tab through a reload.
const KEPT = `whatwhere ${document.body.dataset.job}`;
const kept = JSON.parse(sessionStorage.getItem(KEPT)) ?? {};
addEventListener("pagehide", () => {
  const { drafts, marks, picked } = page;
  sessionStorage.setItem(KEPT, JSON.stringify({ drafts: [...drafts], marks: [...marks], picked: [...picked] }));
});

export const page = {
  job: { classes: [] },
  filters: {}, // those that gave the queue; the controls may be ahead of them
  queue: [], // content hashes
  place: 0,
  grid: false,
  objects: false, // the grid of objects is on show, and no picture
  wayBack: null, // to the grid from which the picture was opened
  views: [], // the pictures on the screen, with their edits applied
  get view() {
    return this.grid ? undefined : this.views[0];
  },
  unreadable: new Set(),
  screen: 0, // counts the changes of what is on show
  shownAt: 0,
  outlinedAt: 0, // when the segmenter's last answer was drawn
  // These stay whatever the page goes on to show. The first two are by content hash.
  drafts: new Map(kept.drafts), // {seen, edits, over}
  marks: new Map(kept.marks), // whether a tile of the grid is wrong
  picked: new Set(kept.picked), // the names that are selected in the grid of objects
  selected: null,
  isChosen: false, // the person selected it, and not the page
  tool: "select",
  chosenLabel: null, // for the next new object
  lastLabel: null,
  brush: 12, // its radius, in pixels of the screen
  // The page's own module supplies these. `reload` fetches what is on show again.
  draw: () => {},
  reload: () => {},
};

export const colourOf = (label) => page.job.classes.find(({ name }) => name === label)?.colour ?? "transparent";
export const editsOf = (view) => page.drafts.get(view.content)?.edits ?? [];
export const selectedObject = () => page.view?.objects[page.selected];
export const labelsWithoutOutline = ({ labels, objects }) =>
  labels.filter((label) => !objects.some((object) => object.label === label && object.path));

export const firstDouble = ({ objects }) => objects.findIndex(({ doubles }) => doubles.length);

/** As in "dog 2", where the picture has several dogs. */
export function nameOf(index, { objects } = page.view) {
  const kin = objects.filter(({ label }) => label === objects[index].label);
  return objects[index].label + (kin.length > 1 ? ` ${kin.indexOf(objects[index]) + 1}` : "");
}

let running = Promise.resolve();
let slow;

/** Run an action after all earlier ones, so that a quick hand cannot overtake the server. */
export function inTurn(action) {
  running = running
    .then(() => {
      slow = setTimeout(() => document.body.classList.add("busy"), SLOW);
      return action();
    })
    .catch(async (error) => {
      if (error.status === 409) await page.reload();
      throw error;
    })
    .catch((error) => say(error.message, true))
    .then(() => {
      clearTimeout(slow);
      document.body.classList.remove("busy");
      page.draw();
    })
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
