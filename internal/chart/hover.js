// Shows a chart's values under the pointer, or at a cursor that the arrow keys move.

const WIDTH = 10000; // positions are ten-thousandths of a plot's width
const NEAR = 80; // how close a mark must be to be read out
const MAX_MARKS = 3; // how many marks one reading lists

const reading = Object.assign(document.createElement("div"), { className: "chart reading", role: "status", hidden: true });
document.body.append(reading);

// The cursor has the frame being read and the position in it. One that the keys have
// placed also has its reading's name, so that it stays on that point as time moves the plot.
let cursor = null;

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

function readingTable(frame, at) {
  const table = document.createElement("table");
  const addWideRow = (tag, textContent) =>
    table.insertRow().append(Object.assign(document.createElement(tag), { colSpan: 3, textContent }));
  addWideRow("th", entries(frame.dataset.readings).get(at));
  const marks = [];
  for (const item of frame.parentElement.querySelectorAll(".legend li")) {
    const value = item.dataset.level ?? entries(item.dataset.values).get(at);
    if (value) {
      const row = table.insertRow();
      for (const part of [item.firstChild.cloneNode(true), item.textContent, value]) row.insertCell().append(part);
    } else if (Math.abs(item.dataset.mark - at) < NEAR) {
      marks.push(item.textContent);
    }
  }
  for (const mark of marks.slice(0, MAX_MARKS)) addWideRow("td", mark);
  if (marks.length > MAX_MARKS) addWideRow("td", `And ${marks.length - MAX_MARKS} more.`);
  return table;
}

// redrawReading draws the reading again. Call it after changing a page's charts.
export function redrawReading() {
  for (const [at, name] of entries(cursor?.name && cursor.frame.dataset.readings)) {
    if (name === cursor.name) cursor.at = at;
  }
  const at = cursor?.frame.isConnected ? nearest(positions(cursor.frame), cursor.at) : undefined;
  reading.hidden = at === undefined;
  if (reading.hidden) return;
  const box = cursor.frame.getBoundingClientRect();
  const x = box.left + (box.width * at) / WIDTH;
  const table = readingTable(cursor.frame, at);
  reading.replaceChildren(table);
  Object.assign(reading.style, { left: `${x + scrollX}px`, top: `${box.top + scrollY}px`, height: `${box.height}px` });
  const fitsRight = x + table.offsetWidth + 24 < document.documentElement.clientWidth;
  table.style.left = `${fitsRight ? 10 : Math.max(-table.offsetWidth - 10, 4 - x)}px`;
}

function onPointer(event) {
  const frame = event.target.closest?.(".chart .frame");
  const box = frame?.getBoundingClientRect();
  cursor = frame ? { frame, at: (WIDTH * (event.clientX - box.left)) / box.width } : null;
  redrawReading();
}

function onKey(event) {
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
  const at = all[Math.max(0, Math.min(next, all.length - 1))];
  cursor = { frame, at, name: entries(frame.dataset.readings).get(at) };
  redrawReading();
}

function leave() {
  cursor = null;
  redrawReading();
}

document.addEventListener("pointermove", onPointer);
document.addEventListener("pointerdown", onPointer);
document.addEventListener("keydown", onKey);
document.addEventListener("focusout", leave);
document.documentElement.addEventListener("mouseleave", leave);
