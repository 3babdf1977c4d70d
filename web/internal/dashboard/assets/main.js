// Wires forms to the API. A form's data-action names what submitting it does.

import { send, signIn, signOut } from "./api.js";
import { pinLimits } from "./limits.js";
import { onReconnect, refresh, refreshIn } from "./live.js";
import { submitJob } from "./new-job.js";
import "./search.js";

// An action may return the page to go to next, as { goTo }.
const actions = {
  submitJob,
  pinLimits,
  signOut,
  signIn: (form) => signIn(form.elements.token.value),
  change: (form, button) => send("POST", `${form.getAttribute("data-path")}/${button.value}`),
  retryFailures(form, { name, value }) {
    const filter = name === "task" ? { task: Number(value) } : { cause: value };
    return send("POST", `${form.getAttribute("data-path")}/failures/retry`, filter);
  },
  deleteOutputs: (form) => send("DELETE", form.getAttribute("data-path")),
  async remove(form) {
    const path = form.getAttribute("data-path");
    await send("DELETE", path);
    return { goTo: path.slice(0, path.lastIndexOf("/")) };
  },
};

// perform shows the page that an action leads to, or why it was refused.
async function perform(action, form) {
  document.body.ariaBusy = "true";
  const outcome = (await action().catch((error) => error)) ?? {};
  document.body.ariaBusy = null;
  if (outcome.goTo) return location.assign(outcome.goTo);
  await refresh();
  showRefusal(outcome, form);
}

// findInput returns the visible input for a key of the API, and unfolds it.
// Several templates may have a parameter of one name.
function findInput(form, field) {
  const inputs = [...(form?.elements ?? [])].filter((input) => (input.dataset.field ?? input.name) === field);
  for (const input of inputs) input.closest("details")?.setAttribute("open", "");
  return inputs.find((input) => input.checkVisibility());
}

function showRefusal({ message = "", field, unanswered }, form) {
  const input = field && findInput(form, field);
  if (input) {
    input.focus();
    input.setCustomValidity(message);
    // Any edit may be the remedy, as when one limit is above the other.
    form.addEventListener("input", () => input.setCustomValidity(""), { once: true });
  }
  const place = form?.querySelector(".refused") ?? document.querySelector(".refused");
  if (!place) {
    if (message) alert(message);
    return;
  }
  place.textContent = message;
  if (form?.hasAttribute("data-keep")) {
    // In a long form, a message at the end would be out of sight of its field.
    const neighbour = input?.closest(".pair") ?? input?.closest("label") ?? form.querySelector("#plan");
    neighbour.after(place);
    if (message) place.scrollIntoView({ block: "nearest" });
    form.addEventListener("input", () => place.replaceChildren(), { once: true });
  }
  if (unanswered) onReconnect(() => place.textContent === message && place.replaceChildren());
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  // A field named "dataset" would hide the form's property of that name.
  const action = actions[form.getAttribute("data-action")];
  if (!action) return;
  event.preventDefault();
  if (document.body.ariaBusy) return;
  const question = event.submitter?.dataset.confirm;
  if (!question || confirm(question)) perform(() => action(form, event.submitter), form);
});

document.addEventListener("click", (event) => {
  const form = event.target.closest("form[data-action] button")?.form;
  if (!form) return;
  // By the second click of a double click, Pause may have become Resume.
  if (event.detail > 1) event.preventDefault();
  // The same values may be accepted next time, as when a server has come back.
  for (const input of form.elements) input.setCustomValidity("");
});

// A link signs in with #token=…, which browsers send to no server.
function followSignInLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  perform(() => signIn(token));
}

addEventListener("hashchange", followSignInLink);
refreshIn(1000);
followSignInLink();
