// Requests to the server.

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
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });
