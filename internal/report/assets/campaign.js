// A campaign, its findings, and a FuzzBench experiment of many campaigns.

const SHOWN_BLOCKERS = 10;

function blockerTable(view, blockers, most, numbers, place) {
  return table(["Branch", "Function", "Place", "#Regions behind it", ""], blockers.map((b) => [
    h("span.subject", Object.hasOwn(numbers, b.id) ? link(view.route("question", numbers[b.id]), h("code", b.condition)) : h("code", b.condition), " ", wanted(b.want)),
    h("code", b.function), place(b.file, b.line), whole(b.unlocks), meter(b.unlocks / most, "warn")]));
}

function blockerCard(view, { snapshot, numbers }, place) {
  // The labels of one switch can block the same code, so each function comes once at first.
  const blockers = snapshot?.blockers ?? [];
  const first = blockers.filter((b) => b === blockers.find((other) => other.function === b.function)).slice(0, SHOWN_BLOCKERS);
  const rest = blockers.filter((b) => !first.includes(b));
  const rows = (some) => blockerTable(view, some, blockers[0].unlocks, numbers, place);
  return card("Branches that block the most code",
    blockers.length ? rows(first) : note("None is known."),
    rest.length > 0 && fold(`${rest.length} more`, false, () => rows(rest)));
}

function campaignTiles({ snapshot, totals, usage, coverage }, findings) {
  const now = snapshot?.coverage ?? coverage.at(-1) ?? { total: 0, seeds: 0 };
  return tiles(
    ["Branch outcomes", whole(now.total), `+${whole(now.total - now.seeds)} since the seeds`],
    ["Solve rate", percent(totals.solved / totals.questions), `${whole(totals.solved)} of ${plural(totals.questions, "question")}`],
    ["Replies", whole(totals.replies), `${whole(snapshot?.seeds_offered ?? totals.accepted)} given to the fuzzer`],
    ["Tokens", compact(totals.tokens), totals.tokens
      ? `${compact(usage.completion_tokens)} in replies${usage.estimated ? ", estimated" : ""}${usage.cost ? `; cost ${usage.cost.toPrecision(3)}` : ""}` : "none spent"],
    ["Findings", whole(findings.length), snapshot?.executions ? `in ${compact(snapshot.executions)} executions` : null]);
}

function askCard({ snapshot }) {
  const kinds = Object.entries(snapshot?.asks ?? {}).sort(([, a], [, b]) => b.new_outcomes - a.new_outcomes);
  return kinds.length > 0 && card("Kinds of ask", table(["Kind", "#Requests", "#Tokens", "#New outcomes", "#Per 1,000 tokens"], kinds.map(([kind, y]) =>
    [kind, whole(y.requests), whole(y.tokens), whole(y.new_outcomes), y.tokens ? (1000 * y.new_outcomes / y.tokens).toFixed(1) : "–"])));
}

async function campaignPage(view) {
  const data = await view.load("overview"), findings = await view.load("findings"), place = await placeLinker(view);
  const { snapshot, totals, statuses } = data, until = Math.max(totals.seconds, snapshot?.seconds ?? 0);
  const series = (name, tone, field) => ({ name, tone, value: (point) => point[field] });
  const fromZero = (points, zero) => (points.length ? [{ ...points[0], seconds: 0, ...zero }, ...points] : []);
  const coverage = fromZero(snapshot?.coverage.total ? [...data.coverage, { ...snapshot.coverage, seconds: until }] : data.coverage, { fuzzer: 0, model: 0 });
  const progress = fromZero(data.progress, { questions: 0, solved: 0, accepted: 0, tokens: 0 });
  const models = data.models ?? (snapshot ? [snapshot.model] : []), builtin = models.filter((name) => name.startsWith("builtin (")).length;
  const solver = builtin === 0 ? "Model" : builtin === models.length ? "Built-in solver" : "Model and built-in solver";
  return [
    heading(snapshot ? `Campaign on ${snapshot.target}` : "Campaign",
      badge(data.running ? "running" : snapshot?.state === "stopped" ? "stopped" : "interrupted"), models.join(", "), duration(until), data.running && snapshot.state),
    snapshot?.model_error && card("The model fails", h("p", snapshot.model_error)),
    campaignTiles(data, findings),
    card("Branch outcomes, by who had them first", timeChart("Branch outcomes over time", coverage,
      [series("Seeds", "plain", "seeds"), series("Fuzzer", "info", "fuzzer"), series(solver, "model", "model")], { stacked: true, widest: 1120, height: 230, until })),
    askCard(data),
    h("div.columns",
      card("Questions", timeChart("Questions over time", progress, [series("Asked", "plain", "questions"), series("Solved", "good", "solved")], { until })),
      card("Replies", totals.asks > 0 && [legend(STATUSES.filter((s) => statuses[s]).map((s) => [statusTone(s), s, whole(statuses[s])])), statusBar(statuses)],
        totals.tokens > 0
          ? timeChart("Tokens over time", progress, [series("Tokens", "model", "tokens")], { until, height: 150 })
          : timeChart("Replies over time", progress, [series("Given to the fuzzer", "model", "accepted")], { until, height: 150 }))),
    blockerCard(view, data, place),
    card("Findings", findingTable(view, findings))];
}

