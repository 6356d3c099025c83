// Finds pictures by name, and enlarges them. The rest of the page needs no script.

const PAGE_OF_ROWS = 20;
const ZOOM = 4;
const LETTERS = 14; // pixels of the screen
const MOST_CAPTIONS = 30;

const byId = (id) => document.getElementById(id);
const { classes, root, pictures, lists } = JSON.parse(byId("catalogue").textContent);
const viewer = byId("viewer");
const stage = byId("stage");

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function shape(tag, attributes) {
  const element = document.createElementNS(stage.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function facts(picture) {
  const names = (labels) => labels.map((at) => classes[at].name).join(", ") || "none";
  const unusual = picture.objects?.find(([label]) => label === classes.length - 1);
  const parts = [];
  if (classes.length > 1) {
    if (picture.given) parts.push(`label: ${names(picture.given)}`);
    parts.push(`${picture.heldOut ? "held-out answer" : "answer"}: ${names(picture.answer)}`);
    parts.push(`${picture.count} ${picture.count === 1 ? "object" : "objects"}`);
  } else if (unusual) parts.push(`unusual: ${unusual[1]}`);
  if (picture.review) parts.push(picture.review);
  return parts.join(" · ");
}

// Masks

/** For each column, the rows at which COCO's compressed runs enter and leave the mask. */
function columnsOf(height, text) {
  const columns = [];
  const runs = [];
  let [value, weight, position] = [0, 1, 0];
  for (const character of text) {
    const code = character.charCodeAt(0) - 48;
    value += (code & 31) * weight;
    weight *= 32;
    if (code & 32) continue;
    const run = value - (code & 16 ? weight : 0) + (runs.length > 2 ? runs.at(-2) : 0);
    const end = position + run;
    if (runs.length % 2 && run) {
      for (let x = Math.floor(position / height); x * height < end; x++) {
        const top = x * height;
        (columns[x] ??= []).push(Math.max(position - top, 0), Math.min(end - top, height));
      }
    }
    runs.push(run);
    [value, weight, position] = [0, 1, end];
  }
  return columns;
}

/** The mask's edge: each run's two ends, and where a column differs from the one before it. */
function edgeOf(columns) {
  let path = "";
  for (let x = 0; x <= columns.length; x++) {
    const own = columns[x] ?? [];
    const rows = [...(columns[x - 1] ?? []), ...own].sort((a, b) => a - b);
    for (const y of own) path += `M${x} ${y}h1`;
    for (let at = 0; at < rows.length; at += 2) {
      if (rows[at] < rows[at + 1]) path += `M${x} ${rows[at]}V${rows[at + 1]}`;
    }
  }
  return path;
}

function outline([label, , [x0, y0, x1, y1], width, height, runs], size, isFaint) {
  const look = { class: `outline edge${isFaint ? " other" : ""}`, color: classes[label].colour };
  if (!runs) return shape("path", { ...look, d: `M${x0} ${y0}H${x1}V${y1}H${x0}Z` });
  const transform = `scale(${size[0] / width} ${size[1] / height})`;
  return shape("path", { ...look, transform, d: edgeOf(columnsOf(height, runs)) });
}

// The viewer

let tour = [];
let stop = 0;
let isClose = false;

/** Each of the `stops` names a picture, and perhaps an object. The browser's Back closes the viewer. */
function open(stops, first) {
  tour = stops.map(({ picture, object }) => [pictures[picture], Number(object ?? -1)]);
  history.pushState("viewer", "");
  viewer.showModal();
  show(first);
}

function show(next) {
  stop = (next + tour.length) % tour.length;
  const [picture, chosen] = tour[stop];
  const [width, height] = picture.size;
  const objects = picture.objects ?? [];
  const frame = { width, height, preserveAspectRatio: "none" };
  const small = byId(`jpeg-${picture.jpeg}`)?.getAttribute("href");
  const image = shape("image", small ? { ...frame, href: small } : frame);
  const outlines = objects.map((one, at) => outline(one, picture.size, chosen >= 0 && at !== chosen));
  stage.replaceChildren(image, ...outlines, shape("g", { class: "outline captions" }));
  viewer.classList.toggle("empty", !small);
  look(null);
  byId("viewer-name").textContent = picture.name;
  byId("viewer-facts").textContent = `${stop + 1} of ${tour.length} · ${facts(picture)}`;
  byId("viewer-objects").replaceChildren(
    ...objects.map(([label, score], at) => {
      const swatch = make("span", { className: "swatch", style: `color: ${classes[label].colour}` });
      const text = ` ${classes[label].name} ${score.toFixed(2)}`;
      return make(at === chosen ? "b" : "span", { className: "chip" }, swatch, text);
    }),
  );
  const isCut = objects.length < picture.count || objects.some((one) => !one[5]);
  const cut = isCut ? "To keep this page small, not every outline is in it." : "";
  byId("viewer-note").textContent = small ? `This is a small copy. ${cut}` : "";
  loadOriginal(picture, (href) => {
    if (!image.isConnected) return;
    image.setAttribute("href", href);
    viewer.classList.remove("empty");
    byId("viewer-note").textContent = cut;
  });
}

/** A file of another size has been replaced since the job, and the outlines would not fit it. */
function loadOriginal({ file, name, size }, use) {
  if (file === undefined) return;
  const src = file || `${root}/${name.split("/").map(encodeURIComponent).join("/")}`;
  const original = make("img", { src });
  original.onload = () => {
    if (original.naturalWidth === size[0] && original.naturalHeight === size[1]) use(src);
  };
}

/** Show the surroundings of a point, or with none the whole picture. */
function look(point) {
  const size = tour[stop][0].size;
  const span = size.map((side) => (point ? side / ZOOM : side));
  const corner = size.map((side, axis) =>
    point ? Math.min(Math.max(point[axis] - span[axis] / 2, 0), side - span[axis]) : 0,
  );
  stage.setAttribute("viewBox", [...corner, ...span].join(" "));
  isClose = stage.classList.toggle("close", Boolean(point));
  caption(corner, span);
}

/** Name the objects in view, and in a crowd only the chosen one. No caption covers another. */
function caption([left, top], [width, height]) {
  const [{ objects = [] }, chosen] = tour[stop];
  const size = LETTERS * Math.max(width / stage.clientWidth, height / stage.clientHeight);
  const seen = objects.filter(([, , [x0, y0, x1, y1]]) => x1 > left && y1 > top && x0 < left + width && y0 < top + height);
  const layer = stage.querySelector(".captions");
  const taken = [];
  layer.replaceChildren();
  for (const [label, score, [x0, y0]] of seen.length > MOST_CAPTIONS ? seen.filter((one) => one === objects[chosen]) : seen) {
    const text = shape("text", { "font-size": size, color: classes[label].colour });
    text.textContent = `${classes[label].name} ${score.toFixed(2)}`;
    layer.append(text);
    const length = text.getComputedTextLength();
    const x = Math.max(Math.min(x0, left + width - length), left);
    let y = Math.max(y0 - size / 3, top + size);
    while (taken.some((other) => Math.abs(other.y - y) < size && x < other.end && other.x < x + length)) y += size * 1.1;
    taken.push({ x, y, end: x + length });
    text.setAttribute("x", x);
    text.setAttribute("y", y);
  }
}

stage.onclick = ({ clientX, clientY }) => {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(stage.getScreenCTM().inverse());
  look(isClose ? null : [x, y]);
};
byId("closer").onclick = () => {
  const [picture, chosen] = tour[stop];
  const [x0, y0, x1, y1] = picture.objects?.[Math.max(chosen, 0)]?.[2] ?? [0, 0, ...picture.size];
  look(isClose ? null : [(x0 + x1) / 2, (y0 + y1) / 2]);
};
byId("previous").onclick = () => show(stop - 1);
byId("next").onclick = () => show(stop + 1);
byId("toggle").onclick = () => (byId("outlines").checked = !byId("outlines").checked);
byId("close").onclick = () => viewer.close();
viewer.onclick = ({ target }) => target === viewer && viewer.close();
viewer.onclose = () => history.state === "viewer" && !viewer.open && history.back();
addEventListener("popstate", () => history.state !== "viewer" && viewer.close());
viewer.onkeydown = ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) show(stop + step);
};

