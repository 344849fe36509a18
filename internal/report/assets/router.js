// Loading data, choosing the page for the address, and keeping it up to date.
// A route is "/PART/PAGE/NUMBER?QUERY", after the "#".

const embedded = JSON.parse(document.getElementById("embedded").textContent);
const site = embedded.site;
const REFRESH_MS = 2000;

const dataFiles = window.trustedTypes?.createPolicy("data-files", {
  createScriptURL: (name) => (/^data\/\d+\/[a-z]+-\d+\.js$/.test(name) ? name : null),
});

function loadFile(part, resource, i) {
  const name = `data/${part}/${resource}-${i}.js`;
  if (name in embedded) return Promise.resolve(embedded[name]);
  return new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.onload = script.onerror = () => {
      script.remove();
      const value = script.json ? JSON.parse(script.json) : { failure: `There is no ${name}${site.live ? ", or the server has stopped" : ""}.` };
      if (value.failure) reject(new Error(value.failure));
      else resolve(value);
    };
    script.src = dataFiles?.createScriptURL(name) ?? name;
    document.head.append(script);
  });
}

// The last value of each resource, so that going back to a long list costs nothing.
const loaded = new Map();

// A view is one drawing of one page. It notes what it loads, to tell when it is out of date.
class View {
  constructor(hash) {
    const [path, query] = hash.replace(/^#\/?/, "").split("?");
    const [part, page, number] = path.split("/");
    const only = site.parts.filter((p) => !p.trial).length === 1 ? 0 : null;
    this.part = part === "" ? only : Number(part);
    this.kind = site.parts[this.part]?.kind;
    this.page = page || (this.kind === "coverage" ? "sources" : "overview");
    this.number = Number(number ?? 0);
    this.query = new URLSearchParams(query);
    this.stamps = new Map();
    this.used = [];
    // shown, if a page sets it, runs once the page is first in the document.
    this.shown = null;
  }

  async stampsOf(part = this.part) {
    if (!this.stamps.has(part)) this.stamps.set(part, loadFile(part, "stamps", 0));
    return this.stamps.get(part);
  }

  // load gives null if the part has no such resource.
  async load(resource, i = 0, part = this.part) {
    const stamp = (await this.stampsOf(part))[resource];
    this.used.push({ part, resource, stamp });
    if (stamp === undefined) return null;
    const last = loaded.get(`${part}/${resource}`);
    if (last?.i === i && last.stamp === stamp) return last.value;
    const value = await loadFile(part, resource, i);
    loaded.set(`${part}/${resource}`, { i, stamp, value });
    return value;
  }

  async outdated() {
    const now = new View("");
    for (const { part, resource, stamp } of this.used) {
      if ((await now.stampsOf(part))[resource] !== stamp) return true;
    }
    return false;
  }

  route(page, number, query) {
    return `/${this.part}/${page}${number === undefined ? "" : `/${number}`}${query ? `?${new URLSearchParams(query)}` : ""}`;
  }

  // remember puts a choice in the address, without a step in the history.
  remember(name, value) {
    if (value) this.query.set(name, value);
    else this.query.delete(name);
    history.replaceState(null, "", `#${this.route(this.page, this.number, this.query)}`);
  }
}

function pageFor(view) {
  if (view.part === null) return homePage;
  const overviews = {
    campaign: campaignPage, evaluation: evaluationPage, dataset: datasetPage,
    "FuzzBench experiment": fuzzbenchPage, "harness experiment": harnessesPage, "agent run": agentPage,
  };
  return view.kind && new Map(Object.entries({
    overview: overviews[view.kind], questions: questionsPage, question: questionPage, sources: sourcesPage, source: sourcePage,
    findings: findingsPage, finding: findingPage, function: functionPage, sample: samplePage, round: roundPage,
  })).get(view.page);
}

async function tabs(view) {
  if (!view.kind) return [];
  const stamps = await view.stampsOf();
  const section = { question: "questions", source: "sources", finding: "findings", function: "overview", sample: "overview", round: "overview" }[view.page] ?? view.page;
  const names = { overview: "Overview", questions: "Questions", sources: "Source", findings: "Findings" };
  return Object.keys(names).filter((page) => page in stamps).map((page, i) =>
    set(shortcut(String(i + 1), link(view.route(page), names[page])), page === section ? { "aria-current": "page" } : {}));
}

const bar = { where: h("span.where"), tabs: set(h("nav.tabs"), { "aria-label": "Sections" }), state: set(h("span.muted"), { role: "status" }) };
const main = h("main");
let current = null;

// draw shows the page for the address. If it does so again, the reader keeps their place.
async function draw(again) {
  const hash = location.hash, next = new View(hash);
  current = next;
  main.ariaBusy = true;
  let content, links = [];
  try {
    const page = pageFor(next);
    if (!page) throw new Error("This report has no such page.");
    links = await tabs(next);
    if (next.kind && !links.some((tab) => tab.ariaCurrent)) throw new Error("These results have no such page.");
    content = await page(next);
  } catch (error) {
    content = [heading("This page cannot be shown"), card(null, h("p", error.message), link("/", "Back to the start"))];
  }
  if (current !== next) return;
  if (again && location.hash !== hash) return draw(true); // the reader has typed meanwhile
  const restore = again && keepPlace();
  bar.tabs.replaceChildren(...links);
  bar.where.textContent = visible([site.name, site.parts[next.part]?.path ?? "."].filter((name) => name !== ".").join("/"));
  main.replaceChildren(...h("div", content).childNodes);
  main.ariaBusy = false;
  document.title = `${main.querySelector("h1").textContent} · branchflip`;
  if (restore) return restore();
  main.querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, 0);
  next.shown?.();
}

