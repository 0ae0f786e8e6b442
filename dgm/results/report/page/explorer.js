// Loads the run, and ties the charts and the panel to the search box, the slider and the address.
// The address names the chosen attempt, so links and the back button work.

const REPLAY_MILLISECONDS = 12000;
const element = (id) => document.getElementById(id);
const choose = (attempt) => (location.hash = attempt.id);

const view = { run: null, chosen: null, time: 0, members: new Set(), matches: null };
const tree = new TreeChart("#tree", choose);
const charts = [tree, new ProgressChart("#progress", choose)];
if (element("front")) charts.push(new FrontChart("#front", choose));
const batches = new Map();
let frame, player, searching;

function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

/** A saved page holds its batches, and a served one fetches them. */
async function readBatch(number) {
  try {
    return await unpack(
      element(`batch-${number}`)?.textContent ?? (await d3.text(`batch/${number}`)),
    );
  } catch (error) {
    batches.delete(number);
    throw error;
  }
}

async function sectionsOf({ arrival }) {
  const number = Math.floor(arrival / view.run.batch);
  if (!batches.has(number)) batches.set(number, readBatch(number));
  return (await batches.get(number))[arrival % view.run.batch];
}

/** Takes in the run of a page: this one, or a newer one from the server. */
async function load(page) {
  const [old, run] = [view.run, await unpack(page.getElementById("overview").textContent)];
  for (const name of ["family", "stones", "records", "front"]) run[name] = new Set(run[name]);
  run.byId = d3.index(run.attempts, (attempt) => attempt.id);
  run.attempts.forEach((attempt, arrival) => {
    attempt.arrival = arrival;
    if (attempt.status === "scored") attempt.colour = colour(attempt.shade);
  });
  if (old?.state !== run.state || old.winner !== run.winner) batches.clear();
  else batches.delete(Math.floor(old.attempts.length / run.batch));

  const last = run.attempts.length - 1;
  const following = !old || view.time === old.attempts.length - 1;
  view.run = run;
  element("time").max = last;
  drawLegend(run);
  setTime(following ? last : view.time);
  await showChosen(old?.state !== run.state);
  if (view.matches) await search();
  element("explorer").removeAttribute("aria-busy");
}

function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => charts.forEach((chart) => chart.draw(view)));
}

/** Leaves the panel as it is, for whoever is reading it, unless there is reason to refill it. */
async function showChosen(refill) {
  const { run, chosen: before } = view;
  const chosen = run.byId.get(parseInt(location.hash.slice(1))) ?? run.byId.get(run.winner);
  view.chosen = chosen;
  for (const chart of charts) chart.moveRing();
  if (before?.id === chosen.id && !refill) return;
  const sections = await sectionsOf(chosen);
  if (view.chosen.id === chosen.id) showAttempt(view.chosen, sections, view.run);
}

function setTime(time) {
  const { run } = view;
  const members = new Set();
  let best;
  for (const attempt of run.attempts.slice(0, time + 1)) {
    if ("admitted" in attempt) members.add(attempt.admitted);
    for (const [member] of attempt.evictions) members.delete(member);
    if (run.records.has(attempt.id)) best = attempt;
  }
  Object.assign(view, { time, members });
  element("time").value = time;
  element("moment").textContent =
    `After attempt ${run.attempts[time].id}, the best is ${best.id} ` +
    `(${formatScore(best.score)}) and the archive holds ${members.size}:`;
  appendLinks(
    d3.select("#members").text(""),
    d3.sort(members, (id) => -run.byId.get(id).shade),
  );
  redraw();
}

function play() {
  const last = view.run.attempts.length - 1;
  const start = view.time === last ? 0 : view.time;
  const pace = Math.max(last, 60) / REPLAY_MILLISECONDS;
  element("play").textContent = "Pause";
  player = d3.timer((elapsed) => {
    const time = Math.min(last, start + Math.floor(elapsed * pace));
    if (time !== view.time) setTime(time);
    if (time === last) pause();
  });
}

function pause() {
  player?.stop();
  player = null;
  element("play").textContent = "Play";
}

/** An attempt's id finds that attempt. Anything else is looked for as text, whatever its case. */
async function search() {
  const query = () => element("search").value.trim().toLowerCase();
  const [asked, { run }] = [query(), view];
  const isId = /^\d+$/.test(asked) && run.byId.has(+asked);
  const matches = new Set(isId ? [+asked] : []);
  if (asked && !isId) {
    if (!view.matches) element("found").textContent = "Searching…";
    for (const attempt of run.attempts) {
      const sections = await sectionsOf(attempt);
      if (asked !== query()) return;
      if ((sections.text ??= searchable(attempt, sections)).includes(asked))
        matches.add(attempt.id);
    }
  }
  view.matches = asked ? matches : null;
  element("found").textContent =
    asked && `${matches.size} found${matches.size ? " (Enter goes through them)" : ""}`;
  redraw();
}

async function nextMatch(step) {
  await searching;
  const ids = [...(view.matches ?? [])];
  const at = ids.indexOf(view.chosen.id);
  if (ids.length) location.hash = ids.at(at < 0 ? Math.min(step, 0) : (at + step) % ids.length);
}

addEventListener("hashchange", () => {
  showChosen(false);
  element("details").scrollTop = 0;
  if (view.chosen.arrival > view.time) setTime(view.chosen.arrival);
  tree.reveal(view.chosen);
});
d3.select("#search")
  .on("input", () => (searching = search()))
  .on("keydown", (event) => event.key === "Enter" && nextMatch(event.shiftKey ? -1 : 1));
d3.select("#time").on("input", (event) => {
  pause();
  setTime(+event.target.value);
});
d3.select("#play").on("click", () => (player ? pause() : play()));
d3.select("#zoom-in").on("click", () => tree.zoom.scaleBy(tree.box, 2, tree.place(view.chosen)));
d3.select("#zoom-out").on("click", () => tree.zoom.scaleBy(tree.box, 0.5));
d3.select("#fit").on("click", () => tree.zoom.transform(tree.box, d3.zoomIdentity));
load(document);
