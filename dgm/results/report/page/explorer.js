// Ties the charts, the tabs and the panel to the search box, the slider, the keys and the address.
// The address names what the panel shows, so links and the back button work.

const REPLAY_MILLISECONDS = 12000;
const choose = ({ id }) => (location.hash = id);

const view = { run: null, address: {}, chosen: null, time: 0, members: new Set(), matches: null };
const tree = new TreeChart("#tree", choose);
const charts = [tree, new ProgressChart("#progress", choose)];
if (element("front")) charts.push(new FrontChart("#front", choose));
const tabs = [...element("tabs").children];
let frame, player, searching, shownInPanel;
let isFollowing = true;

/** Takes in the run of a page: this one, or a newer one from the server. */
async function load(page) {
  const [old, run] = [view.run, await readRun(page)];
  view.run = run;
  if (!old) listen();
  if (!old && !run.winner) element("grid-rows").value = "all";
  element("time").max = run.attempts.length - 1;
  element("grid-box").hidden = page.getElementById("grid-box").hidden;
  applyTheme(run);
  setTime(isFollowing ? run.attempts.length - 1 : view.time);
  await showAddress();
  if (old)
    await Promise.all([fillTab(), view.matches && search(view.matches, old.attempts.length)]);
  else await arrive();
  element("explorer").removeAttribute("aria-busy");
}

function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => charts.forEach((chart) => chart.draw(view)));
}

/** As in `#7`, `#7&task=NAME`, `#7&beside=3` or `#view=cost`. With no id, it is the winner. */
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const id = [...fields].find(([, value]) => !value)?.[0];
  const [task, beside, tab] = ["task", "beside", "view"].map((name) => fields.get(name));
  return { id, name: id ?? `${view.run.winner}`, task, beside, tab };
}

async function showAddress() {
  const [{ run }, address] = [view, readAddress()];
  view.address = address;
  view.chosen = /^\d+$/.test(address.name) ? run.byId.get(+address.name) : undefined;
  for (const chart of charts) chart.moveRing();
  const panel = await panelFor(address, run);
  if (view.address !== address) return;
  const subject = JSON.stringify([address.name, address.task, address.beside]);
  if (subject === shownInPanel) patchChildren(element("details"), panel);
  else {
    const hadFocus = element("details").contains(document.activeElement);
    element("details").replaceChildren(...panel.childNodes);
    element("details").scrollTop = 0;
    if (hadFocus) element("details").focus({ preventScroll: true });
  }
  shownInPanel = subject;
  highlight(run, false);
}

/** Brings into sight what a link has named. On a narrow screen the panel is below the charts. */
async function arrive() {
  const { address, chosen, run } = view;
  const named = tabs.find((tab) => tab.id === `tab-${address.tab}`);
  const opening = openTab(named ?? tabs.find((tab) => tab.ariaSelected === "true") ?? tabs[0]);
  if (chosen?.arrival > view.time) setTime(chosen.arrival);
  if (chosen) tree.reveal(chosen);
  markGrid(view);
  await opening;
  const isBelow = element("details").offsetTop > element("explorer").offsetTop;
  const isWalking = element("tree").matches(":focus-visible");
  if (address.id && isBelow && !isWalking) element("details").scrollIntoView();
  highlight(run, true);
}

