// Changes go straight to the REST API.

// The cookie reaches every port of this host, so a change must also carry a
// proof that only this origin can read.
const PROOF = "proof";

// send throws an error that is fit to show if the API refuses.
export async function send(method, path, body, headers = {}) {
  const response = await fetch(`/api/v1${path}`, {
    method,
    headers: { "Content-Type": "application/json", "Sluice-Proof": localStorage.getItem(PROOF) ?? "", ...headers },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("Sluice did not answer. Try again when it is back.");
  });
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return reply;
  const error = new Error(reply.detail ?? `${response.status} ${response.statusText}`);
  // A cookie that has outlived its proof still reads, so no other page would ask for a token.
  if (response.status === 401 && !headers.Authorization) error.goTo = "/sign-in";
  throw error;
}

export async function signIn(token) {
  const { proof } = await send("POST", "/session", undefined, { Authorization: `Bearer ${encodeURIComponent(token.trim())}` });
  localStorage.setItem(PROOF, proof);
  return location.pathname === "/sign-in" ? { goTo: "/" } : {};
}

export async function signOut() {
  await send("DELETE", "/session");
  localStorage.removeItem(PROOF);
}
