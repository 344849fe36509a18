// Elements, numbers and the small pieces that all pages share. Every string becomes a text node.

// Characters that would hide themselves or reorder their neighbours.
const INVISIBLE = /(?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

function visible(text) {
  return text.replace(INVISIBLE, (c) => `⟨U+${c.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`);
}

function fill(element, children) {
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child !== null && child !== undefined && child !== false) element.append(visible(String(child)));
  }
  return element;
}

// h makes an element from "tag.class.class" and its children.
function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return fill(element, children);
}

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// link leads to a place in this page, whatever the route holds.
function link(route, ...children) {
  return set(h("a", ...children), { href: `#${route}` });
}

// shortcut makes a key follow a link.
function shortcut(key, anchor) {
  return set(anchor, { "aria-keyshortcuts": key, title: `Key: ${key}` });
}

// replacing makes a link take the place of this page in the history.
const replacing = (anchor) => set(anchor, { "data-replaces": "" });
// returning makes a link lead to the place where the reader left its page.
const returning = (anchor) => set(anchor, { "data-returns": "" });

function button(text, pressed) {
  const element = set(h("button", text), { type: "button" });
  element.addEventListener("click", () => pressed(element));
  return element;
}

function copyButton(label, text) {
  return set(button(label, async (element) => {
    element.textContent = await navigator.clipboard.writeText(text).then(() => "Copied", () => "The browser refuses; select the text");
    setTimeout(() => (element.textContent = label), 2000);
  }), { "aria-label": label });
}

const whole = new Intl.NumberFormat("en-US").format;
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;
const percent = (fraction, digits = 1) => (Number.isFinite(fraction) ? `${(100 * fraction).toFixed(digits)}%` : "–");
const plural = (n, one, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const placeText = (path, line) => baseName(path) + (line ? `:${line}` : "");
const price = (cost) => String(+cost.toPrecision(3));
const moment = (time) => new Date(time).toLocaleString(undefined, { year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" });
const total = (numbers) => numbers.reduce((a, b) => a + b, 0);
const greatest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const tokensOf = (usage) => usage.prompt_tokens + usage.completion_tokens;
const spending = (usage) => (tokensOf(usage) === 0 ? "none spent" : [usage.cost ? `cost ${price(usage.cost)}` : `${compact(usage.completion_tokens)} in replies`, usage.estimated && ", estimated"]);
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function duration(seconds) {
  if (seconds < 10) return `${+seconds.toFixed(1)}s`;
  const s = Math.round(seconds);
  const units = [[Math.floor(s / 86400), "d"], [Math.floor(s / 3600) % 24, "h"], [Math.floor(s / 60) % 60, "m"], [s % 60, "s"]];
  const first = units.findIndex(([n]) => n > 0);
  return units.slice(first, first + 2).filter(([n]) => n > 0).map(([n, unit]) => n + unit).join(" ");
}

const TONES = new Map(Object.entries({
  inverted: "good", known: "good", "new coverage": "good", accepted: "good", fixed: "good", running: "good",
  reached: "info", test: "info", missed: "warn", flaky: "warn", timeout: "warn", oom: "warn", unfinished: "warn",
  malformed: "bad", crash: "bad", open: "bad", rejected: "bad", truncated: "bad", too_long: "bad",
}));

function badge(word, tone = TONES.get(word) ?? "plain") {
  return word ? h(`span.badge.${tone}`, word.replaceAll("_", " ")) : null;
}

const muted = (...children) => h("span.muted", ...children);
const note = (...children) => h("p.note", ...children);

function heading(title, ...facts) {
  return h("header.heading", set(h("h1", title), { tabindex: -1 }), h("p.facts", facts.filter(Boolean).map((fact) => h("span", fact))));
}

// itemHeading puts the ways to an item's list and to its neighbours above its heading.
function itemHeading(back, neighbours, head) {
  return h("div", h("div.spread", shortcut("u", back), neighbours), head);
}

function card(title, ...children) {
  return h("section.card", title && h("h2", title), ...children);
}

// tiles shows headline figures, each given as [label, value, remark].
function tiles(...figures) {
  return h("dl.tiles", figures.filter(Boolean).map(([label, value, remark]) => h("div", h("dt", label), h("dd", value), remark ? h("dd.muted", remark) : null)));
}

function fold(summary, open, makeBody) {
  const details = h("details", h("summary", summary));
  const build = () => details.open && details.children.length === 1 && fill(details, [makeBody()]);
  details.open = open;
  details.addEventListener("toggle", build);
  build();
  return details;
}

// table takes column titles, of which those that start with "#" are for numbers.
// On a narrow screen, each row of a wide table becomes a block in which every cell has its title.
function table(titles, rows) {
  const cell = (tag, i, content) => h(titles[i].startsWith("#") ? `${tag}.number` : tag, content), names = titles.map((title) => visible(title.replace(/^#/, "")));
  return h("div.scroll", h(titles.length > 3 ? "table.wide" : "table",
    h("thead", h("tr", names.map((name, i) => set(cell("th", i, name), { scope: "col" })))),
    h("tbody", rows.map((row) => h("tr", row.map((content, i) => set(cell("td", i, content), { "data-title": names[i] })))))));
}

// pager links to the neighbours of item n, from 0, of count.
function pager(n, count, route, label) {
  const step = (to, key, text) => (to >= 0 && to < count ? shortcut(key, replacing(link(route(to), text))) : muted(text));
  return set(h("nav.pager", step(n - 1, "p", "← Previous"), h("span", label), step(n + 1, "n", "Next →")), { "aria-label": "Pages" });
}

const itemPager = (n, count, route) => pager(n, count, route, `${whole(n + 1)} of ${whole(count)}`);

const PER_PAGE = 50;

// paged shows the view's page of some items. rows is also given the query that leads from an item back to that page.
function paged(view, items, none, rows) {
  if (items.length === 0) return note(none);
  const pages = Math.ceil(items.length / PER_PAGE), page = (view.number = Math.min(view.number, pages - 1));
  return [rows(items.slice(page * PER_PAGE, (page + 1) * PER_PAGE), { ...view.filter, page }),
    pages > 1 && pager(page, pages, (n) => view.route(view.page, n, view.query), `Page ${whole(page + 1)} of ${whole(pages)}`)];
}

function searchBox(label, value, changed) {
  const box = set(h("input"), { type: "search", placeholder: `${label}  ( / )`, "aria-label": label, spellcheck: false, autocomplete: "off" });
  box.value = value;
  box.addEventListener("input", () => changed(box.value));
  return box;
}

// chooser takes options as [value, text].
function chooser(label, options, value, changed) {
  const all = options.some(([v]) => v === value) ? options : [...options, [value, `${value} (0)`]];
  const select = set(h("select", all.map(([v, text]) => set(h("option", text), { value: v }))), { "aria-label": label });
  select.value = value;
  select.addEventListener("change", () => changed(select.value));
  return h("label", muted(label), select);
}