function openTab(chosen) {
  for (const tab of tabs) {
    Object.assign(tab, { ariaSelected: tab === chosen, tabIndex: tab === chosen ? 0 : -1 });
    element(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  return fillTab();
}

/** A served page fetches only the plots that can be seen, and each once for a state of the run. */
async function fillTab() {
  await drawGrid(view);
  for (const image of document.querySelectorAll(".answer:not([hidden]) img[data-source]")) {
    const { source } = image.dataset;
    delete image.dataset.source;
    image.src = (await d3.text(source)) || image.src;
  }
}

function pressTab(tab) {
  const others = location.hash
    .slice(1)
    .split("&")
    .filter((field) => field && !/^view=/.test(field));
  history.replaceState(
    null,
    "",
    `#${[...others, `view=${tab.id.slice("tab-".length)}`].join("&")}`,
  );
  tab.focus();
  openTab(tab);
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
  isFollowing = time === run.attempts.length - 1;
  element("time").value = time;
  element("moment").textContent =
    `After attempt ${run.attempts[time].id}, the best is ${best.id} ` +
    `(${best.shown}) and the archive holds ${members.size}:`;
  const links = d3.create("span");
  appendLinks(
    links,
    d3.sort(members, (id) => -run.byId.get(id).shade),
  );
  patchChildren(element("members"), links.node());
  redraw();
}

/** It plays to the end of the run as it is by then, and so goes on following a live one. */
function play() {
  const start = isFollowing ? 0 : view.time;
  const pace = Math.max(view.run.attempts.length - 1, 60) / REPLAY_MILLISECONDS;
  element("play").textContent = "Pause";
  player = d3.timer((elapsed) => {
    const time = Math.min(view.run.attempts.length - 1, start + Math.floor(elapsed * pace));
    if (time !== view.time) setTime(time);
    if (isFollowing) pause();
  });
}

function pause() {
  player?.stop();
  player = null;
  element("play").textContent = "Play";
}

async function search(known, from) {
  if (!known) highlight(view.run, false);
  if (!view.matches) element("found").textContent = "Searching…";
  const matches = await findAll(view.run, known, from);
  if (!matches) return;
  view.matches = query() ? matches : null;
  element("found").textContent =
    query() && `${matches.size} found${matches.size ? " (Enter goes through them)" : ""}`;
  redraw();
}

async function nextMatch(step) {
  await searching;
  const ids = [...(view.matches?.keys() ?? [])];
  if (!ids.length) return;
  const at = ids.indexOf(view.chosen?.id);
  const address = view.matches.get(ids.at(at < 0 ? Math.min(step, 0) : (at + step) % ids.length));
  if (address === location.hash) arrive();
  else location.hash = address;
}

/** Left is the parent, right a child, and up and down go through the generation. */
function walkTree(event) {
  const { run } = view;
  const from = view.chosen ?? run.byId.get(run.winner);
  const peers = d3.sort(
    run.attempts.filter((peer) => peer === from || (peer.depth === from.depth && !peer.isCopy)),
    ({ id }) => tree.heights.get(id),
  );
  const next = {
    ArrowLeft: from.parents[0],
    ArrowRight: from.children.find((id) => run.family.has(id)) ?? from.children[0],
    ArrowUp: peers[peers.indexOf(from) + 1]?.id,
    ArrowDown: peers[peers.indexOf(from) - 1]?.id,
  }[event.key];
  if (event.key in STEPS) event.preventDefault();
  if (next !== undefined) choose({ id: next });
}

function listen() {
  const isPlain = (event) => !(event.altKey || event.ctrlKey || event.metaKey);
  const onKey = (id, act) => element(id).addEventListener("keydown", (e) => isPlain(e) && act(e));
  addEventListener("hashchange", () => showAddress().then(arrive));
  addEventListener(
    "click",
    ({ target }) => target.closest("a")?.hash === location.hash && arrive(),
  );
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || !isPlain(event) || event.target.matches("#search, #beside")) return;
    event.preventDefault();
    pressTab(tabs[0]);
    element("search").focus();
  });
  DARK.addEventListener("change", () => {
    applyTheme(view.run);
    redraw();
  });
  for (const tab of tabs) tab.addEventListener("click", () => pressTab(tab));
  onKey("tabs", ({ key, target }) => {
    const step = STEPS[key]?.[1];
    if (step) pressTab(tabs.at((tabs.indexOf(target) + step) % tabs.length));
  });
  onKey("tree", walkTree);
  onKey("grid", moveInGrid);
  onKey("search", (event) => event.key === "Enter" && nextMatch(event.shiftKey ? -1 : 1));
  onKey("details", ({ key, target }) => {
    const beside = target.id === "beside" && target.value.trim();
    if (key === "Enter" && beside) location.hash = addressOf(view.chosen.id, { beside });
  });
  d3.select("#grid-box").on("change", () => drawGrid(view));
  d3.select("#search").on("input", () => (searching = search()));
  d3.select("#time").on("input", (event) => {
    pause();
    setTime(+event.target.value);
  });
  d3.select("#play").on("click", () => (player ? pause() : play()));
  d3.select("#zoom-in").on("click", () =>
    tree.zoom.scaleBy(tree.box, 2, view.chosen && tree.place(view.chosen)),
  );
  d3.select("#zoom-out").on("click", () => tree.zoom.scaleBy(tree.box, 0.5));
  d3.select("#fit").on("click", () => tree.fit());
}

load(document);