// keepPlace returns a function that gives a redrawn page the reader's focus, folds and scrolling back.
function keepPlace() {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const focusable = "a, input, select, button, summary, [tabindex]", scrolling = ".code, .scroll";
  const active = document.activeElement, focus = all(focusable).indexOf(active), caret = [active.selectionStart, active.selectionEnd];
  const open = all("details").map((details) => details.open);
  const offsets = all(scrolling).map((box) => [box.scrollLeft, box.scrollTop]);
  const place = [scrollX, scrollY];
  return () => {
    open.forEach((was, i) => {
      const details = document.getElementsByTagName("details")[i];
      if (!details) return;
      details.open = was;
      details.dispatchEvent(new Event("toggle"));
    });
    all(scrolling).forEach((box, i) => offsets[i] && box.scrollTo(...offsets[i]));
    const focused = all(focusable)[focus];
    focused?.focus({ preventScroll: true });
    focused?.setSelectionRange?.(...caret);
    scrollTo(...place);
  };
}

// refresh redraws a page whose data has changed, taking at most a tenth of the time.
async function refresh() {
  const started = performance.now(), busy = () => !getSelection().isCollapsed || document.activeElement.matches("select");
  try {
    const asked = current;
    if (!document.hidden && (await asked.outdated()) && current === asked && !busy()) await draw(true);
    bar.state.textContent = "";
  } catch (error) {
    bar.state.textContent = "Not up to date";
    bar.state.title = error.message;
  }
  setTimeout(refresh, Math.max(REFRESH_MS, 10 * (performance.now() - started)));
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const typing = event.target.matches("input, select");
  const rows = [...main.querySelectorAll("tbody tr")].map((row) => row.querySelector("a")).filter(Boolean);
  const move = (step) => rows[Math.max(0, Math.min(rows.length - 1, rows.indexOf(event.target) + step))]?.focus();
  const anchor = [...document.querySelectorAll("[aria-keyshortcuts]")].find((a) => a.getAttribute("aria-keyshortcuts") === event.key);
  if (typing && event.key === "Enter" && event.target.matches("input")) rows[0]?.focus();
  else if (typing) return;
  else if (event.key === "/") main.querySelector("input")?.focus();
  else if (event.key === "j") move(1);
  else if (event.key === "k") move(-1);
  else if (anchor) anchor.click();
  else return;
  event.preventDefault();
}

function themeButton() {
  const root = document.documentElement, button = set(h("button", "◐"), { "aria-label": "Switch between light and dark" });
  button.addEventListener("click", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
  });
  return shortcut("t", button);
}

function start() {
  const keys = [["/", "search"], ["j k", "rows"], ["n p", "next, previous"], ["1–4", "sections"], ["t", "theme"]];
  document.body.append(
    h("header.bar", h("div", set(link("/", "branch", h("b", "flip")), { class: "brand" }), bar.where, bar.tabs, bar.state, themeButton())),
    main, h("footer", keys.map(([key, meaning]) => h("span", h("kbd", key), " ", meaning))));
  addEventListener("hashchange", () => draw(false));
  addEventListener("keydown", onKey);
  draw(false).then(() => site.live && setTimeout(refresh, REFRESH_MS));
}
