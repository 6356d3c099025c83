// Calls to the review server. A refusal becomes an Error that carries the server's own words.

export async function call(path, body) {
  const posted = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(path, posted).catch(() => {
    throw new Error("The server does not answer. Start `whatwhere review` again, with the same --port.");
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

export const job = () => call("/api/job");
export const queue = (filters) => call(`/api/queue?${new URLSearchParams(filters)}`);
export const picture = (content) => call(`/api/pictures/${encodeURIComponent(content)}`);
export const prepare = (request) => call("/api/prepare", request);
export const preview = ({ content, seen }, edits) => call("/api/preview", { content, seen, edits });
export const decide = (decisions) => call("/api/decisions", { decisions });
export const objects = (filters) => call(`/api/objects?${new URLSearchParams(filters)}`);
export const tiles = (names) => call("/api/tiles", { objects: names });
export const check = (seen, verdict) => call("/api/checks", { objects: seen, ...verdict });
export const undo = (step) => call("/api/undo", { step });
export const redo = (step) => call("/api/redo", { step });
export const nameClass = (name, old) => call("/api/classes", { name, old });
export const dropClass = (name) => call("/api/classes/drop", { name });
export const summary = () => call("/api/summary");
export const exportAs = (format, accepted) => call("/api/export", { format, accepted });
export const listNewPictures = () => call("/api/listing", {});
export const learn = () => call("/api/learning", {});
export const stopLearning = () => call("/api/learning/stop", {});

/** `part` is "small", "large" or a box in the picture's pixels, as "x0-y0-x1-y1". */
export const imageAddress = (content, part) => `/pictures/${encodeURIComponent(content)}/${part}.jpg`;

/** Fetch a picture into the browser's cache. Resolves to why it cannot be shown, or to "". */
export async function load(content, part) {
  const image = Object.assign(new Image(), { src: imageAddress(content, part) });
  try {
    await image.decode();
    return "";
  } catch {
    return call(image.src).catch((error) => (error instanceof SyntaxError ? "" : error.message));
  }
}
