// The reader's place in a page: the focus, the folds and the scrolling. It outlasts a redrawing, and a visit to another page.

// A browser may refuse to store anything, and then only the convenience is lost.
function recall(storage, key) {
  try {
    return JSON.parse(window[storage].getItem(`branchflip ${key}`));
  } catch {
    return null;
  }
}

function memorize(storage, key, value) {
  try {
    window[storage].setItem(`branchflip ${key}`, JSON.stringify(value));
  } catch {
    // See recall.
  }
}

// nameOf says what an element is for, leaving out the figures and the positions, which change.
function nameOf(element) {
  const target = element.hash?.replace(/\/\d+(\?(?:.*&)?id=)/, "$1");
  const text = (element.matches("details") ? element.firstChild : element).textContent.slice(0, 60).replace(/[\d,.]+/g, "");
  return `${element.tagName} ${element.getAttribute("aria-keyshortcuts") ?? element.getAttribute("aria-label") ?? target ?? (element.matches("h1, div") ? "" : text)}`;
}

// named returns the matching elements by their names, which get a number where they repeat.
function named(selector, root = document) {
  const seen = new Map();
  return new Map([...root.querySelectorAll(selector)].map((element) => {
    const name = nameOf(element);
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return [`${name} ${seen.get(name)}`, element];
  }));
}

const FOCUSABLE = "a, input, select, button, summary, [tabindex]", SCROLLING = ".code, .scroll";

function currentPlace() {
  return {
    focus: [...named(FOCUSABLE)].find(([, element]) => element === document.activeElement)?.[0],
    folds: [...named("details")].map(([name, details]) => [name, details.open]),
    boxes: [...named(SCROLLING)].map(([name, box]) => [name, box.scrollLeft, box.scrollTop]),
    scroll: [scrollX, scrollY],
  };
}

function restorePlace({ focus, folds, boxes, scroll }) {
  let all = named("details");
  for (const [name, open] of folds) {
    if (!all.has(name) || all.get(name).open === open) continue;
    all.get(name).open = open;
    all.get(name).dispatchEvent(new Event("toggle"));
    all = named("details"); // it may hold more
  }
  all = named(SCROLLING);
  for (const [name, left, top] of boxes) all.get(name)?.scrollTo(left, top);
  named(FOCUSABLE).get(focus)?.focus({ preventScroll: true });
  scrollTo(...scroll);
}

// replaceContent gives an element the children of a fresh one. The search box or dropdown that has the focus
// stays in the document, with its ancestors, so that neither typing nor an open list of choices is disturbed.
function replaceContent(element, fresh) {
  const pathTo = (node, top) => (node === top ? [] : [node, ...pathTo(node.parentNode, top)]);
  const [name, control] = [...named("input, select", element)].find(([, e]) => e === document.activeElement) ?? [];
  const twin = named("input, select", fresh).get(name);
  const kept = twin ? pathTo(control, element) : [], replacing = twin ? pathTo(twin, fresh) : [];
  if (!twin || kept.length !== replacing.length) return element.replaceChildren(...fresh.childNodes);
  for (const option of [...twin.children]) {
    const old = [...control.children].find((other) => other.value === option.value);
    if (!old) control.append(option);
    else if (old.textContent !== option.textContent) old.textContent = option.textContent;
  }
  kept.forEach((node, level) => {
    const siblings = [...replacing[level].parentNode.childNodes], at = siblings.indexOf(replacing[level]);
    [...node.parentNode.childNodes].forEach((sibling) => sibling !== node && sibling.remove());
    node.before(...siblings.slice(0, at));
    node.after(...siblings.slice(at + 1));
  });
}
