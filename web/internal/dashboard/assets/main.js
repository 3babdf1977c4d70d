// Wires forms to the API. A form's data-does names what submitting it does.

import { send, signIn, signOut } from "./api.js";
import { refresh, refreshIn } from "./live.js";
import { submit } from "./submit.js";

const deeds = {
  submit,
  signOut,
  signIn: (form) => signIn(form.elements.token.value),
  act: (form, button) => send("POST", `${form.getAttribute("data-path")}/${button.value}`),
  async remove(form) {
    const path = form.getAttribute("data-path");
    await send("DELETE", path);
    return { goTo: path.slice(0, path.lastIndexOf("/")) };
  },
  pinLimits(form) {
    const filled = [...new FormData(form)].filter(([, size]) => size.trim());
    return send("PUT", form.getAttribute("data-path"), Object.fromEntries(filled));
  },
};

// attempt shows the page that a deed leads to, or why it was refused.
async function attempt(deed, form) {
  document.body.ariaBusy = "true";
  const { goTo, message: refusal = "" } = (await deed().catch((error) => error)) ?? {};
  document.body.ariaBusy = null;
  if (goTo) return location.assign(goTo);
  await refresh();
  const place = form?.querySelector(".refused") ?? document.querySelector(".refused");
  if (place) place.textContent = refusal;
  else if (refusal) alert(refusal);
}

document.addEventListener("submit", (event) => {
  // A field named "dataset" would hide the form's property of that name.
  const deed = deeds[event.target.getAttribute("data-does")];
  if (!deed) return;
  event.preventDefault();
  const question = event.submitter?.dataset.confirm;
  if (!document.body.ariaBusy && (!question || confirm(question))) attempt(() => deed(event.target, event.submitter), event.target);
});

// A link signs in with #token=…, which browsers send to no server.
function followLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  attempt(() => signIn(token));
}

addEventListener("hashchange", followLink);
refreshIn(1000);
followLink();
