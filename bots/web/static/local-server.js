// Requests to the server.

/** Every button waits for the answer to a press, which the server gives within three seconds. */
const PATIENCE_MS = 15000;

const token = new URLSearchParams(location.search).get("token");

/** The server has another token now, so asking again is of no use. */
export class Shut extends Error {}

async function call(path, options) {
  const response = await fetch(`/chat/${path}`, { headers: { Authorization: `Bearer ${token}` }, ...options });
  if (response.status === 403) throw new Shut();
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const get = (path, query = {}, signal = null) => call(`${path}?${new URLSearchParams(query)}`, { signal });
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) });
export const upload = async (file) => ({ name: file.name, ...await call("files", { method: "POST", body: file, signal: AbortSignal.timeout(PATIENCE_MS) }) });
