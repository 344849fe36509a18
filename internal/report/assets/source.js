// Source coverage: the files, and one file some hundred lines at a time.

const LINES_PER_PAGE = 500;
const SHOWN_MATCHES = 30;

// The path of a build's copy of a file ends in that of the original. Older results list only the copy.
const COPY = /\/\.branchflip\/build(?:\/[^/]+){3}(\/.*)/;

// sourceRouter returns a function that gives the route to a place in the source, or null if the report lacks that file.
async function sourceRouter(view) {
  const files = (await view.optional("sources"))?.files ?? [], names = shortNames(files);
  const only = (matches) => (files.filter(matches).length === 1 ? files.findIndex(matches) : -1);
  return (path, line) => {
    let n = files.findIndex((file) => file.built === path || file.file === path);
    if (n < 0) n = only((file) => (path.startsWith("/") ? COPY.test(file.built) && path.endsWith(COPY.exec(file.built)[1]) : file.file.endsWith(`/${path}`)));
    return n < 0 ? null : view.route("source", n, { id: names[n], line: line || 1 });
  };
}

// placeLinker returns a function that shows a place in the source, as a link if the report has that file.
async function placeLinker(view) {
  const routeTo = await sourceRouter(view);
  return (path, line) => {
    const route = routeTo(path, line), text = placeText(path, line);
    return set(route ? link(route, text) : muted(text), { title: visible(path) });
  };
}

// shortNames leaves out the directory that all the files share.
function shortNames(files) {
  let shared = files[0]?.file.replace(/[^/]*$/, "") ?? "";
  while (!files.every((file) => file.file.startsWith(shared))) shared = shared.replace(/[^/]*\/$/, "");
  return files.map((file) => file.file.slice(shared.length));
}

const RATIOS = [["Branch outcomes", "branches"], ["Lines", "lines"], ["Functions", "functions"]];

function coverageTiles(summary) {
  return tiles(...RATIOS.map(([label, key]) =>
    [label, percent(summary[key].covered / summary[key].total), `${whole(summary[key].covered)} of ${whole(summary[key].total)}`]));
}

async function sourcesPage(view) {
  const { files, total: sum } = await view.load("sources"), names = shortNames(files), search = view.query.q ?? "";
  const ratio = ({ covered, total: all }) => [[percent(covered / all), h("small.muted", `${whole(covered)} of ${whole(all)}`)], meter(covered / all, "good")];
  const shown = [...files.keys()].filter((n) => names[n].toLowerCase().includes(search.toLowerCase()));
  return [heading("Source coverage", plural(files.length, "file"), "counts as llvm-cov gives them"), coverageTiles(sum),
    card(null, h("div.controls", searchBox("File", search, view.choice("q"))), shown.length === 0 ? note("No file matches.") :
      table(["File", ...RATIOS.flatMap(([label]) => [`#${label}`, ""])], shown.map((n) =>
        [link(view.route("source", n, { id: names[n] }), names[n]), ...RATIOS.flatMap(([, key]) => ratio(files[n][key]))])))];
}

// The compiler has ruled out a side whose count is -1.
const lacksOutcome = ([, , , yes, no]) => yes === 0 || no === 0;
const isOneSided = (branch) => lacksOutcome(branch) && (branch[3] > 0 || branch[4] > 0);

function outcomes([, , , yes, no]) {
  const side = (name, count) => count >= 0 && set(h(count ? "span.taken" : "span.untaken", `${name[0].toUpperCase()} ${compact(count)}`), { title: `${name}: ${whole(count)}` });
  return h("span.outcomes", side("true", yes), side("false", no));
}

