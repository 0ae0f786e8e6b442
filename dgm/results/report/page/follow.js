// Keeps a served page current, without losing the reader's zoom, choice or place.

async function fetchText(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`${response.status} ${response.statusText}`);
  return response.text();
}

async function refresh() {
  const page = new DOMParser().parseFromString(await fetchText("."), "text/html");
  const [isDrawn, canBeDrawn] = [document, page].map((each) => each.getElementById("overview"));
  if (canBeDrawn && !isDrawn) return location.reload();
  for (const old of document.querySelectorAll("#summary, [data-live]"))
    patch(old, page.getElementById(old.id));
  if (isDrawn) await load(page);
}

async function follow(known) {
  const notice = document.getElementById("notice");
  const start = performance.now();
  try {
    const version = await fetchText("version");
    if (version !== known) await refresh();
    known = version;
    notice.hidden = true;
  } catch (error) {
    notice.textContent = `This page is not being kept current (${error.message}). Is dgm view running?`;
    notice.hidden = false;
  }
  // A long run is slow to lay out, and watching it must not take the processor from it.
  setTimeout(follow, Math.max(1000, 5 * (performance.now() - start)), known);
}

setTimeout(follow, 1000);
