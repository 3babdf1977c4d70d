// Shows a chart's values under the pointer, or at a cursor that the arrow keys move.

const WIDTH = 10000; // positions are ten-thousandths of a plot's width
const NEAR = 80; // how close a mark must be to be read out

const reading = Object.assign(document.createElement("div"), { className: "chart reading", role: "status", hidden: true });
document.body.append(reading);

let cursor = null; // the frame being read, and the position in it

// entries reads lines of a position, a space and some text.
function entries(list = "") {
  return new Map([...list.matchAll(/(-?\d+) ([^\n]*)/g)].map(([, at, text]) => [Number(at), text]));
}

function positions(frame) {
  return [...entries(frame.dataset.readings).keys()].sort((a, b) => a - b);
}

function nearest(all, target) {
  return all.reduce((best, at) => (Math.abs(at - target) < Math.abs(best - target) ? at : best), all[0]);
}

function tabulate(frame, at) {
  const table = document.createElement("table");
  const across = (tag, textContent) => table.insertRow().append(Object.assign(document.createElement(tag), { colSpan: 3, textContent }));
  across("th", entries(frame.dataset.readings).get(at));
  for (const item of frame.parentElement.querySelectorAll(".legend li")) {
    const value = item.dataset.level ?? entries(item.dataset.values).get(at);
    if (value) {
      const row = table.insertRow();
      for (const part of [item.firstChild.cloneNode(true), item.textContent, value]) row.insertCell().append(part);
    } else if (Math.abs(item.dataset.mark - at) < NEAR) {
      across("td", item.textContent);
    }
  }
  return table;
}

// reread draws the reading again. Call it after changing a page's charts.
export function reread() {
  const at = cursor?.frame.isConnected ? nearest(positions(cursor.frame), cursor.at) : undefined;
  reading.hidden = at === undefined;
  if (reading.hidden) return;
  const box = cursor.frame.getBoundingClientRect();
  const x = box.left + (box.width * at) / WIDTH;
  const table = tabulate(cursor.frame, at);
  reading.replaceChildren(table);
  Object.assign(reading.style, { left: `${x + scrollX}px`, top: `${box.top + scrollY}px`, height: `${box.height}px` });
  const fitsRight = x + table.offsetWidth + 24 < document.documentElement.clientWidth;
  table.style.left = `${fitsRight ? 10 : Math.max(-table.offsetWidth - 10, 4 - x)}px`;
}

function point(event) {
  const frame = event.target.closest?.(".chart .frame");
  const box = frame?.getBoundingClientRect();
  cursor = frame ? { frame, at: (WIDTH * (event.clientX - box.left)) / box.width } : null;
  reread();
}

function press(event) {
  const frame = event.target.closest?.(".chart .frame");
  if (!frame) return;
  const all = positions(frame);
  const index = cursor?.frame === frame ? all.indexOf(nearest(all, cursor.at)) : all.length;
  const stride = event.shiftKey ? 10 : 1;
  const next = { ArrowLeft: index - stride, ArrowRight: index + stride, Home: 0, End: all.length }[event.key];
  if (next === undefined) {
    if (event.key === "Escape") leave();
    return;
  }
  event.preventDefault();
  cursor = { frame, at: all[Math.max(0, Math.min(next, all.length - 1))] };
  reread();
}

function leave() {
  cursor = null;
  reread();
}

document.addEventListener("pointermove", point);
document.addEventListener("pointerdown", point);
document.addEventListener("keydown", press);
document.addEventListener("focusout", leave);
document.documentElement.addEventListener("mouseleave", leave);
