// Runs in the page that renderer.py opens.

function draw(payloads, config) {
  const { AdaptiveCard, HostConfig, SerializationContext } = AdaptiveCards;
  AdaptiveCard.onProcessMarkdown = (text, result) => {
    result.outputHtml = markdownit().render(text).replace(/&lt;(\/?at)&gt;/g, "<$1>");
    result.didProcess = true;
  };
  const complaints = [];
  const cards = payloads.map((payload) => {
    const card = new AdaptiveCard();
    const context = new SerializationContext();
    card.hostConfig = new HostConfig(config);
    card.parse(payload, context);
    for (let at = 0; at < context.eventCount; at++) complaints.push(context.getEventAt(at));
    complaints.push(...card.validateProperties().validationEvents);
    return card.render();
  });
  document.querySelector("#cards").replaceChildren(...cards);
  return complaints.map((event) => event.message);
}

function faults() {
  const found = [];
  const texts = document.createTreeWalker(document.querySelector("#cards"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    if (!text.data.trim() || !text.parentElement.checkVisibility()) continue;
    const around = [];
    for (let at = text.parentElement; at !== document.body; at = at.parentElement) around.push(at);
    const boxes = around.filter((element) => getComputedStyle(element).display !== "inline");
    // A run's spaces may hang past the end of a line.
    for (const word of text.data.matchAll(/[^ \n]+/g)) {
      const range = new Range();
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      const { left, right } = range.getBoundingClientRect();
      const cuts = (box) => left < box.left - 1 || right > box.right + 1;
      if (boxes.some((box) => cuts(box.getBoundingClientRect()))) found.push(`cut: ${word[0]}`);
    }
    const ratio = contrast(around);
    // The red star of a required field is the renderer's own.
    if (ratio < 4.5 && !text.parentElement.ariaHidden) found.push(`${ratio.toFixed(1)}:1: ${text.data}`);
  }
  return found;
}

// Of the text in the first of these elements, each of which is inside the next.
function contrast(around) {
  const paint = (under, colour) => {
    const [r, g, b, alpha = 1] = colour.match(/[\d.]+/g).map(Number);
    return [r, g, b].map((channel, at) => channel * alpha + under[at] * (1 - alpha));
  };
  const light = (colour) => {
    const [r, g, b] = colour
      .map((channel) => channel / 255)
      .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const styles = around.map((element) => getComputedStyle(element));
  const behind = styles.map((style) => style.backgroundColor).reduceRight(paint, [255, 255, 255]);
  const ratio = light(paint(behind, styles[0].color)) / light(behind);
  return Math.max(ratio, 1 / ratio);
}