function findingTable(view, findings) {
  if (!findings.length) return note("None.");
  return table(["Finding", "Status", "Found by", "When", "#Input"], findings.map((f, n) =>
    [link(view.route("finding", n), f.title), badge(f.status), f.found_by, muted(new Date(f.found).toLocaleString()), plural(f.size, "byte")]));
}

async function findingsPage(view) {
  const findings = await view.load("findings");
  return [heading("Findings", plural(findings.length, "bug")), card(null, findingTable(view, findings))];
}

async function findingPage(view) {
  const { finding, input, log } = await view.load("finding", view.number), place = await placeLinker(view);
  return [
    heading(finding.title, badge(finding.status), finding.target, `found by ${finding.found_by}`, h("code", finding.id)),
    h("div.columns",
      card("Stack", finding.message && h("p", finding.message),
        table(["#", "Function", "Place"], (finding.stack ?? []).map((frame, n) => [n, h("code", frame.function), frame.file && place(frame.file, frame.line)]))),
      card(["Input ", muted(plural(finding.size, "byte"), finding.first_size > finding.size && `, minimised from ${whole(finding.first_size)}`)],
        input ? showInput("Input", input) : note("Its file cannot be shown."),
        finding.command && [h("h4", "To see it again, with the input for @@"), plainText("Command", finding.command)])),
    log && card("Report", plainText("Report", log))];
}

function trialRows(summary, most) {
  const folder = (id) => `${summary.benchmark}-${summary.fuzzer}/trial-${id}/results`;
  const name = (id) => {
    const part = site.parts.findIndex((p) => p.trial && p.path.startsWith(summary.home) && `/${p.path}`.endsWith(`/${folder(id)}`));
    return part < 0 ? `Trial ${id}` : link(`/${part}`, `Trial ${id}`);
  };
  return [
    ...summary.trials.map((t) => [name(t.id), whole(t.asked_cnt), whole(t.asked_cnt - t.dup_asked_cnt), whole(t.answered_cnt), meter(t.answered_cnt / most, "good"),
      percent(t.answered_cnt / (t.asked_cnt - t.dup_asked_cnt)), whole(t.reanswered_cnt)]),
    ...summary.missing_trials.map((id) => [name(id), "–", "–", "–", muted("no statistics"), "–", "–"])];
}

async function fuzzbenchPage(view) {
  const { benchmarks, warnings } = await view.load("overview"), home = site.parts[view.part].path.replace(/^\.$/, "");
  const trials = benchmarks.flatMap((b) => b.trials), sum = (field) => total(trials.map((t) => t[field]));
  const questions = sum("asked_cnt") - sum("dup_asked_cnt"), missing = total(benchmarks.map((b) => b.missing_trials.length));
  return [
    heading("FuzzBench experiment", plural(new Set(benchmarks.map((b) => b.benchmark)).size, "benchmark")),
    tiles(["Trials", whole(trials.length), missing > 0 && `and ${whole(missing)} without statistics`], ["Replies", whole(sum("asked_cnt"))],
      ["Solve rate", percent(sum("answered_cnt") / questions), `${whole(sum("answered_cnt"))} of ${plural(questions, "question")}`]),
    warnings && card("Warnings", warnings.map((warning) => h("p", warning))),
    benchmarks.map((b) => card([b.benchmark, " ", muted(b.fuzzer, b.trials.length > 0 && ` · median ${whole(b.median_answered)} solved`)],
      table(["Trial", "#Replies", "#Questions", "#Solved", "", "#Solve rate", "#On a repeat"],
        trialRows({ ...b, home }, greatest(b.trials.map((t) => t.answered_cnt))))))];
}
