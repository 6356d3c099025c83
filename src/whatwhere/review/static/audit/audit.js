// Shows the view that the address names, so that the browser's Back leads from the questions to the overview.

import { byId } from "../dom.js";
import { begin, leave } from "./asking.js";
import { showOverview } from "./overview.js";
import { api, inTurn, readClasses, tell } from "./page.js";

const GOALS = ["measure", "narrow", "threshold"];

let wasAsking = false;

function showOnly(view) {
  byId("overview").hidden = view !== "overview";
  byId("asking").hidden = byId("leave").hidden = view !== "asking";
}

async function toOverview() {
  leave();
  byId("progress").textContent = "";
  await showOverview();
  showOnly("overview");
  if (!wasAsking) return tell("");
  wasAsking = false;
  tell("Writing the report…");
  await api("/report", {});
  tell("The report is up to date.");
}

async function follow() {
  const goal = location.hash.slice(1);
  if (!GOALS.includes(goal)) return toOverview();
  wasAsking = true;
  await readClasses();
  tell("");
  showOnly("asking");
  return begin(goal, () => {
    history.replaceState(null, "", location.pathname);
    return toOverview();
  });
}

addEventListener("hashchange", () => inTurn(follow));
inTurn(follow);
