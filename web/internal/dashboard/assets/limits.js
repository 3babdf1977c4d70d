// The form that pins a dataset's limits.

import { send } from "./api.js";
import { readSize } from "./fields.js";

// pinLimits sends only the fields that were edited, so that it cannot undo what someone else has done to the other.
export async function pinLimits(form) {
  const update = {};
  for (const input of form.querySelectorAll("input")) {
    if (input.value !== input.defaultValue) update[input.name] = readSize(input) || 0;
  }
  await send("PATCH", form.getAttribute("data-path"), update);
  // An input that has been edited ignores later refreshes until it is reset.
  form.reset();
}
