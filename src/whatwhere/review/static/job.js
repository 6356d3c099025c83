// The job as a whole: its classes, the tally, and learning, which goes on in the background.

import { filter } from "./browsing.js";
import { byId, count, option, say } from "./dom.js";
import * as server from "./server.js";
import { inTurn, page } from "./state.js";

const POLLING = 1000; // milliseconds
// New outlines that appear by themselves need a longer look than those that were asked for.
const SURPRISE = 750;
const CHANGES = "Audit shows what has changed, and can go back.";

const isLearning = () => page.job.learning?.state === "running";

export function drawJob() {
  const { tally, learning, note } = page.job;
  if (!tally) return;
  const { undecided, ...decided } = tally;
  const parts = Object.entries(decided).filter(([, number]) => number).map(([state, number]) => `${count(number)} ${state}`);
  byId("tally").textContent = isLearning() ? learning.message : [`${count(undecided)} to go`, ...parts].join(" · ");
  byId("tally").title = byId("tally").textContent;
  byId("learn").textContent = isLearning() ? "Stop learning" : "Learn";
  byId("audit").hidden = byId("to-objects").hidden = !page.job.has_model;
  const notes = [note, learning.state === "failed" && `Nothing was learned. ${learning.message}`].filter(Boolean);
  byId("note").textContent = notes.join(" ");
  byId("note").hidden = !notes.length;
}

export async function readJob() {
  page.job = await server.job();
  const chosen = byId("label").value;
  byId("label").replaceChildren(option("", "all classes"), ...page.job.classes.map(({ name }) => option(name, name)));
  byId("label").value = page.job.classes.some(({ name }) => name === chosen) ? chosen : "";
}

/** What is on the screen stays there, and the rest of the queue is put in its new order. */
async function refresh(edition) {
  if (page.job.edition === edition) return;
  const [wasLearning, hadModel] = [isLearning(), page.job.has_model];
  await readJob();
  await (page.objects ? page.reload() : filter(page.views.map((view) => view.content)));
  page.shownAt += SURPRISE;
  say(wasLearning ? `Learned. The undecided pictures have new outlines. ${hadModel ? CHANGES : ""} ${page.job.learning.message}` : "The job has changed, and is shown anew.");
}

export async function watchJob() {
  const job = document.hidden ? null : await server.job().catch(() => null);
  if (job && job.edition !== page.job.edition) {
    inTurn(() => refresh(job.edition));
  } else if (job) {
    Object.assign(page.job, { learning: job.learning, note: job.note });
    drawJob();
  }
  setTimeout(watchJob, POLLING);
}

byId("learn").onclick = () => {
  const stopping = isLearning();
  inTurn(async () => {
    page.job.learning = await (stopping ? server.stopLearning() : server.learn());
    say(stopping ? "Stopped. The results are as they were." : "Learning from the saved decisions. You can go on meanwhile.");
  });
};