function sourceLines(file, syntax, first, target, to) {
  const last = Math.min(first + LINES_PER_PAGE, file.text.length), opening = endsInComment(file.text.slice(0, first).join("\n"), syntax) ? "/*\n" : "\n";
  const branches = file.branches.filter(([line]) => line > first && line <= last);
  return tokenize(opening + file.text.slice(first, last).join("\n"), syntax).slice(1).map((pieces, i) => {
    const number = first + i + 1, count = file.counts[number - 1], here = branches.filter(([line]) => line === number);
    const marks = here.filter(isOneSided).map(([, start, end]) => ({ start, end, kind: "partial" }));
    const state = count < 0 ? "" : count === 0 ? ".unrun" : marks.length ? ".partly" : ".run";
    return h(`span.row${state}${number === target ? ".target" : ""}`,
      set(replacing(link(to(number), number)), { tabindex: -1 }), h("span.count", count >= 0 && compact(count)),
      h("span.text", paint(pieces, marks), count !== 0 && here.map(outcomes)));
  });
}

// sourceMatches finds a line by its number, or else functions by name and lines by their text.
function sourceMatches(file, search, to) {
  const text = search.trim().toLowerCase(), found = [];
  if (!text) return null;
  if (/^\d+$/.test(text) && file.text[text - 1] !== undefined) found.push([Number(text), file.text[text - 1], file.counts[text - 1]]);
  found.push(...file.functions.filter((f) => f.name.toLowerCase().includes(text)).slice(0, SHOWN_MATCHES).map((f) => [f.line, `function ${f.name}`, f.count]));
  for (let i = 0; i < file.text.length && found.length < SHOWN_MATCHES; i++) {
    if (file.text[i].toLowerCase().includes(text)) found.push([i + 1, file.text[i], file.counts[i]]);
  }
  return found.length
    ? table(["#Line", "Text", "#Count"], found.map(([line, what, count]) => [link(to(line), line), h("code", what.trim().slice(0, 160)), count >= 0 && whole(count)]))
    : note("Nothing matches.");
}

async function sourcePage(view) {
  const { files } = await view.load("sources");
  view.pin(shortNames(files));
  const file = await view.load("source", view.number), { id, line, from, q = "" } = view.query;
  const within = (text) => Math.max(0, Math.min(Math.floor(Number(text)) || 0, file.text.length));
  const target = within(line), to = (number) => view.route("source", view.number, { id, line: number });
  // A line that is asked for has some of its surroundings, and the pages around it follow on from there.
  const first = from ? Math.max(0, within(from) - (within(from) === file.text.length)) : target > LINES_PER_PAGE - 50 ? target - 100 : 0;
  const last = Math.min(first + LINES_PER_PAGE, file.text.length);
  const step = (key, text, route) => (route ? shortcut(key, replacing(link(route, text))) : muted(text));
  const turn = (key, text, start, possible) => step(key, text, possible && view.route("source", view.number, { id, from: start }));
  const jump = (key, text, branch) => step(key, text, branch && to(branch[0]));
  const oneSided = file.branches.filter(isOneSided), at = target || first;
  const pages = () => h("nav.pager", turn("p", "← Earlier", Math.max(0, first - LINES_PER_PAGE), first > 0),
    h("span", `Lines ${whole(first + 1)} to ${whole(last)} of ${whole(file.text.length)}`), turn("n", "Later →", last, last < file.text.length));
  view.shown = () => main.querySelector(".target")?.scrollIntoView({ block: "center" });
  return [
    heading(id, plural(oneSided.length, "one-sided branch", "one-sided branches")), coverageTiles(files[view.number]),
    card(null, file.text.length === 0 ? note("The source was missing, or larger than 64 MiB. A target's file_path_prefix says where it lies now.") : [
      h("div.controls.sticky", searchBox("Function, text or line", q, view.choice("q")),
        h("nav.pager", jump("[", "← [", oneSided.findLast(([n]) => n < at)), h("span", "One-sided branch"), jump("]", "] →", oneSided.find(([n]) => n > at))),
        pages(), h("div.matches", sourceMatches(file, q, to))),
      codeBox("Source", sourceLines(file, languageOfFile(id), first, target, to), ".source"), pages()])];
}
