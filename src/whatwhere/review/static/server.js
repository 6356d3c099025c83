// Calls to the review server. A refusal becomes an Error that carries the server's own words.

async function call(path, body) {
  const posted = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(path, posted).catch(() => {
    throw new Error("The server does not answer. Start `whatwhere review` again.");
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

export const queue = (label, state) => call(`/api/queue?${new URLSearchParams({ label, state })}`);
export const picture = (content) => call(`/api/pictures/${content}`);
export const preview = ({ content, seen }, edits) => call("/api/preview", { content, seen, edits });
export const decide = (decisions) => call("/api/decisions", { decisions });
export const undo = () => call("/api/undo", {});

export const imageAddress = (content, size) => `/pictures/${content}/${size}.jpg`;

/** Fetch a picture into the browser's cache. Resolves to why it cannot be shown, or to "". */
export async function load(content, size) {
  const image = Object.assign(new Image(), { src: imageAddress(content, size) });
  try {
    await image.decode();
    return "";
  } catch {
    return call(image.src).catch((error) => error.message);
  }
}
