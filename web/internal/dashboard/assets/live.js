// Keeps the page fresh by fetching it again, as often as the daemon asks. Each
// reply is the whole page, so there is nothing to catch up on after an outage.

import { redrawReading } from "./chart/hover.js";
import { morph } from "./morph.js";

const RETRY_INTERVAL = 2000;
const FETCH_TIMEOUT = 10000;

const offline = document.getElementById("offline");
const page = document.getElementById("page");

let timer;
// Requests are numbered, so that a slow reply cannot undo a newer one.
let latest = 0;
const reconnectCallbacks = [];

// onReconnect calls back once, when the daemon next answers.
export function onReconnect(callback) {
  reconnectCallbacks.push(callback);
}

export async function refresh() {
  clearTimeout(timer);
  const mine = ++latest;
  const reply = await fetchPage().catch(() => null);
  if (mine !== latest) return;
  if (reply) {
    show(reply.fresh);
    for (const callback of reconnectCallbacks.splice(0)) callback();
  } else if (offline.hidden) {
    offline.textContent =
      `Offline: Sluice is not answering. This is how things stood at ${page.dataset.drawn}. Trying again…`;
  }
  offline.hidden = Boolean(reply);
  refreshIn(reply?.wait ?? RETRY_INTERVAL);
}

// A hidden tab is not refreshed until it is looked at.
export function refreshIn(milliseconds) {
  timer = setTimeout(() => document.hidden || refresh(), milliseconds);
}

// fetchPage returns null for a reply that lacks the daemon's header, such as a proxy's error page.
async function fetchPage() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(FETCH_TIMEOUT) });
  const wait = Number(response.headers.get("Sluice-Refresh"));
  return wait ? { wait, fresh: new DOMParser().parseFromString(await response.text(), "text/html") } : null;
}

function show(fresh) {
  const freshPage = fresh.getElementById("page");
  if (freshPage.dataset.assets !== page.dataset.assets) location.reload(); // Sluice has been upgraded
  document.title = fresh.title;
  morph(page, freshPage);
  redrawReading();
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());
