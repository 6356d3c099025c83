// The page's address names what is on show, so that Back, a reload and a bookmark lead to it.

let isFollowing = false;

/** Each new screen is an entry in the browser's history. */
export function note(fields) {
  const address = `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
  if (address !== location.hash) history[isFollowing ? "replaceState" : "pushState"](null, "", address);
}

/** Let `show` bring up what an address names. That makes no new entry. */
export async function follow(url, show) {
  isFollowing = true;
  try {
    await show(new URLSearchParams(new URL(url).hash.slice(1)));
  } finally {
    isFollowing = false;
  }
}