// The list of pictures

const plain = (text) => text.normalize().toLowerCase().replaceAll("\\", "/");
let rows = PAGE_OF_ROWS;
let found = [];

function find(count = PAGE_OF_ROWS) {
  rows = count;
  const wanted = plain(byId("search").value.trim());
  const fitting = (among) => among.filter((at) => plain(pictures[at].name).includes(wanted));
  const [list, everywhere] = [lists[byId("list").value], fitting(Object.keys(pictures))];
  found = list ? fitting(list) : everywhere;
  const others = wanted ? everywhere.length - found.length : 0;
  byId("found").replaceChildren(
    ...found.slice(0, rows).map((at) => {
      const told = make("span", { className: "faint" }, facts(pictures[at]));
      const button = make("button", {}, make("span", {}, pictures[at].name), told);
      button.dataset.picture = at;
      return make("li", {}, button);
    }),
  );
  const tally = `${Math.min(rows, found.length)} of ${found.length.toLocaleString("en")}`;
  byId("tally").textContent = found.length ? tally : `No picture ${others ? "in this list " : ""}has such a name.`;
  byId("everywhere").textContent = `Search all pictures: ${others.toLocaleString("en")} more`;
  byId("everywhere").hidden = !others;
  byId("found").hidden = !found.length;
  byId("more").hidden = found.length <= rows;
}

byId("search").oninput = byId("list").onchange = () => find();
byId("everywhere").onclick = () => {
  byId("list").value = "";
  find();
};
byId("more").onclick = () => find(rows + 5 * PAGE_OF_ROWS);
document.querySelector("main").onclick = ({ target }) => {
  const button = target.closest("[data-picture]");
  if (button) {
    const buttons = [...button.closest(".gallery, ul").querySelectorAll("[data-picture]")];
    const stops = button.closest("#found") ? found.map((picture) => ({ picture })) : buttons.map(({ dataset }) => dataset);
    open(stops, buttons.indexOf(button));
  }
  const link = target.closest("[data-list]");
  if (link) {
    byId("list").value = link.dataset.list;
    byId("search").value = "";
    find();
  }
};
byId("finder").hidden = false;
find();
