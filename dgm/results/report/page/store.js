// The run's data. A saved page holds its parts, and a served one fetches each when it is needed.

const element = (id) => document.getElementById(id);
const parts = new Map();

function unpack(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

async function readPart(path) {
  try {
    return await unpack(element(path)?.textContent ?? (await d3.text(path)));
  } catch (error) {
    parts.delete(path);
    throw error;
  }
}

function part(path, prepare = (data) => data) {
  if (!parts.has(path)) parts.set(path, readPart(path).then(prepare));
  return parts.get(path);
}

async function readRun(page) {
  const run = await unpack(page.getElementById("overview").textContent);
  for (const name of ["family", "stones", "records", "front"]) run[name] = new Set(run[name]);
  run.byId = d3.index(run.attempts, (attempt) => attempt.id);
  run.attempts.forEach((attempt, arrival) => Object.assign(attempt, { arrival, children: [] }));
  for (const { id, parents } of run.attempts)
    for (const parent of parents) run.byId.get(parent).children.push(id);
  parts.clear();
  return run;
}

async function sectionsOf({ arrival }, { batch }) {
  return (await part(`batch/${Math.floor(arrival / batch)}`))[arrival % batch];
}

/** By task, a section for each trial. */
async function tracesOf({ arrival }, { hasTasks, traceBatch }) {
  const batch = hasTasks ? await part(`traces/${Math.floor(arrival / traceBatch)}`) : [];
  return new Map(batch[arrival % traceBatch]);
}

/** `rows` gives, by attempt and then by a task's place in `tasks`, a mean and a count. */
function readCells() {
  const byPlace = (row) => new Map(row.map(([place, mean, count]) => [place, { mean, count }]));
  return part("cells", (cells) => ({
    ...cells,
    rows: new Map(cells.rows.map(([id, row]) => [id, byPlace(row)])),
  }));
}

/** By either parent, the latest first. */
function ancestorsOf(attempt, run) {
  const found = new Set(attempt.parents);
  for (const id of found) for (const parent of run.byId.get(id).parents) found.add(parent);
  return d3.sort(
    [...found].map((id) => run.byId.get(id)),
    (each) => -each.arrival,
  );
}
