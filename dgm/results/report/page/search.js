// Finds attempts by their text, and shows where in the panel that text stands.

const MOST_HIGHLIGHTS = 500;
const query = () => element("search").value.trim().toLowerCase();
const isId = (asked, run) => /^\d+$/.test(asked) && run.byId.has(+asked);

/** What a search looks in: of a diff, only what changed. */
function searchable(sections) {
  sections.text ??= sections
    .flatMap(
      ({ diff, rows, texts }) =>
        diff?.split("\n").filter((line) => /^[-+]/.test(line)) ??
        rows?.flat() ??
        texts.map(([, text]) => text),
    )
    .join("\n")
    .toLowerCase();
  return sections.text;
}

/** The address at which an attempt shows this text, if it has it. */
async function findIn(attempt, asked, run) {
  const heading = [outcomeOf(attempt), attempt.title, attempt.mutator].join("\n").toLowerCase();
  if (heading.includes(asked) || searchable(await sectionsOf(attempt, run)).includes(asked))
    return addressOf(attempt.id);
  for (const [task, trials] of await tracesOf(attempt, run))
    if (searchable(trials).includes(asked)) return addressOf(attempt.id, { task });
  return null;
}

/**
 * Gives addresses by attempt, or nothing if another search has begun. An id finds that attempt, and
 * all else is looked for as text, whatever its case. `known` were found before attempt `from`.
 */
async function findAll(run, known = [], from = 0) {
  const asked = query();
  if (isId(asked, run)) return new Map([[+asked, addressOf(+asked)]]);
  const matches = new Map(known);
  for (const attempt of asked ? run.attempts.slice(from) : []) {
    const address = await findIn(attempt, asked, run);
    if (asked !== query()) return undefined;
    if (address) matches.set(attempt.id, address);
  }
  return matches;
}

/** A highlight leaves the text as it is, and may span the marks within a changed line. */
function highlight(run, scroll) {
  const asked = isId(query(), run) ? "" : query();
  const pattern = new RegExp(asked.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  const blocks = asked
    ? element("details").querySelectorAll("h2, p, td:not(:has(details)), pre > span")
    : [];
  const ranges = [...blocks].flatMap((block) => rangesIn(block, pattern)).slice(0, MOST_HIGHLIGHTS);
  CSS.highlights?.set("match", new Highlight(...ranges));
  const inChange = ranges.find((range) => !range.startContainer.parentNode.closest(".context"));
  if (scroll && ranges.length) scrollToRange(inChange ?? ranges[0]);
}

function rangesIn(block, pattern) {
  const locate = (offset) => {
    const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
    while (offset > walker.nextNode().length) offset -= walker.currentNode.length;
    return [walker.currentNode, offset];
  };
  return [...block.textContent.matchAll(pattern)].slice(0, MOST_HIGHLIGHTS).map((match) => {
    const range = new Range();
    range.setStart(...locate(match.index));
    range.setEnd(...locate(match.index + match[0].length));
    return range;
  });
}

function scrollToRange(range) {
  const panel = element("details");
  range.startContainer.parentNode.closest("details")?.setAttribute("open", "");
  const scrolls = panel.scrollHeight > panel.clientHeight;
  const { top, bottom } = panel.getBoundingClientRect();
  const [first, last] = scrolls
    ? [Math.max(0, top), Math.min(innerHeight, bottom)]
    : [0, innerHeight];
  const match = range.getBoundingClientRect();
  if (match.top < first || match.bottom > last)
    (scrolls ? panel : window).scrollBy(0, match.top - (first + last) / 2);
}
