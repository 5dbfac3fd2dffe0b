// Following the run's history. Whatever ends a connection, the next one goes on from the last record.

const RETRY_MS = 1000;
// The server sends something every 15 seconds, so a longer silence is a dead connection.
const SILENCE_MS = 40000;

let token = location.search;

export const address = (part, more = "") => `${location.pathname}/${part}${token}${more}`;

/** The status with which the server answers this link. An EventSource does not say why it failed. */
async function probe() {
  const asking = { method: "HEAD", signal: AbortSignal.timeout(SILENCE_MS) };
  return (await fetch(address("events"), asking)).status;
}

/** A page that frames this one can renew its link: see graph-frame.js. */
async function isRefused() {
  if ((await probe()) !== 403) return false;
  if (!frameElement?.freshLink) return true;
  token = new URL(await frameElement.freshLink(), location).search;
  return (await probe()) === 403;
}

/** Calls `take(event)` for each batch of changes, and `tell` with "live", "lost" or "expired". */
export function follow(take, tell) {
  let after = "0";
  let source, timer;

  function stop() {
    source?.close();
    clearTimeout(timer);
  }

  function connect() {
    stop();
    // A browser allows few connections to a host, so a hidden tab gives its own up.
    if (document.hidden) return;
    source = new EventSource(address("events", `&after=${after}`));
    timer = setTimeout(lost, SILENCE_MS);
    source.onerror = lost;
    source.onmessage = (event) => {
      clearTimeout(timer);
      timer = setTimeout(lost, SILENCE_MS);
      after = event.lastEventId;
      take(JSON.parse(event.data));
      tell("live");
    };
  }

  async function lost() {
    stop();
    tell("lost");
    const refused = await isRefused().catch(() => false);
    stop();
    if (refused) tell("expired");
    else timer = setTimeout(connect, RETRY_MS);
  }

  document.addEventListener("visibilitychange", connect);
  connect();
}
