// The pages are plain links and forms. This follows a job, and keeps what is on show up to date.

const POLLING = 500; // milliseconds

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

async function followJob() {
  const answer = await fetch(`/job.json?since=${byId("said").children.length}`).catch(() => null);
  const job = await answer?.json();
  if (!job) {
    byId("doing").textContent = "whatwhere does not answer";
    byId("forecast").textContent = "Its window may have been closed. Start it again, and then this job: the work so far is kept.";
  } else if (job.isUnderWay) {
    byId("doing").textContent = job.doing;
    byId("forecast").textContent = job.forecast;
    if (job.share === null) byId("share").removeAttribute("value");
    else byId("share").value = job.share;
    for (const [textContent, isWarning] of job.said) {
      byId("said").append(Object.assign(document.createElement("li"), { textContent, className: isWarning ? "warning" : "" }));
    }
  } else return location.reload();
  setTimeout(followJob, POLLING);
}

/** The review and the audit are in other tabs, and change the verdict. */
async function catchUp() {
  const answer = await fetch(location.href).catch(() => null);
  if (!answer?.ok) return;
  const now = new DOMParser().parseFromString(await answer.text(), "text/html");
  const parts = (page) => all("#next > *, #export", page).length;
  if (parts(now) !== parts(document)) return location.reload();
  for (const part of all("[data-follows]", now)) {
    if (part.innerHTML !== byId(part.id).innerHTML) byId(part.id).replaceWith(part);
  }
}

function showTrainingOptions() {
  for (const option of all("[data-trains]")) option.hidden = !("splits" in byId("format").selectedOptions[0].dataset);
}

if (byId("running")) followJob();
if (byId("standing")) addEventListener("focus", catchUp);
if (byId("format")) {
  byId("format").onchange = showTrainingOptions;
  showTrainingOptions();
}
for (const menu of all("[data-reads]")) menu.onchange = () => byId("again").click();

// Reading a large folder takes a while, and a second press would only be told that a job is running.
addEventListener("submit", (event) => {
  if (document.body.classList.contains("busy")) event.preventDefault();
  document.body.classList.add("busy");
});
addEventListener("pageshow", () => document.body.classList.remove("busy"));
