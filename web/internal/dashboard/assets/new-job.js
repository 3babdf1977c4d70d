// The form that previews and registers a dataset and a job. If it is refused, it
// leaves nothing behind, so the same names can be sent again with the fault mended.

import { Refusal, send } from "./api.js";
import { readKeys, readLines, readPairs } from "./fields.js";
import { showPlan } from "./plan.js";

const CREATED = 201;
// A source that has given neither a file nor an error by now is only slow.
const LISTING_TIMEOUT = 15000;
const POLL_INTERVAL = 100;

export async function submitJob(form, button) {
  const job = readJob(form);
  const dataset = form.elements.dataset.value ? undefined : await readDataset(form, job.name);
  try {
    if (button?.value !== "preview") return await start(job, dataset);
    const { body } = await send("POST", "/previews", { ...job, dataset });
    return showPlan(form, body);
  } catch (refusal) {
    refusal.field = fieldInForm(form, refusal.field);
    throw refusal;
  }
}

// fieldInForm finds what the visitor filled in, where that is not the API's own key.
function fieldInForm(form, field) {
  const { dataset_name: datasetName, lists } = form.elements;
  if (field === "dataset.name") return datasetName.value.trim() ? field : "name";
  const key = field?.replace(/^dataset\./, "").replace(/\[\d+\]$/, "");
  return key === "lists" && !lists.value.trim() ? "list_files" : key;
}

function readJob(form) {
  const chosen = form.querySelector("[name=work]:checked");
  const goesWithWork = (input) => input.closest("[data-works]")?.dataset.works.split(" ").includes(chosen.dataset.work) ?? true;
  return {
    name: form.elements.name.value.trim(),
    datasets: [form.elements.dataset.value, ...readLines(form.elements.joined)].filter(Boolean),
    ...readKeys([...form.querySelectorAll(".job-keys [data-kind]")].filter(goesWithWork)),
    ...readWork(form.elements, chosen),
  };
}

function readWork(fields, chosen) {
  const required = (input, message) => {
    if (!input.value.trim()) throw new Refusal(message, { field: input.dataset.field ?? input.name });
    return input;
  };
  switch (chosen.value) {
    case "shell":
      return { shell: required(fields.shell, "Write the command to run.").value };
    case "command":
      // An argument may be empty, or begin with a space.
      return { command: required(fields.command, "Name the program to run.").value.trimEnd().split("\n") };
    case "pipeline":
      return { pipeline: { app: required(fields.app, "Name the application.").value.trim(), settings: readPairs(fields.settings) } };
    case "template": {
      const inputs = [...chosen.closest(".choice").querySelectorAll("[data-parameter]")];
      const parameters = Object.fromEntries(inputs.map((input) => [input.dataset.parameter, input.value]));
      return { template: chosen.dataset.template, parameters };
    }
    default:
      return { lease: true };
  }
}

// readDataset sends the lists that were chosen from this computer. The daemon drops those that no dataset comes to name.
async function readDataset(form, jobName) {
  const dataset = {
    name: form.elements.dataset_name.value.trim() || jobName,
    ...readKeys(form.querySelectorAll("#new-dataset [data-kind]")),
  };
  for (const file of form.elements.list_files.files) {
    const { body } = await send("POST", `/lists?path=${encodeURIComponent(file.name)}`, file).catch((refusal) => {
      throw Object.assign(refusal, { field: "list_files" });
    });
    dataset.lists = [...(dataset.lists ?? []), body.list];
  }
  if (!dataset.sources && !dataset.lists) throw new Refusal("Give the dataset a source or a list.", { field: "sources" });
  return dataset;
}

async function start(job, dataset) {
  const isNew = dataset && (await register(dataset));
  const datasetPath = dataset && `/datasets/${encodeURIComponent(dataset.name)}`;
  try {
    if (isNew) await awaitFirstFile(datasetPath, dataset.sources ? "sources" : "lists");
    const datasets = dataset ? [dataset.name, ...job.datasets] : job.datasets;
    const { status, body } = await send("POST", "/jobs", { ...job, datasets });
    if (status !== CREATED) {
      throw new Refusal(`This job exists, and is ${body.state}. To run it again, give it a new name.`, { field: "name" });
    }
  } catch (refusal) {
    // If this fails too, the first refusal is still the one to show.
    if (isNew) await send("DELETE", datasetPath).catch(() => {});
    throw refusal;
  }
  return { goTo: `/jobs/${encodeURIComponent(job.name)}` };
}

// register says whether the dataset is new.
async function register(dataset) {
  try {
    const { status } = await send("POST", "/datasets", dataset);
    return status === CREATED;
  } catch (refusal) {
    if (refusal.field === "name") refusal.field = "dataset.name";
    throw refusal;
  }
}

// awaitFirstFile throws if the dataset's sources or lists turn out to be wrong.
async function awaitFirstFile(path, field) {
  const deadline = Date.now() + LISTING_TIMEOUT;
  while (Date.now() < deadline) {
    const { body: dataset } = await send("GET", path);
    if (dataset.error) throw new Refusal(dataset.error, { field });
    if (dataset.files > 0 || !dataset.listing) return;
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL));
  }
}
