// Findings: their list, and the page of one.

// withRoutes gives the findings of a part the routes to their pages.
const withRoutes = (findings, key) => findings.map((f, n) => ({ ...f, route: routeOf(key, "finding", n, { id: f.id }) }));
const targetsOf = (finding) => [finding, ...(finding.also ?? [])].map((f) => f.target).join(", ");

function findingTable(findings) {
  if (!findings.length) return note("None.");
  const several = new Set(findings.map(targetsOf)).size > 1;
  return table(["Finding", "Status", ...(several ? ["Target"] : []), "Found by", "When", "#Input"], findings.map((f) => [
    link(f.route, f.title), badge(f.status), ...(several ? [targetsOf(f)] : []), f.found_by, muted(moment(f.found)), plural(f.size, "byte")]));
}

async function findingsPage(view) {
  const findings = await view.load("findings");
  return [heading("Findings", plural(findings.length, "finding")), card(null, findingTable(withRoutes(findings, view.key)))];
}

function download(name, input) {
  const address = URL.createObjectURL(new Blob([bytesOf(input.b64)], { type: "application/octet-stream" }));
  set(h("a"), { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60000);
}

const CAVEATS = new Map(Object.entries({
  flaky: "The fuzzer reported this failure, but its input alone has never shown it.",
  fixed: "Its inputs passed when they were last replayed, so the command no longer fails.",
}));

function reproduceCard({ finding, input, replay }) {
  const isWhole = input && atob(input.b64).length === input.size;
  return card("Reproduce it", CAVEATS.has(finding.status) && h("p", CAVEATS.get(finding.status)),
    finding.command ? plainText("Command", finding.reproduce) : note("No command is recorded."),
    h("div.actions", finding.command && copyButton("Copy the command", finding.reproduce),
      isWhole && button("Download the input", () => download(`finding-${finding.id}`, input)),
      muted(finding.command?.startsWith("branchflip ") ? "Run it in the project's directory. " : "The command runs outside the sandbox. ", isWhole ? "On another machine, run your own build on the download." : input && "The input is too large to download from here.")),
    replay && [h("p", "That command leaves out the target's env and ld_preload, which may hold secrets. In the project, this one applies them:"), plainText("Replay", replay)],
    (finding.denied ?? []).map((denial) => note(denial)));
}

function excerptBox({ file, line, first, lines }) {
  return codeBox("Source", tokenize(lines.join("\n"), languageOfFile(file)).map((pieces, i) =>
    h(first + i === line ? "span.row.target" : "span.row", h("span.count", first + i), h("span.text", paint(pieces)))), ".source.excerpt");
}

// stackCards shows the frames beside the source of one of them. A place leads to the coverage of its file, if the report has that.
function stackCards(view, { finding, excerpts, blamed }, sourceRoute) {
  const stack = finding.stack ?? [], frames = finding.origin ? [...stack, finding.origin] : stack;
  const excerptOf = (frame) => excerpts?.find((e) => e.file === frame?.file && e.line === frame.line);
  const chosen = view.query.frame ? Number(view.query.frame) : frames.findIndex((f) => f.file === blamed.file && f.line === blamed.line);
  const excerpt = excerptOf(frames[chosen]);
  const row = (frame, n) => {
    const here = excerptOf(frame) && view.route("finding", view.number, { id: finding.id, frame: String(n) }), name = h("code", frame.function);
    const showing = (...children) => set(replacing(link(here, children)), n === chosen ? { "aria-current": "true" } : {});
    const listed = frame.file && sourceRoute(frame.file, frame.line), place = frame.file && placeText(frame.file, frame.line);
    return [muted(n < stack.length ? n : finding.kind.includes("free") ? "freed" : "allocated"), here ? showing(name) : name,
      place && set(listed ? link(listed, place) : here ? showing(place) : muted(place), { title: visible(frame.file) })];
  };
  const source = excerpt && card([h("code", frames[chosen].function), " ", muted(placeText(excerpt.file, excerpt.line))], excerptBox(excerpt));
  if (view.query.frame) view.shown = () => source?.scrollIntoView({ block: "nearest" });
  return h(source ? "div.columns" : "div", card("Stack", finding.message && finding.message !== finding.kind && h("p", finding.message),
    frames.length ? table(["#", "Function", "Place"], frames.map(row)) : note("None was printed.")), source);
}

async function findingPage(view) {
  const ids = (await view.load("findings")).map((f) => f.id);
  view.pin(ids);
  const evidence = await view.load("finding", view.number), { finding, input, log, warning } = evidence;
  if (finding.id !== view.query.id) throw new Error("The findings have just changed.");
  if (warning) view.warnings.push(warning);
  return [
    itemHeading(returning(link(view.route("findings"), "‹ Findings")), itemPager(view.number, ids.length, (n) => view.route("finding", n, { id: ids[n] })),
      heading(finding.title, badge(finding.status), targetsOf(finding), `found by ${finding.found_by} on ${moment(finding.found)}`, h("code", finding.id))),
    reproduceCard(evidence), stackCards(view, evidence, await sourceRouter(view)),
    card(["Input ", muted(plural(finding.size, "byte"), finding.first_size > finding.size && `, minimised from ${whole(finding.first_size)}`)],
      input ? showInput("Input", input) : note("Its file cannot be shown.")),
    log && card("Report", plainText("Report", log))];
}
