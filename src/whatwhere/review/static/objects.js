// The grid of objects: which are on the screen, which are selected, and the verdicts on them.

import { note } from "./address.js";
import { byId, clamp, counted, say } from "./dom.js";
import { remember } from "./history.js";
import * as server from "./server.js";
import { GLANCE, page } from "./state.js";

const SIDES = [72, 90, 112, 160, 220]; // the least width of a tile, in pixels of the screen
export const CAPTION = 20;

export const sheet = {
  list: [], // {name, group}; a screen never holds two groups
  start: 0,
  shown: [], // the part of the list that is on the screen
  tiles: [],
  anchor: null, // the name from which Shift selects
  size: 2,
  filters: {},
  unsorted: 0,
  fault: null,
};

export const selectedTiles = () => sheet.tiles.filter(({ name }) => page.picked.has(name));
/** What Accept takes if nothing is selected. Doubtful candidates are only ever accepted by choice. */
export const otherTiles = () => sheet.tiles.filter(({ fate, fault }) => fate === "found" && !fault);

function capacity() {
  const [{ clientWidth, clientHeight }, side] = [byId("stage"), SIDES[sheet.size]];
  return Math.max(1, Math.floor(clientWidth / side) * Math.floor(clientHeight / (side + CAPTION)));
}

const screenAt = (start) =>
  sheet.list.slice(start, start + capacity()).filter((entry, at, all) => all.slice(0, at).every(({ group }) => group === entry.group));
const namesOf = (entries) => entries.map(({ name }) => name);

async function fetchList(wait = false) {
  const { groups, unsorted, fault } = await server.objects({ ...sheet.filters, wait: wait ? "1" : "" });
  Object.assign(sheet, { unsorted, fault });
  return groups.flatMap(({ label, doubtful, objects }) =>
    objects.map((name) => ({ name, group: `${doubtful ? "doubtful" : "found"} ${label}` })));
}

function enter() {
  if (!page.objects) Object.assign(page, { objects: true, views: [], screen: page.screen + 1 });
  // The room for tiles is known only once the page has this layout.
  document.body.dataset.layout = "objects";
}

async function showFrom(wanted) {
  enter();
  const start = clamp(wanted, 0, sheet.list.length);
  const shown = screenAt(start);
  const { tiles } = await server.tiles(namesOf(shown));
  if (shown.length && !tiles.length) {
    sheet.list.splice(start, shown.length);
    return showFrom(start);
  }
  Object.assign(sheet, { start, shown, tiles, anchor: null });
  Object.assign(page, { screen: page.screen + 1, shownAt: performance.now() });
  const fault = tiles.find((tile) => tile.fault)?.fault;
  if (fault) say(fault, true);
  const { label, search, state: checked } = sheet.filters;
  note({ label, search, checked, layout: "objects", group: shown[0]?.group, object: shown[0]?.name });
  server.tiles(namesOf(screenAt(start + shown.length))).catch(() => {});
}

/** Fetch the list anew, and show it from an object or else from the start of its group. */
export async function openObjects({ name, group } = {}) {
  sheet.filters = { label: byId("label").value, search: byId("search").value, state: byId("checked").value };
  sheet.list = await fetchList(true);
  const places = [sheet.list.findIndex((each) => each.name === name), sheet.list.findIndex((each) => each.group === group)];
  await showFrom(places.find((place) => place >= 0) ?? 0);
}

export const reopenObjects = () => openObjects(sheet.shown[0]);

/** What is still to come takes the latest order. What was seen keeps its place. */
export async function nextScreen() {
  const seen = sheet.list.slice(0, sheet.start + sheet.shown.length);
  const names = new Set(namesOf(seen));
  const fresh = await fetchList();
  const from = fresh.findIndex(({ group }) => group === sheet.list[seen.length]?.group);
  sheet.list = [...seen, ...(from < 0 ? sheet.list.slice(seen.length) : fresh.slice(from).filter(({ name }) => !names.has(name)))];
  await showFrom(seen.length);
}

export function previousScreen() {
  const before = sheet.list.slice(Math.max(0, sheet.start - capacity()), sheet.start);
  const others = before.findLastIndex(({ group }) => group !== before.at(-1).group) + 1;
  return showFrom(sheet.start - before.length + others);
}

export function resizeTiles(by) {
  sheet.size = clamp(sheet.size + by, 0, SIDES.length - 1);
  return showFrom(sheet.start);
}

/** Show some entries, whether or not the filters let them through. */
function reveal(entries) {
  const names = new Set(namesOf(entries));
  const start = sheet.list.findIndex(({ name }) => names.has(name));
  const at = start < 0 ? Math.min(sheet.start, sheet.list.length) : start;
  sheet.list = [...sheet.list.slice(0, at), ...entries, ...sheet.list.slice(at).filter(({ name }) => !names.has(name))];
  return showFrom(at);
}

/** The tiles from one to another, in reading order. */
export function between(first, last) {
  const [from, to] = [first, last].map((name) => sheet.tiles.findIndex((tile) => tile.name === name)).sort((a, b) => a - b);
  return from < 0 ? [] : namesOf(sheet.tiles.slice(from, to + 1));
}

export function pick(names, on) {
  for (const name of names) page.picked[on ? "add" : "delete"](name);
  sheet.anchor = names.at(-1) ?? null;
  say("");
}

export const pickAll = (on) => pick(namesOf(sheet.tiles), on);

/** The two ways of a step of checks. Undoing brings back the selection that it used up. */
function ways(step, entries, picked = []) {
  const way = (call, on) => async () => {
    await call(step);
    await reveal(entries);
    pick(picked, on);
  };
  return { undo: way(server.undo, true), redo: way(server.redo, false) };
}

async function save(tiles, verdict, how) {
  const { step } = await server.check(Object.fromEntries(tiles.map(({ name, seen }) => [name, seen])), verdict);
  const [name, picked] = [`${counted(tiles.length, "object")} ${how}`, namesOf(selectedTiles())];
  const { undo, redo } = ways(step, sheet.shown, picked);
  remember(name, undo, redo);
  pick(picked, false);
  say(`Saved: ${name}.`);
}

async function checkSelected(verdict, how) {
  const tiles = selectedTiles().filter(({ fault }) => !fault);
  if (!tiles.length) return say("Select some objects first.");
  await save(tiles, verdict, how);
  sheet.tiles = (await server.tiles(namesOf(sheet.shown))).tiles;
}

export const removeSelected = () => checkSelected({ keep: false }, "removed");
export const renameSelected = (label) => label && checkSelected({ keep: true, label }, `accepted as ${label}`);

/** The selected ones, or else all that are left on the screen. `when` is the time of the press. */
export async function accept(when) {
  if (when - page.shownAt < GLANCE) return say("Not decided: that was too quick to have seen it.");
  if (selectedTiles().length) return checkSelected({ keep: true }, "accepted");
  say("");
  if (otherTiles().length) await save(otherTiles(), { keep: true }, "accepted");
  await nextScreen();
}

/** Show a step of an earlier visit that has just been taken back, as an action to redo. */
export async function undoneEarlier(step, names) {
  const entries = names.map((name) => ({ name, group: "undone" }));
  await reveal(entries);
  return { name: `the earlier check of ${counted(names.length, "object")}`, ...ways(step, entries) };
}
