// A search box narrows its page as the visitor types.

import { refresh } from "./live.js";

// A pause in typing this long starts the search.
const PAUSE = 150;

let timer;

document.addEventListener("input", (event) => {
  const form = event.target.closest("form[role=search]");
  if (!form) return;
  clearTimeout(timer);
  timer = setTimeout(async () => {
    history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
    document.body.classList.add("searching");
    await refresh();
    document.body.classList.remove("searching");
  }, PAUSE);
});
