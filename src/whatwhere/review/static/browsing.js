// Which pictures are on the screen: the filters, the place among them, and the page's address.

import { follow, note } from "./address.js";
import { byId, clamp, say } from "./dom.js";
import { openObjects, reopenObjects } from "./objects.js";
import * as server from "./server.js";
import { SCREENFUL, page } from "./state.js";

export const FILTERS = ["label", "state", "order", "search", "checked"];

export const stride = () => (page.grid ? SCREENFUL : 1);

async function fetchQueue(first = []) {
  const filters = Object.fromEntries(FILTERS.filter((id) => id !== "checked").map((id) => [id, byId(id).value]));
  const { pictures, tally } = await server.queue(filters);
  Object.assign(page, { filters, queue: [...new Set([...first, ...pictures])], place: 0 });
  page.job.tally = tally;
}

async function viewOf(content) {
  const draft = page.drafts.get(content);
  if (!draft) return server.picture(content);
  try {
    return await server.preview({ content, seen: draft.seen }, draft.edits);
  } catch (error) {
    if (![400, 409].includes(error.status)) throw error;
    // Only a server that was started anew has forgotten what the edits were made on.
    page.drafts.delete(content);
    say(error.message, true);
    return server.picture(content);
  }
}

/** Show the screen that holds a place in the queue. The place after the last is the end. */
export async function show(wanted, grid = page.grid) {
  const [many, size] = grid ? [SCREENFUL, "small"] : [1, "large"];
  const end = page.queue.length;
  const place = wanted >= end ? end : Math.max(0, wanted - (wanted % many));
  const contents = page.queue.slice(place, place + many);
  const [views, faults] = await Promise.all([
    Promise.all(contents.map(viewOf)),
    Promise.all(contents.map((content) => server.load(content, size))),
  ]);
  for (const content of page.queue.slice(place + many, place + 2 * many)) server.load(content, size);
  if (faults.some(Boolean)) say(faults.find(Boolean), true);
  if (grid || views[0]?.content !== page.view?.content) {
    Object.assign(page, { selected: 0, isChosen: false, tool: "select", chosenLabel: null, wayBack: null });
  }
  const unreadable = new Set(contents.filter((_, index) => faults[index]));
  Object.assign(page, { place, grid, objects: false, views, unreadable, screen: page.screen + 1, shownAt: performance.now() });
  select(page.selected);
  document.body.classList.remove("bare");
  note({ ...page.filters, layout: grid ? "grid" : "single", picture: contents[0] });
}

export function select(index) {
  const objects = page.view?.objects.length;
  page.selected = objects && index !== null ? clamp(index, 0, objects - 1) : null;
}

/** As the person's own choice, which a box then redraws more readily. */
export function chooseObject(index) {
  select(index);
  page.isChosen = true;
}

/** From either grid, which a decision then leads back to. The object with that `box` is selected. */
export async function openPicture(content, box) {
  const { place, objects } = page;
  await reveal([content], false);
  page.wayBack = objects ? reopenObjects : () => show(place, true);
  const index = page.view.objects.findIndex((object) => `${object.box}` === `${box}`);
  if (box) chooseObject(index < 0 ? null : index);
}

/** Leave the grid of objects, for pictures that the filters let through now. */
export async function toPictures(grid) {
  await fetchQueue();
  await show(0, grid);
}

export const step = (by) => show(clamp(page.place + by * stride(), 0, page.queue.length));

/** Show some pictures, whether or not the filters let them through. */
export function reveal(contents, grid = page.grid) {
  const missing = contents.filter((content) => !page.queue.includes(content));
  page.queue.splice(page.place, 0, ...missing);
  return show(page.queue.indexOf(contents[0]), grid);
}

/** Fetch the queue anew. The pictures in `first` come before all others. */
export async function filter(first = []) {
  if (page.objects) return openObjects();
  await fetchQueue(first);
  await show(0);
}

export function toTheRest() {
  byId("label").value = byId("search").value = "";
  byId("state").value = page.job.tally.undecided ? "undecided" : "all";
  return filter();
}

export const followAddress = (url) => follow(url, async (address) => {
  for (const id of FILTERS) {
    byId(id).value = address.get(id) ?? "";
    if (byId(id).selectedIndex < 0) byId(id).selectedIndex = 0;
  }
  const grid = address.get("layout") === "grid";
  const picture = address.get("picture");
  const known = picture && (await server.picture(picture).catch((error) => say(error.message, true)));
  await fetchQueue();
  if (address.get("layout") === "objects") return openObjects({ name: address.get("object"), group: address.get("group") });
  await (known ? reveal([picture], grid) : show(0, grid));
});
