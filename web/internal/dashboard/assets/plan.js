// Shows the preview of a job in its form.

const UNITS = ["B", "kB", "MB", "GB", "TB", "PB"];

function size(bytes) {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${UNITS[power]}`;
}

function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

// Each row has a label and its lines. A row with no lines is left out.
function rows(plan) {
  const amounts = [plan.size && size(plan.size), plan.unknown_sizes && `${count(plan.unknown_sizes, "file")} of unknown size`];
  const largest = plan.largest_needs ? `, of which the largest task needs ${size(plan.largest_needs)}` : "";
  return [
    { label: "Tasks", lines: [`${count(plan.tasks.total, "task")} on ${count(plan.files, "file")}`] },
    { label: "Would fail", lines: plan.would_fail && [count(plan.would_fail, "task")], isBad: true },
    { label: "Too large", lines: plan.too_large && [`${count(plan.too_large, "task")} can never fit`], isBad: true },
    { label: "Rejected", lines: plan.rejected, isBad: true },
    { label: "No access", lines: plan.unreachable, isBad: true },
    { label: "Columns", lines: plan.columns && [plan.columns.join(", ")] },
    { label: "To fetch", lines: [amounts.filter(Boolean).join(", and ") || "nothing"] },
    { label: "On tape", lines: plan.on_tape && [`${count(plan.on_tape, "file")} must be recalled first`] },
    { label: "Space", lines: [size(plan.budget) + largest] },
    { label: "First tasks", lines: plan.commands, isCode: true },
  ].filter((row) => row.lines);
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// showPlan hides the plan again at the next edit, which it would not describe.
export function showPlan(form, plan) {
  const card = form.querySelector("#plan");
  const facts = rows(plan).flatMap(({ label, lines, isBad, isCode }) => [
    element("dt", label),
    ...lines.map((line) => {
      const item = element("dd", isCode ? element("code", line) : line);
      item.classList.toggle("wrong", Boolean(isBad));
      return item;
    }),
  ]);
  card.querySelector("dl").replaceChildren(...facts);
  card.hidden = false;
  card.scrollIntoView({ block: "nearest" });
  form.addEventListener("input", () => (card.hidden = true), { once: true });
}
