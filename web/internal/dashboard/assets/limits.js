// The form that pins a dataset's limits.

import { Refusal, send } from "./api.js";

// A bare number is bytes, and no one means a limit of less than a megabyte by it.
const SMALL_BARE_NUMBER = /^\d{1,6}(\.\d*)?$/;

// pinLimits sends only the fields that were edited, so that it cannot undo what someone else has done to the other.
export async function pinLimits(form) {
  const update = {};
  for (const input of form.querySelectorAll("input")) {
    if (input.value === input.defaultValue) continue;
    const size = input.value.trim();
    if (SMALL_BARE_NUMBER.test(size) && Number(size) > 0) {
      throw new Refusal(`Is that ${size} MB or ${size} GB? Add the unit.`, { field: input.name });
    }
    update[input.name] = size || 0;
  }
  await send("PATCH", form.getAttribute("data-path"), update);
  // An input that has been edited ignores later refreshes until it is reset.
  form.reset();
}
