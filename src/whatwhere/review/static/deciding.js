// Verdicts, and the grid's marks. Nothing is shown as decided until it is on the server's disk.

import { reveal, show, step } from "./browsing.js";
import { counted, say, shortName } from "./dom.js";
import { findAlike } from "./editing.js";
import { remember } from "./history.js";
import { undoneEarlier } from "./objects.js";
import * as server from "./server.js";
import { GLANCE, editsOf, firstDouble, labelsWithoutOutline, nameOf, page } from "./state.js";

const needsALook = (view) =>
  view.state === "rejected" ||
  labelsWithoutOutline(view).length > 0 ||
  firstDouble(view) >= 0 ||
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

/** What a person should hear before a verdict, if anything. */
function caution(verdict, views) {
  if (verdict === "rejected") {
    const corrected = views.filter((view) => view.state === "corrected" || editsOf(view).length);
    const whose = page.view ? "this picture" : counted(corrected.length, "picture");
    return corrected.length ? `Rejecting drops your corrections of ${whose}. Press Reject again to do so.` : "";
  }
  if (!page.view) return "";
  const [double, bare] = [firstDouble(page.view), labelsWithoutOutline(page.view)];
  const faults = [
    double >= 0 && `${nameOf(double)} and ${nameOf(page.view.objects[double].doubles[0])} lie on one spot`,
    bare.length && `the label ${bare.join(", ")} has no outline`,
  ].filter(Boolean);
  return faults.length ? `Not saved yet: ${faults.join(", and ")}. Mend that, or press again to save it so.` : "";
}

let cautioned = null;

/** `when` is the time of the key or the click. */
export async function decide(verdict, when) {
  if (!page.views.length) return;
  if (when - page.shownAt < GLANCE) return say("Not decided: that was too quick to have seen it.");
  if (when < page.outlinedAt) return say("Not decided: the outline was not on the screen yet. Look at it first.");
  const views = subjects(verdict);
  if (page.view && !views.length) return say("This picture cannot be shown, so it cannot be accepted.", true);
  if (!views.length && verdict === "rejected") return say("Click the wrong pictures first.");
  const [words, subject] = [caution(verdict, views), JSON.stringify([verdict, page.screen, views.map((view) => [view.seen, editsOf(view)])])];
  if (words && cautioned !== subject) {
    cautioned = subject;
    return say(words, true);
  }
  const searched = verdict === "accepted" && page.view && editsOf(page.view).some((edit) => edit.do === "alike");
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
  if (page.grid && verdict === "rejected") return show(page.place);
  await (page.wayBack ?? (() => step(1)))();
  // Whoever had like things found in one picture wants them in the next empty one.
  if (searched && page.view?.state === "undecided" && !page.view.objects.length && !page.unreadable.size) {
    page.draw();
    await findAlike();
  }
}

/** Take back the last decision of an earlier visit. */
export async function undoEarlier() {
  const { step: number, pictures, objects, tally } = await server.undo();
  page.job.tally = tally;
  if (!number) return null;
  if (objects.length) return undoneEarlier(number, objects);
  const grid = pictures.length > 1;
  if (pictures.length) await reveal(pictures, grid);
  const what = pictures.length === 1 ? shortName(page.view) : counted(pictures.length, "picture");
  return { name: `the earlier decision on ${what}`, ...ways(number, pictures, grid) };
}
