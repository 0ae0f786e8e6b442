// Changes a part of the page into a newer version of it, and touches only what differs. So the
// reader keeps the focus, the selection, the scrolling, and whatever was opened or closed.

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || (name === "src" && !value) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

function patchChildren(old, fresh) {
  const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || ""}`;
  const spare = new Map();
  for (const node of [...old.childNodes].reverse()) {
    if (!spare.has(keyOf(node))) spare.set(keyOf(node), []);
    spare.get(keyOf(node)).push(node);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = spare.get(keyOf(node))?.pop();
    if (kept) patch(kept, node);
    return kept ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else old.insertBefore(node, next);
  }
}
