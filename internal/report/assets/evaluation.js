// An evaluation, and the start page, which compares several.

// passTable compares solvers by the least and the greatest k that all of them have.
// Counts of solved questions compare only within one evaluation.
function passTable(rows, withCounts) {
  const shared = rows[0].pass_at_k.map((p) => p.k).filter((k) => rows.every((row) => row.pass_at_k.some((p) => p.k === k)));
  const ks = [...new Set([shared[0], shared.at(-1)])], at = (row, k) => row.pass_at_k.find((p) => p.k === k);
  const most = Math.min(1, Math.ceil(10 * greatest(rows.map((row) => at(row, ks.at(-1)).high))) / 10) || 1;
  return [
    table(["Solver", ...ks.flatMap((k) => [`#pass@${k}`, `0 to ${percent(most, 0)}`]), "#Reward", ...(withCounts ? ["#Solved", "#Alone"] : [])], rows.map((row) => [
      row.solver === "model" ? h("b", row.route ? link(row.route, row.label) : row.label) : row.label,
      ...ks.flatMap((k) => {
        const p = at(row, k);
        return [[h("b", percent(p.value)), h("small.muted", `${(100 * p.low).toFixed(1)}–${(100 * p.high).toFixed(1)}`)], interval(p, most, row.solver === "model" ? "model" : "plain")];
      }),
      row.mean_reward.toFixed(3), ...(withCounts ? [whole(row.solved), whole(row.solved_alone)] : [])])),
    note("Bars are 95% intervals.", withCounts && " Alone: questions that no other row solved.")];
}

// statusTable takes pairs of a solver and its counts by status.
function statusTable(rows) {
  const shown = STATUSES.filter((s, i) => i < 5 || rows.some(([, counts]) => counts[s]));
  return [legend(shown.map((s) => [statusTone(s), s.replace("_", " ")])),
    table(["Solver", "", ...shown.map((s) => `#${capital(s.replace("_", " "))}`)],
      rows.map(([name, counts]) => [name, statusBar(counts), ...shown.map((s) => whole(counts[s] ?? 0))]))];
}

function everyK(rows) {
  return table(["Solver", ...rows[0].pass_at_k.map((p) => `#pass@${p.k}`), "#Crashes", "#Cut short"],
    rows.map((row) => [row.label, ...row.pass_at_k.map((p) => percent(p.value)), whole(row.crashes), whole(row.truncated)]));
}

async function evaluationPage(view) {
  const { settings, summary, statuses } = await view.load("overview"), overall = summary?.overall, own = overall?.solvers[0];
  const unfinished = (summary?.questions ?? 0) < settings.questions, spent = summary?.spent;
  const rate = (p) => [`pass@${p.k}`, percent(p.value), `${percent(p.low)} to ${percent(p.high)}`];
  return [
    heading(`Evaluation of ${settings.model}`, unfinished && badge("unfinished"), Object.keys(settings.targets ?? {}).join(", "), plural(settings.questions, "question"),
      `${plural(settings.samples, "sample")} each`, `${settings.preset} preset`, settings.temperature !== null && `temperature ${settings.temperature}`),
    unfinished && note(summary ? `These figures cover ${whole(summary.questions)} of the questions.` : "Pass rates appear when the run ends."),
    summary && [
      tiles(rate(own.pass_at_k[0]), own.pass_at_k.length > 1 && rate(own.pass_at_k.at(-1)), ["Solved", whole(own.solved), `of ${plural(overall.questions, "question")}`],
        ["Mean reward", own.mean_reward.toFixed(3), "of 2 at most"],
        ["Tokens", compact(tokensOf(spent)), `${compact(spent.completion_tokens)} in replies${spent.cost ? `; cost ${spent.cost.toPrecision(3)}` : ""}`]),
      (summary.targets.length > 1 ? [overall, ...summary.targets] : summary.targets).map((t) =>
        card([t.target ?? "All targets", " ", muted(plural(t.questions, "question"))], passTable(t.solvers, true), fold("Every k", false, () => everyK(t.solvers))))],
    card("What the replies did", statusTable(unfinished ? Object.entries(statuses) : overall.solvers.map((row) => [row.label, row.statuses])))];
}

// comparisons has a card for each set of finished evaluations with the same questions and preset.
function comparisons(results) {
  const groups = new Map();
  for (const result of results.filter((r) => r.kind === "evaluation" && r.data.summary?.questions === r.data.settings.questions)) {
    const key = `${result.data.settings.questions_sha256} ${result.data.settings.preset}`;
    groups.set(key, [...(groups.get(key) ?? []), result]);
  }
  return [...groups.values()].filter((group) => group.length > 1).map((group) => {
    const { settings } = group[0].data, rowsOf = (r) => r.data.summary.overall.solvers;
    const namesakes = (r) => group.filter((other) => other.data.settings.model === r.data.settings.model).length > 1;
    const models = group.map((r) => ({ ...rowsOf(r)[0], route: `/${r.part}`, label: rowsOf(r)[0].label + (namesakes(r) ? ` in ${r.path}` : "") }));
    const baselines = new Map(group.flatMap((r) => rowsOf(r).slice(1)).sort((a, b) => a.samples - b.samples).map((row) => [row.solver, row]));
    return card([`Models side by side on ${Object.keys(settings.targets ?? {}).join(", ")} `, muted(`the same ${plural(settings.questions, "question")}`)],
      passTable([...models, ...baselines.values()], false));
  });
}

function headline({ kind, data }) {
  switch (kind) {
    case "campaign":
      return `${data.snapshot?.target ?? "A campaign"}: ${plural(data.coverage.at(-1)?.total ?? 0, "branch outcome")}, ${whole(data.totals.solved)} of ${plural(data.totals.questions, "question")} solved`;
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

async function homePage(view) {
  const listed = site.parts.map((p, part) => ({ ...p, part })).filter((p) => !p.trial);
  const results = await Promise.all(listed.map(async (p) => ({ ...p, data: await view.load("overview", 0, p.part) })));
  return [heading(site.name, plural(results.length, "result")),
    card(null, table(["Directory", "Kind", "In short"], results.map((r) => [link(`/${r.part}`, r.path), [badge(r.kind), " ", r.data.running && badge("running")], headline(r)]))),
    comparisons(results)];
}
