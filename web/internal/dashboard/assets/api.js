// Changes go straight to the REST API.

// The cookie reaches every port of this host, so a change must also carry a
// proof that only this origin can read.
const PROOF = "proof";

// A Refusal has a message that is fit to show. It may name the field at fault,
// say that the daemon did not answer, or give a page to go to.
export class Refusal extends Error {
  constructor(message, details = {}) {
    super(message);
    Object.assign(this, details);
  }
}

// send takes a file as it is, and anything else as JSON. It returns the reply's status and body, or throws a Refusal.
export async function send(method, path, body, headers = {}) {
  const response = await fetch(`/api/v1${path}`, {
    method,
    headers: { "Content-Type": "application/json", "Sluice-Proof": localStorage.getItem(PROOF) ?? "", ...headers },
    body: body instanceof Blob ? body : body && JSON.stringify(body),
  }).catch(() => {
    throw new Refusal("Sluice did not answer. Try again when it is back.", { unanswered: true });
  });
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return { status: response.status, body: reply };

  // A cookie that has outlived its proof still reads, so no other page would ask for a token.
  const mustSignIn = response.status === 401 && !headers.Authorization;
  const detail = reply.detail ?? `${response.status} ${response.statusText}`;
  throw new Refusal(withoutAPIHints(detail), { field: reply.field, goTo: mustSignIn ? "/sign-in" : undefined });
}

// A form marks the field at fault itself, and its user has no need of the OpenAPI document.
function withoutAPIHints(detail) {
  return detail.replace(/^body\.[\w.[\]]+: /, "").replace(/; see \S+openapi\.json$/, "");
}

export async function signIn(token) {
  const authorization = `Bearer ${encodeURIComponent(token.trim())}`;
  const { body } = await send("POST", "/session", undefined, { Authorization: authorization });
  localStorage.setItem(PROOF, body.proof);
  return location.pathname === "/sign-in" ? { goTo: "/" } : {};
}

export async function signOut() {
  await send("DELETE", "/session");
  localStorage.removeItem(PROOF);
}
