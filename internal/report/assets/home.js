// The start page of a report with several results.

// comparisons has a card for each set of finished evaluations with the same questions and preset.
function comparisons(results) {
  const groups = new Map();
  for (const result of results.filter((r) => r.kind === "evaluation" && r.data.summary?.questions === r.data.settings.questions)) {
    const key = `${result.data.settings.questions_sha256} ${result.data.settings.preset}`;
    groups.set(key, [...(groups.get(key) ?? []), result]);
  }
  return [...groups.values()].filter((group) => group.length > 1).map((group) => {
    const { settings } = group[0].data, rowsOf = (r) => withLift(r.data.summary.overall);
    const namesakes = (r) => group.filter((other) => other.data.settings.model === r.data.settings.model).length > 1;
    const models = group.map((r) => ({ ...rowsOf(r)[0], route: routeOf(partKey(r.part)), label: rowsOf(r)[0].label + (namesakes(r) ? ` in ${r.path}` : "") }));
    const baselines = new Map(group.flatMap((r) => rowsOf(r).slice(1)).sort((a, b) => a.samples - b.samples).map((row) => [row.solver, row]));
    return card([`Models side by side on ${Object.keys(settings.targets ?? {}).join(", ")} `, muted(`the same ${plural(settings.questions, "question")}`)],
      passTable([...models, ...baselines.values()], false),
      h("div.actions", link(routeOf("compare", "overview", undefined, { a: partKey(group[0].part), b: partKey(group[1].part) }), "Compare them question by question")));
  });
}

function headline({ kind, data }) {
  switch (kind) {
    case "campaign":
      return `${data.snapshot?.target ?? "A campaign"}: ${data.snapshot?.model === "" ? `${compact(data.snapshot.executions ?? 0)} executions`
        : `${plural(data.now.total, "branch outcome")}, ${whole(data.now.model)} of them from replies`}, ${plural(data.snapshot?.bugs ?? 0, "finding")}`;
    case "auto run":
      return `${data.project}: ${plural(data.harnesses?.length ?? 0, "harness", "harnesses")}, ${plural(data.covered_lines, "line")} covered, ${plural(data.findings?.length ?? 0, "finding")}`;
    case "findings":
      return `${plural(data.length, "finding")}, ${whole(data.filter((f) => f.status === "open").length)} open`;
    case "evaluation":
      return `${data.settings.model}: ${data.summary ? `pass@1 ${percent(data.summary.overall.solvers[0].pass_at_k[0].value)}` : "unfinished"} on ${plural(data.settings.questions, "question")}`;
    case "dataset":
      return `${data.manifest.targets.map((t) => t.name).join(", ")}: ${plural(total(Object.values(data.manifest.splits).map((s) => s.rows)), "question")}`;
    case "harness experiment":
      return `${data.settings.model}: an accepted harness for ${whole(data.functions.filter((f) => f.accepted).length)} of ${plural(data.functions.length, "function")}`;
    case "agent run":
      return `${data.project}: ${plural(acceptedOf(data.result).length, "accepted harness", "accepted harnesses")}`;
    default:
      return plural(total(data.benchmarks.map((b) => b.trials.length)), "trial");
  }
}

// overviewsOf gives some parts their data, or else the failure to load it.
function overviewsOf(view, wanted) {
  return Promise.all(partsWhere(wanted).map((p) => view.load(p.kind === "findings" ? "findings" : "overview", 0, p.part)
    .then((data) => ({ ...p, data }), (error) => ({ ...p, failure: error.message }))));
}

async function homePage(view) {
  const results = await overviewsOf(view, (p) => !p.parent), shown = results.filter((r) => r.data), compared = comparisons(shown);
  for (const { part } of shown) view.warnings.push(...((await view.indexOf(part)).warnings ?? []));
  return [heading(site.name, plural(results.length, "result")),
    card(null, table(["Directory", "Kind", "In short"], results.map((r) =>
      [link(routeOf(partKey(r.part)), r.path), [badge(r.kind), " ", r.data?.running && runState(r.data)], r.data ? headline(r) : [badge("unreadable", "bad"), " ", r.failure]])),
    compared.length === 0 && shown.filter((r) => r.kind === "evaluation").length > 1 && h("div.actions", link(routeOf("compare"), "Compare two evaluations question by question"))),
    shown.filter((r) => r.kind === "findings").map((r) => card(["Findings ", muted(r.path)], findingTable(withRoutes(r.data, partKey(r.part))))), compared];
}
