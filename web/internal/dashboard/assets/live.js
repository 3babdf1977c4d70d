// Keeps the page fresh by fetching it again, as often as the daemon asks. Each
// reply is the whole page, so there is nothing to catch up on after an outage.

import { reread } from "./chart/hover.js";
import { morph } from "./morph.js";

const RETRY = 2000;
const PATIENCE = 10000;

const offline = document.getElementById("offline");
const page = document.getElementById("page");

let timer;
let latest = 0; // numbers the requests, so that a slow reply cannot undo a newer one

export async function refresh() {
  clearTimeout(timer);
  const mine = ++latest;
  const reply = await fetchPage().catch(() => null);
  if (mine !== latest) return;
  if (reply) show(reply.fresh);
  if (!reply && offline.hidden) offline.textContent = `Offline: Sluice is not answering. This is how things stood at ${page.dataset.drawn}. Trying again…`;
  offline.hidden = Boolean(reply);
  refreshIn(reply?.wait ?? RETRY);
}

// A hidden tab rests until it is looked at.
export function refreshIn(milliseconds) {
  timer = setTimeout(() => document.hidden || refresh(), milliseconds);
}

// Whatever lacks the header is not ours: a proxy's error page, perhaps.
async function fetchPage() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE) });
  const wait = Number(response.headers.get("Sluice-Refresh"));
  return wait ? { wait, fresh: new DOMParser().parseFromString(await response.text(), "text/html") } : null;
}

function show(fresh) {
  const freshPage = fresh.getElementById("page");
  if (freshPage.dataset.assets !== page.dataset.assets) location.reload(); // Sluice has been upgraded
  document.title = fresh.title;
  morph(page, freshPage);
  reread();
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());
