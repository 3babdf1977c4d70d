// The form that registers a dataset and a job.

import { send } from "./api.js";
import { refresh } from "./live.js";

export async function submit(form) {
  const fields = Object.fromEntries(new FormData(form));
  const job = {
    name: fields.name.trim(),
    ...work(form, fields),
    slots: Number(fields.slots),
    retries: Number(fields.retries),
    paused: "paused" in fields,
  };
  job.datasets = [fields.dataset || (await register(form, fields))];
  await send("POST", "/jobs", job);
  return { goTo: `/jobs/${encodeURIComponent(job.name)}` };
}

// The new dataset becomes the form's choice, so that a job that is refused can be mended and sent again.
async function register(form, fields) {
  const sources = fields.sources.split("\n").map((line) => line.trim()).filter(Boolean);
  if (sources.length === 0) throw new Error("Give the dataset at least one source.");
  const { name } = await send("POST", "/datasets", { name: fields.dataset_name.trim() || fields.name.trim(), sources });
  await refresh();
  form.querySelector("[name=dataset]").value = name;
  return name;
}

function work(form, fields) {
  const chosen = form.querySelector("[name=work]:checked");
  switch (chosen.value) {
    case "shell":
      if (!fields.shell.trim()) throw new Error("Write the command to run on each file.");
      return { shell: fields.shell, stdout: fields.stdout.trim() };
    case "pipeline":
      return { pipeline: { app: fields.app.trim() } };
    case "template": {
      const inputs = [...chosen.closest(".choice").querySelectorAll("[data-parameter]")];
      return { template: chosen.dataset.template, parameters: Object.fromEntries(inputs.map((i) => [i.dataset.parameter, i.value])) };
    }
    default:
      return { lease: true };
  }
}
