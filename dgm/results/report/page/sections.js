// Diffs, tables and texts. All that a run recorded goes in through `text`, never as markup.

const MOST_LINKS = 100;

/** Without an exponent, unless the number would be mostly zeros. */
function formatNumber(value, digits = 6) {
  const size = Math.abs(value);
  if (size && (size < 1e-7 || size >= 1e15)) return value.toExponential(2);
  return size >= 10 ** digits
    ? value.toFixed(0)
    : d3.format(`.${digits}~r`)(value).replace("−", "-");
}

const formatTick = (value) =>
  Math.abs(value) >= 1e6 && Number(value.toPrecision(3)) === value
    ? d3.format("~s")(value)
    : formatNumber(value, 9);

/** The address of an attempt, of its trials on a `task`, or of it `beside` another. */
const addressOf = (id, more = {}) =>
  [`#${id}`, `${new URLSearchParams(more)}`].filter(Boolean).join("&");

function appendLink(parent, text, id, more) {
  return parent.append("a").attr("href", addressOf(id, more)).text(text);
}

function appendLinks(parent, ids, most = MOST_LINKS) {
  for (const id of ids.slice(0, most)) {
    appendLink(parent, id, id);
    parent.append("span").text(" ");
  }
  if (ids.length > most) parent.append("span").text(`and ${ids.length - most} more`);
}

function appendFold(parent, key, title, open) {
  const box = parent.append("details").attr("data-key", key).property("open", open);
  box.append("summary").text(title);
  return box;
}

function appendSection(parent, { title, diff, rows, tasks, note, texts }, id) {
  const box = appendFold(parent, title, title, true);
  if (diff) appendDiff(box.append("pre"), diff);
  const table = rows && box.append("table").attr("class", "named");
  rows?.forEach(([name, value], at) => {
    const row = table.append("tr");
    if (tasks?.[at]) appendLink(row.append("td"), name, id, { task: tasks[at] });
    else row.append("td").text(name);
    row.append("td").text(value);
  });
  if (note) box.append("div").attr("class", "label").text(note);
  for (const [label, text] of texts ?? []) {
    if (label) box.append("div").attr("class", "label").text(label);
    box.append("pre").append("span").text(text);
  }
}

function appendDiff(pre, diff) {
  const runs = diffRuns(diff);
  runs.forEach(({ kind, text }, index) => {
    const other = runs[index + (kind === "removed" ? 1 : -1)];
    const replaced = { added: "removed", removed: "added" }[kind] === (other?.kind ?? "none");
    const [same, differing, rest] = replaced ? splitAtChange(text, other.text) : [text];
    const span = pre.append("span").attr("class", kind).text(same);
    if (replaced) span.node().append(d3.create("mark").text(differing).node(), rest);
  });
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
