// Verdicts, and the grid's marks. Nothing is shown as decided until it is on the server's disk.

import { reveal, show, step } from "./browsing.js";
import { counted, say, shortName } from "./dom.js";
import { remember } from "./history.js";
import * as server from "./server.js";
import { editsOf, labelsWithoutOutline, page } from "./state.js";

// Nobody has looked at a picture in fewer milliseconds than this.
const GLANCE = 250;

const needsALook = (view) =>
  view.state === "rejected" ||
  labelsWithoutOutline(view).length > 0 ||
  (view.state === "undecided" && !page.job.has_model);

export const isMarked = (view) => page.marks.get(view.content) ?? needsALook(view);

/** The pictures that a verdict is for. In the grid, one with unsaved edits is left alone. */
export function subjects(verdict) {
  const rejecting = verdict === "rejected";
  return page.views.filter((view) => {
    if (!rejecting && page.unreadable.has(view.content)) return false;
    if (!page.grid) return true;
    const stands = rejecting ? view.state === "rejected" : ["accepted", "corrected"].includes(view.state);
    return isMarked(view) === rejecting && !stands && !page.drafts.has(view.content);
  });
}

export function toggleMark(view) {
  const wrong = !isMarked(view);
  const mark = (value) => () => {
    page.marks.set(view.content, value);
    return reveal([view.content], true);
  };
  page.marks.set(view.content, wrong);
  remember(`${wrong ? "marking" : "unmarking"} ${shortName(view)}`, mark(!wrong), mark(wrong));
  say("");
}

/** The two ways of a step of decisions. Undoing brings back the drafts and marks that it used up. */
function ways(number, contents, grid) {
  const kept = [page.drafts, page.marks].map((all) => [all, contents.filter((c) => all.has(c)).map((c) => [c, all.get(c)])]);
  const useUp = () => kept.forEach(([all]) => contents.forEach((content) => all.delete(content)));
  const restore = () => kept.forEach(([all, own]) => own.forEach(([content, value]) => all.set(content, value)));
  const way = (call, then) => async () => {
    page.job.tally = (await call(number)).tally;
    then();
    if (contents.length) await reveal(contents, grid);
  };
  return { useUp, undo: way(server.undo, restore), redo: way(server.redo, useUp) };
}

/** `when` is the time of the key or the click. */
export async function decide(verdict, when) {
  if (!page.views.length) return;
  if (when - page.shownAt < GLANCE) return say("Not decided: that was too quick to have seen it.");
  const views = subjects(verdict);
  if (page.view && !views.length) return say("This picture cannot be shown, so it cannot be accepted.", true);
  if (!views.length && verdict === "rejected") return say("Click the wrong pictures first.");
  say("");
  if (views.length) {
    const decisions = views.map(({ content, seen }) => ({ content, seen, verdict, edits: [], ...page.drafts.get(content) }));
    const saved = await server.decide(decisions).catch(async (error) => {
      // A draft outlives a decision from another tab, and saving it again replaces that decision.
      const draft = error.status === 409 && page.drafts.get(views[0].content);
      if (draft) draft.over = (await server.picture(views[0].content)).seen;
      throw error;
    });
    const what = page.view ? shortName(page.view) : counted(views.length, "picture");
    const how = verdict === "accepted" && editsOf(views[0]).length ? "corrected" : verdict;
    const { useUp, undo, redo } = ways(saved.step, views.map((view) => view.content), page.grid);
    useUp();
    remember(`${what} ${how}`, undo, redo);
    page.job.tally = saved.tally;
    say(`Saved: ${what} ${how}.`);
  }
  // The rest of a grid is still to be accepted.
  await (page.grid && verdict === "rejected" ? show(page.place) : step(1));
}

/** Take back the last decision of an earlier visit. */
export async function undoEarlier() {
  const { step: number, pictures, tally } = await server.undo();
  page.job.tally = tally;
  if (!number) return null;
  const grid = pictures.length > 1;
  if (pictures.length) await reveal(pictures, grid);
  const what = pictures.length === 1 ? shortName(page.view) : counted(pictures.length, "picture");
  return { name: `the earlier decision on ${what}`, ...ways(number, pictures, grid) };
}
