// Choosing the page for the address, and keeping it up to date.

const REFRESH_MS = 2000;

function pageFor(view) {
  const overviews = {
    campaign: campaignPage, evaluation: evaluationPage, dataset: datasetPage, "auto run": autoPage,
    "FuzzBench experiment": fuzzbenchPage, "harness experiment": harnessesPage, "agent run": agentPage,
  };
  const ofParts = {
    overview: overviews[view.kind], questions: questionsPage, question: questionPage, sources: sourcesPage, source: sourcePage,
    findings: findingsPage, finding: findingPage, replies: repliesPage, reply: replyPage,
    ...(view.kind === "harness experiment" && { function: functionPage, sample: samplePage }), ...(view.kind === "agent run" && { round: roundPage }),
  };
  const pages = view.kind ? ofParts : view.key === "compare" ? { overview: comparisonPage, question: pairPage } : view.key === "" ? { overview: homePage } : {};
  if (!Object.hasOwn(pages, view.page) || !pages[view.page] || Number.isNaN(view.number)) throw new NotFound();
  return pages[view.page];
}

const SECTIONS = { overview: "Overview", questions: "Questions", sources: "Source", findings: "Findings", replies: "Seeds and generators" };

function tabs(view, { stamps }) {
  const within = { question: "questions", source: "sources", finding: "findings", reply: "replies", function: "overview", sample: "overview", round: "overview" };
  const section = within[view.page] ?? view.page;
  return Object.keys(SECTIONS).filter((page) => page in stamps).map((page, i) => {
    const tab = shortcut(String(i + 1), link((page === section && view.list) || view.route(page), SECTIONS[page]));
    return page === section ? set(view.list ? returning(tab) : tab, { "aria-current": "page" }) : tab;
  });
}

// trail names the directory of a view, with a link to what holds it.
function trail(view) {
  const { path = ".", parent } = site.parts[view.part] ?? {}, above = partsWhere((p) => p.path === parent)[0];
  if (path === ".") return link("/", site.name);
  if (!above || parent === ".") return [link("/", site.name), `/${path}`];
  return [link(routeOf(partKey(above.part)), `${site.name}/${parent}`), path.slice(parent.length)];
}

function notFoundPage(start) {
  return [heading("Page not found"), card(null, h("p", "This report has no page at that address."), start)];
}

function failurePage(error) {
  if (error instanceof NotFound) return notFoundPage(link("/", "Go to the start"));
  const ours = error.constructor === Error;
  return [heading("This page cannot be shown"), card(null,
    ours ? h("p", error.message) : [h("p", "These results hold something that the page did not expect."), fold("Details", false, () => plainText("Details", error.stack))],
    link("/", "Go to the start"))];
}

function warningCard(warnings) {
  return warnings.length > 0 && set(h("section.card.warn.alert", h("h2", "Some of the results are damaged"),
    h("p", "The pages show the rest. This is left out:"), h("ul", warnings.map((warning) => h("li", warning)))), { role: "note" });
}

const bar = { where: h("span.where"), tabs: set(h("nav.tabs"), { "aria-label": "Sections" }), notice: set(h("p.notice"), { role: "status" }) };
const main = h("main");
// The view that is shown, how many drawings have begun, and whether the link that was last followed leads back.
let current = null, drawings = 0, isReturn = false;

