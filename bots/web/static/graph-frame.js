// The graph page in a frame, for a page of the same site.

/**
 * A new iframe. `link` is an async function that gives a fresh link to one run's or skill's graph.
 * The framed page calls it again whenever its link has expired.
 */
export async function graphFrame(link) {
  const src = `${await link()}&embed=1`;
  return Object.assign(document.createElement("iframe"), { title: "Graph", src, freshLink: link });
}
