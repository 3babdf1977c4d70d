// morph makes a node look like another by changing only what differs, so that
// focus, selected text, scrolling and half-filled forms survive a refresh. It
// leaves alone the content of an element marked data-keep.
export function morph(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  if (!fresh.hasAttribute("data-keep")) morphChildren(shown, fresh);
}

// Nodes of one kind can stand for each other. An option's kind is its value,
// so that a choice stays put when the list around it changes.
function kind(node) {
  return [node.nodeName, node.getAttribute?.("id"), node.classList?.[0], node.nodeName === "OPTION" && node.value].join();
}

// Elements that stay are never moved, since moving one takes its focus away.
function morphChildren(shown, fresh) {
  let next = shown.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    const match = findSameKind(wanted, next);
    if (!match) {
      shown.insertBefore(wanted, next);
      continue;
    }
    removeBetween(next, match);
    morph(match, wanted);
    next = match.nextSibling;
  }
  removeBetween(next, null);
}

// findSameKind searches from node onwards. For text it tries only node itself.
function findSameKind(wanted, node) {
  const like = kind(wanted);
  for (; node; node = node.nextSibling) {
    if (kind(node) === like) return node;
    if (wanted.nodeType !== Node.ELEMENT_NODE) break;
  }
  return null;
}

function removeBetween(node, end) {
  while (node !== end) {
    const following = node.nextSibling;
    node.remove();
    node = following;
  }
}
