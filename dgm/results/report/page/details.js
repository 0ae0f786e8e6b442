// The panel about one attempt. All that a run recorded goes in through `text`, never as markup.

const MOST_LINKS = 100;
const formatScore = d3.format(".6~g");

function outcomeOf(attempt) {
  if (attempt.status === "failed") return `failed at ${attempt.stage}`;
  if (attempt.status === "duplicate") return `duplicate of ${attempt.original}`;
  return `scored ${formatScore(attempt.score)}`;
}

function appendLinks(parent, ids) {
  for (const id of ids.slice(0, MOST_LINKS)) {
    parent.append("a").attr("href", `#${id}`).text(id);
    parent.append("span").text(" ");
  }
  if (ids.length > MOST_LINKS) parent.append("span").text(`and ${ids.length - MOST_LINKS} more`);
}

function showAttempt(attempt, sections, run) {
  const panel = d3.select("#details").text("");
  const role =
    attempt.id === run.winner
      ? "the winner"
      : run.stones.has(attempt.id)
        ? "a stepping stone"
        : attempt.id === 0
          ? "the seed"
          : run.family.has(attempt.id) && "an ancestor of the winner";
  panel
    .append("h2")
    .text(`Attempt ${attempt.id} `)
    .append("small")
    .text([outcomeOf(attempt), role].filter(Boolean).join(", "));
  if (attempt.title && attempt.id) panel.append("p").text(attempt.title);
  appendRelations(panel.append("table"), attempt, run);
  for (const section of sections)
    appendSection(panel.append("details").property("open", true), section);
}

function appendRelations(table, attempt, run) {
  const row = (name) =>
    table
      .append("tr")
      .call((tr) => tr.append("td").text(name))
      .append("td");
  const relatives = {
    parents: attempt.parents,
    children: run.attempts
      .filter((other) => other.parents.includes(attempt.id))
      .map((child) => child.id),
    original: attempt.status === "duplicate" ? [attempt.original] : [],
  };
  row("generation").text(attempt.generation);
  for (const [name, ids] of Object.entries(relatives)) {
    if (ids.length) appendLinks(row(name), ids);
  }
  if (attempt.origin) row("given by the user").text(attempt.origin);
  attempt.point?.forEach((value, axis) => row(run.objectives[axis]).text(formatScore(value)));
  if (attempt.mutator) row("mutator").text(attempt.mutator);
  if (attempt.scoreStage < run.axis.stage)
    row("stopped at").text(`stage ${attempt.scoreStage} of scoring`);
  const exits = run.attempts.flatMap((at) =>
    at.evictions.filter(([id]) => id === attempt.id).map(([, why]) => [at.id, why]),
  );
  const entries = d3.sum(run.attempts, (at) => at.admitted === attempt.id);
  if (entries > exits.length) row("archive").text("a member");
  else if (exits.length) row("archive").text(`evicted at ${exits.at(-1).join(": ")}`);
}

function appendSection(box, { title, diff, rows, texts }) {
  box.append("summary").text(title);
  if (diff) {
    const [pre, runs] = [box.append("pre"), diffRuns(diff)];
    runs.forEach(({ kind, text }, index) => {
      const other = runs[index + (kind === "removed" ? 1 : -1)];
      const replaced = { added: "removed", removed: "added" }[kind] === (other?.kind ?? "none");
      const [same, differing, rest] = replaced ? splitAtChange(text, other.text) : [text];
      const span = pre.append("span").attr("class", kind).text(same);
      if (replaced) span.node().append(d3.create("mark").text(differing).node(), rest);
    });
  }
  if (rows) {
    box
      .append("table")
      .selectAll("tr")
      .data(rows)
      .join("tr")
      .selectAll("td")
      .data((row) => row)
      .join("td")
      .text((cell) => cell);
  }
  for (const [label, text] of texts ?? []) {
    if (label) box.append("div").attr("class", "label").text(label);
    box.append("pre").append("span").text(text);
  }
}

/** The lines of a diff, joined where neighbours are of one kind. */
function diffRuns(diff) {
  const runs = [];
  let inHeader = false;
  for (const line of diff.replace(/\n$/, "").split("\n")) {
    inHeader = line.startsWith("diff --git ") || (inHeader && !line.startsWith("@@"));
    if (inHeader && /^(---|\+\+\+) /.test(line)) continue;
    const kind = inHeader
      ? "header"
      : ({ "+": "added", "-": "removed", "@": "hunk" }[line[0]] ?? "context");
    if (runs.at(-1)?.kind === kind) runs.at(-1).text += `\n${line}`;
    else runs.push({ kind, text: line });
  }
  return runs;
}

/** The start that two texts share after their signs, the first one's own part, and the shared end. */
function splitAtChange(text, other) {
  const shortest = Math.min(text.length, other.length);
  let [start, end] = [1, 0];
  while (start < shortest && text[start] === other[start]) start++;
  while (start + end < shortest && text.at(-1 - end) === other.at(-1 - end)) end++;
  return [
    text.slice(0, start),
    text.slice(start, text.length - end),
    text.slice(text.length - end),
  ];
}

/** What a search looks in: of a diff, only what changed. */
function searchable(attempt, sections) {
  const said = sections.flatMap(
    ({ diff, rows, texts }) =>
      diff?.split("\n").filter((line) => /^[-+]/.test(line)) ??
      rows?.flat() ??
      texts.map(([, text]) => text),
  );
  return [outcomeOf(attempt), attempt.title, attempt.mutator, ...said].join("\n").toLowerCase();
}
