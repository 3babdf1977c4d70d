// Reads what has been typed into a form as the values of a request.

import { Refusal } from "./api.js";

// A bare number is bytes, and no one means less than a megabyte by it.
const SMALL_BARE_NUMBER = /^\d{1,6}(\.\d*)?$/;

export function readSize(input) {
  const size = input.value.trim();
  if (SMALL_BARE_NUMBER.test(size) && Number(size) > 0) {
    throw new Refusal(`Is that ${size} MB or ${size} GB? Add the unit.`, { field: input.name });
  }
  return size;
}

export function readLines(input) {
  return input.value.split("\n").map((line) => line.trim()).filter(Boolean);
}

export function readPairs(input) {
  const pairs = readLines(input).map((line) => {
    const [, name, value] = line.match(/^([^=]+)=(.*)$/) ?? [];
    if (!name) throw new Refusal(`Write “${line}” as NAME=VALUE.`, { field: input.name });
    return [name.trim(), value.trim()];
  });
  return Object.fromEntries(pairs);
}

// There is one for each fieldKind in fields.go.
const readers = {
  text: (input) => input.value.trim(),
  number: (input) => Number(input.value),
  flag: () => true,
  size: readSize,
  lines: readLines,
  pairs: readPairs,
};

// readKeys leaves out the inputs that are empty, so that the API's defaults apply.
export function readKeys(inputs) {
  const isFilled = (input) => (input.type === "checkbox" ? input.checked : input.value.trim() !== "");
  return Object.fromEntries([...inputs].filter(isFilled).map((input) => [input.name, readers[input.dataset.kind](input)]));
}
