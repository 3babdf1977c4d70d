// The form that registers a dataset and a job. If it is refused, it leaves
// nothing behind, so the same names can be sent again with the fault mended.

import { Refusal, send } from "./api.js";

const CREATED = 201;
// A source that has given neither a file nor an error by now is only slow.
const LISTING_TIMEOUT = 15000;
const POLL_INTERVAL = 100;

export async function submitJob(form) {
  const fields = Object.fromEntries(new FormData(form));
  const job = {
    name: fields.name.trim(),
    ...work(form, fields),
    slots: Number(fields.slots),
    retries: Number(fields.retries),
    paused: "paused" in fields,
  };
  const dataset = fields.dataset ? { name: fields.dataset } : await registerDataset(fields);
  const datasetPath = `/datasets/${encodeURIComponent(dataset.name)}`;
  try {
    if (dataset.isNew) await awaitFirstFile(datasetPath);
    const { status, body } = await send("POST", "/jobs", { ...job, datasets: [dataset.name] });
    if (status !== CREATED) {
      const message = `This job exists, and is ${body.state}. To run it again, give it a new name.`;
      throw new Refusal(message, { field: "name" });
    }
  } catch (refusal) {
    // If this fails too, the first refusal is still the one to show.
    if (dataset.isNew) await send("DELETE", datasetPath).catch(() => {});
    throw refusal;
  }
  return { goTo: `/jobs/${encodeURIComponent(job.name)}` };
}

async function registerDataset(fields) {
  const sources = fields.sources.split("\n").map((line) => line.trim()).filter(Boolean);
  if (sources.length === 0) throw new Refusal("Give the dataset at least one source.", { field: "sources" });
  const ownName = fields.dataset_name.trim();
  const name = ownName || fields.name.trim();
  try {
    const { status } = await send("POST", "/datasets", { name, sources });
    return { name, isNew: status === CREATED };
  } catch (refusal) {
    if (refusal.field === "name" && ownName) refusal.field = "dataset_name";
    throw refusal;
  }
}

// awaitFirstFile throws if the dataset's sources turn out to be wrong.
async function awaitFirstFile(path) {
  const deadline = Date.now() + LISTING_TIMEOUT;
  while (Date.now() < deadline) {
    const { body: dataset } = await send("GET", path);
    if (dataset.error) throw new Refusal(dataset.error, { field: "sources" });
    if (dataset.files > 0 || !dataset.listing) return;
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL));
  }
}

function work(form, fields) {
  const chosen = form.querySelector("[name=work]:checked");
  switch (chosen.value) {
    case "shell":
      if (!fields.shell.trim()) throw new Refusal("Write the command to run on each file.", { field: "shell" });
      return { shell: fields.shell, stdout: fields.stdout.trim() };
    case "pipeline":
      return { pipeline: { app: fields.app.trim() } };
    case "template": {
      const inputs = [...chosen.closest(".choice").querySelectorAll("[data-parameter]")];
      const parameters = Object.fromEntries(inputs.map((input) => [input.dataset.parameter, input.value]));
      return { template: chosen.dataset.template, parameters };
    }
    default:
      return { lease: true };
  }
}
