// The first view: the verdict so far, what the last Learn changed, and what can be done next.

import { byId, count, counted, element, swatch } from "../dom.js";
import { imageAddress } from "../server.js";
import { api, colourOf, drawBox, inTurn, readClasses, tell } from "./page.js";

const MOST_CAPTIONS = 8;

const write = (id, text) => Object.assign(byId(id), { textContent: text, hidden: !text });
const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));

export async function showOverview() {
  const [state] = await Promise.all([api(""), readClasses()]);
  drawNext(state);
  drawChanges(state);
  drawProposal(state);
  drawVerdict(state);
}

function drawNext({ open, answers, measured, changes }) {
  const [title, text] = !open.measure
    ? measured
      ? ["Enough has been seen.", "The figures below are measured. You can stop here."]
      : ["There is nothing to ask.", "An audit needs objects of some class, or pictures to look for them in, that you have not reviewed and can judge."]
    : answers
      ? [changes && !changes.gains ? "Is this model better?" : "The audit is not finished.", `Your ${counted(answers, "answer")} are kept. It asks only what they leave open.`]
      : ["Find out how good the objects are", "You will see objects picked at random, and say yes or no to each. Then you look for missed ones in some pictures. It takes about 80 answers, and stops when it has seen enough. Your answers change nothing, and nothing is learned from them."];
  write("next-title", title);
  write("next-text", text);
  write("measure", open.measure ? (answers ? "Go on" : "Start") : "");
  for (const goal of ["narrow", "threshold"]) byId(goal).hidden = open.measure || !measured || !open[goal];
}

function drawChanges({ changes }) {
  byId("changes").hidden = !changes;
  if (!changes) return;
  const other = changes.folder.split("-")[0];
  const { folder, came, went, stayed, pictures, examples, gains, better } = changes;
  const than = `the ${other} one`;
  const judged = { 1: `This model is better than ${than}.`, 0: `This model is not clearly better or worse than ${than}.`, "-1": `This model is worse than ${than}.` };
  byId("changes").className = `card ${{ 1: "good", "-1": "poor" }[better] ?? ""}`;
  write("changes-title", !pictures ? `This model finds the same objects as ${than}.` : (judged[better] ?? `What has changed from the ${other} model`));
  const changed = `${count(came)} came and ${count(went)} went, in ${counted(pictures, "picture")}. A box that has moved counts as both.`;
  write("changes-text", `In the pictures that you have not reviewed, ${counted(stayed, "object")} stayed. ${pictures ? changed : ""}`);
  write("gains", pictures && gains ? `Measured, in points: F1 ${gains[2]}. Objects that are right ${gains[0]}. True objects found ${gains[1]}.` : "");
  write("change-model", other === "earlier" ? "Go back to the earlier model" : "Return to the later model");
  byId("change-model").onclick = () => change("/model", { to: folder }, `The results are now those of the ${other} model.`);
  byId("examples").replaceChildren(
    ...examples.map((one) => element("div", {}, figure(one, one.other, `The ${other} model`), figure(one, one.now, "This model"))),
  );
}

function figure({ content, size: [width, height] }, boxes, caption) {
  const image = element("image", { width, height, preserveAspectRatio: "none", href: imageAddress(content, "small") });
  const letters = boxes.length > MOST_CAPTIONS ? 0 : Math.max(width / 4, height / 3) / 4;
  const svg = element("svg", { viewBox: `0 0 ${width} ${height}` }, image, ...boxes.map((box) => drawBox(box, letters)));
  return element("figure", {}, svg, element("figcaption", {}, `${caption}: ${count(boxes.length)}`));
}

function drawProposal({ proposal, minScore, hasModel, measured, open }) {
  const isMoved = minScore !== null;
  const isSettled = measured && !open.threshold;
  byId("proposal").hidden = !(proposal || isMoved || isSettled);
  byId("move").hidden = !proposal;
  byId("reset").hidden = !isMoved;
  const now = isMoved ? `Objects are found from a score of ${minScore}.` : "No other threshold is surely better.";
  write("proposal-title", proposal ? `A threshold of ${proposal.min_score} would do better.` : now);
  const reach = hasModel ? "It holds for these results and their model, until the next Learn." : "It holds for these results. For other pictures, give predict --min-score.";
  const effect = proposal && `It would add ${counted(proposal.added, "object")} and drop ${count(proposal.dropped)}, and change the F1 by ${proposal.gain} points. `;
  write("proposal-text", proposal || isMoved ? (effect ?? "") + reach : "");
  byId("move").onclick = () => change("/threshold", { minScore: proposal.min_score }, "The results, the tables and the report have the new threshold.");
  byId("reset").onclick = () => change("/threshold", { minScore: null }, "The model decides again which objects are found.");
}

function drawVerdict({ verdict, classes, weakest }) {
  byId("verdict").className = `card ${verdict.tone}`;
  write("headline", verdict.headline);
  write("evidence", verdict.evidence.join(" "));
  byId("findings").replaceChildren(
    ...verdict.findings.map(({ question, tone, answer }) =>
      element("div", { class: tone }, element("dt", {}, question), element("dd", {}, ...withCode(answer))),
    ),
  );
  byId("by-class").hidden = classes.length < 2;
  byId("rows").replaceChildren(
    ...classes.map(([label, ...cells]) => {
      const mark = label === weakest ? [" ", element("b", { class: "weakest" }, "weakest")] : [];
      const head = element("th", { scope: "row" }, swatch(colourOf(label)), ` ${label}`, ...mark);
      return element("tr", {}, head, ...cells.map((cell) => element("td", {}, cell)));
    }),
  );
}

function change(path, body, done) {
  byId("overview").inert = true;
  tell("Writing the results…");
  inTurn(async () => {
    try {
      await api(path, body);
      await showOverview();
      tell(done);
    } finally {
      byId("overview").inert = false;
    }
  });
}
