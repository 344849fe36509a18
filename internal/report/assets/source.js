// Source coverage: the files, and one file some hundred lines at a time.

const LINES_PER_PAGE = 500;
const SHOWN_MATCHES = 30;

// placeLinker returns a function that shows a place in the source, as a link if the report has that file.
async function placeLinker(view) {
  const files = (await view.load("sources"))?.files ?? [];
  return (path, line) => {
    const n = files.findIndex((file) => file.built === path || file.file === path), text = baseName(path) + (line ? `:${line}` : "");
    return set(n < 0 ? muted(text) : link(view.route("source", n, { line: line || 1 }), text), { title: visible(path) });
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
  const { files, total: sum } = await view.load("sources"), names = shortNames(files), results = h("div");
  const ratio = ({ covered, total: all }) => [[percent(covered / all), h("small.muted", `${whole(covered)} of ${whole(all)}`)], meter(covered / all, "good")];
  const update = () => {
    const shown = [...files.keys()].filter((n) => names[n].toLowerCase().includes((view.query.get("q") ?? "").toLowerCase()));
    results.replaceChildren(shown.length
      ? table(["File", ...RATIOS.flatMap(([label]) => [`#${label}`, ""])], shown.map((n) => [link(view.route("source", n), names[n]), ...RATIOS.flatMap(([, key]) => ratio(files[n][key]))]))
      : note("No file matches."));
  };
  update();
  return [heading("Source coverage", plural(files.length, "file"), "counts as llvm-cov gives them"), coverageTiles(sum),
    card(null, h("div.controls", searchBox("File", view.query.get("q") ?? "", (value) => {
      view.remember("q", value);
      update();
    })), results)];
}

// The compiler has ruled out a side whose count is -1.
const lacksOutcome = ([, , , yes, no]) => yes === 0 || no === 0;
const isOneSided = (branch) => lacksOutcome(branch) && (branch[3] > 0 || branch[4] > 0);

function outcomes([, , , yes, no]) {
  const side = (name, count) => count >= 0 && set(h(count ? "span.taken" : "span.untaken", `${name[0].toUpperCase()} ${compact(count)}`), { title: `${name}: ${whole(count)}` });
  return h("span.outcomes", side("true", yes), side("false", no));
}

function sourceLines(view, file, first, target) {
  const last = Math.min(first + LINES_PER_PAGE, file.text.length), opening = endsInComment(file.text.slice(0, first).join("\n")) ? "/*\n" : "\n";
  const branches = file.branches.filter(([line]) => line > first && line <= last);
  return tokenize(opening + file.text.slice(first, last).join("\n")).slice(1).map((pieces, i) => {
    const number = first + i + 1, count = file.counts[number - 1], here = branches.filter(([line]) => line === number);
    const marks = here.filter(isOneSided).map(([, start, end]) => ({ start, end, kind: "partial" }));
    const state = count < 0 ? "" : count === 0 ? ".unrun" : marks.length ? ".partly" : ".run";
    return h(`span.row${state}${number === target ? ".target" : ""}`,
      set(link(view.route("source", view.number, { line: number }), number), { tabindex: -1 }), h("span.count", count >= 0 && compact(count)),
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
  const { files } = await view.load("sources"), file = await view.load("source", view.number);
  const target = Math.min(Number(view.query.get("line")) || 0, file.text.length), to = (line) => view.route("source", view.number, { line });
  // A line that is asked for has some of its surroundings, and the pages around it follow on from there.
  const first = view.query.has("from") ? Math.max(0, Number(view.query.get("from")) || 0) : target > LINES_PER_PAGE - 50 ? target - 100 : 0;
  const last = Math.min(first + LINES_PER_PAGE, file.text.length), matches = h("div.matches");
  const turn = (key, text, from, possible) => (possible ? shortcut(key, link(view.route("source", view.number, { from }), text)) : muted(text));
  const jump = (key, text, branch) => (branch ? shortcut(key, link(to(branch[0]), text)) : muted(text));
  const oneSided = file.branches.filter(isOneSided), at = target || first;
  const search = (value) => {
    view.remember("q", value);
    matches.replaceChildren();
    fill(matches, [sourceMatches(file, value, to)]);
  };
  const pages = () => h("nav.pager", turn("p", "← Earlier", Math.max(0, first - LINES_PER_PAGE), first > 0),
    h("span", `Lines ${whole(first + 1)} to ${whole(last)} of ${whole(file.text.length)}`), turn("n", "Later →", last, last < file.text.length));
  fill(matches, [sourceMatches(file, view.query.get("q") ?? "", to)]);
  view.shown = () => main.querySelector(".target")?.scrollIntoView({ block: "center" });
  return [
    heading(shortNames(files)[view.number], plural(oneSided.length, "one-sided branch", "one-sided branches")), coverageTiles(files[view.number]),
    card(null, file.text.length === 0 ? note("The source was missing, or larger than 64 MiB. A target's file_path_prefix says where it lies now.") : [
      h("div.controls.sticky", searchBox("Function, text or line", view.query.get("q") ?? "", search),
        h("nav.pager", jump("[", "← [", oneSided.findLast(([line]) => line < at)), h("span", "One-sided branch"), jump("]", "] →", oneSided.find(([line]) => line > at))), pages(), matches),
      codeBox("Source", sourceLines(view, file, first, target), ".source"), pages()])];
}