// draw shows the page for the address. If it does so again, the reader keeps their place.
async function draw({ again = false, indexes } = {}) {
  const drawing = ++drawings;
  main.ariaBusy = true;
  let view = null, content, index = null;
  try {
    if (current && !again) await loadSite();
    view = new View(location.hash, indexes);
    if (view.kind) index = await view.indexOf();
    content = await pageFor(view)(view);
  } catch (error) {
    view ??= new View(location.hash);
    view.failed = !(error instanceof NotFound);
    if (drawing === drawings && again && view.failed && !current.failed) {
      [main.ariaBusy, current.hash, current.stale] = [false, location.hash, true];
      bar.notice.textContent = visible(error.message);
      return;
    }
    content = failurePage(error);
    view.lost = true;
  }
  if (drawing !== drawings) return;
  const stays = again && current.lost === view.lost, seen = history.state?.seen || isReturn;
  const place = stays ? currentPlace() : seen && recall("sessionStorage", location.pathname + view.address);
  const pressed = document.activeElement.closest(".pager") && document.activeElement.getAttribute("aria-keyshortcuts");
  if (!view.lost) history.replaceState({ seen: true }, "", `#${view.address}`);
  [current, isReturn, view.hash] = [view, false, location.hash];
  bar.tabs.replaceChildren(...(index ? tabs(view, index) : []));
  bar.where.replaceChildren(h("span", trail(view)));
  bar.notice.textContent = "";
  const fresh = h("div", warningCard([...(index?.warnings ?? []), ...view.warnings]), content);
  if (stays) replaceContent(main, fresh);
  else main.replaceChildren(...fresh.childNodes);
  main.ariaBusy = false;
  document.title = `${main.querySelector("h1").textContent} · branchflip`;
  if (!stays) (main.querySelector(`.pager [aria-keyshortcuts="${pressed}"]`) ?? main.querySelector("h1")).focus({ preventScroll: true });
  if (place) return restorePlace(place);
  scrollTo(0, 0);
  view.shown?.();
}

// catchUp redraws a page whose data has changed.
async function catchUp() {
  const drawing = drawings;
  const undisturbed = () => drawing === drawings && main.ariaBusy === "false" && location.hash === current.hash;
  try {
    const outdated = !document.hidden && (await current.outdated());
    const copying = outdated && !getSelection().isCollapsed && !document.activeElement.matches("input");
    if (outdated && !copying && undisturbed()) await draw({ again: true });
    else bar.notice.textContent = copying ? "Updates wait while text is selected." : "";
  } catch (error) {
    bar.notice.textContent = current.failed ? "" : visible(error.message);
  }
}

// refresh takes at most a tenth of the time.
async function refresh() {
  const started = performance.now();
  await catchUp();
  setTimeout(refresh, Math.max(REFRESH_MS, Math.min(10 * (performance.now() - started), 60000)));
}

function leave() {
  if (current && !current.lost) memorize("sessionStorage", location.pathname + current.address, currentPlace());
}

// Going through items takes no steps in the history, so Back leads to their list.
function onClick(event) {
  const anchor = event.target.closest("a");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  isReturn = "returns" in anchor.dataset;
  if ("replaces" in anchor.dataset) {
    event.preventDefault();
    location.replace(anchor.href);
  }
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
  const root = document.documentElement, chosen = recall("localStorage", "theme");
  if (chosen) root.dataset.theme = chosen;
  return shortcut("t", set(button("◐", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    memorize("localStorage", "theme", (root.dataset.theme = dark ? "light" : "dark"));
  }), { "aria-label": "Switch between light and dark" }));
}

function start() {
  const home = (...children) => set(h("a", children), { href: site ? "#/" : "/" });
  document.body.append(h("header.bar", h("div", set(home("branch", h("b", "flip")), { class: "brand" }), bar.where, bar.tabs, themeButton())), main);
  if (!site) { // the server has nothing at this path
    fill(main, notFoundPage(home("Go to the start"))).ariaBusy = false;
    document.title = "Page not found · branchflip";
    return;
  }
  const keys = [["/", "search"], ["j k", "rows"], ["n p", "next, previous"], ["u", "up to the list"], ["1–5", "sections"], ["t", "theme"]];
  document.body.append(bar.notice, h("footer", keys.map(([key, meaning]) => h("span.key", h("kbd", key), " ", meaning)),
    site.exported && h("span.exported", `Exported on ${moment(site.exported)}`)));
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => {
    leave();
    draw();
  });
  addEventListener("pagehide", leave);
  addEventListener("click", onClick);
  addEventListener("keydown", onKey);
  draw().then(() => site.server && setTimeout(refresh, REFRESH_MS));
}
