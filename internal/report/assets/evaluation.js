// An evaluation.

// The baselines that see no more of a question than its seed.
const isBlind = (row) => ["seed", "junk", "padded", "constant", "mutation"].includes(row.solver);
const signed = (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(3);
const withLift = ({ solvers: [own, ...baselines], lift }) => [{ ...own, lift }, ...baselines];

// passTable compares solvers by the least and the greatest k that all of them have.
// Counts of solved questions compare only within one evaluation.
function passTable(rows, withCounts) {
  const shared = rows[0].pass_at_k.map((p) => p.k).filter((k) => rows.every((row) => row.pass_at_k.some((p) => p.k === k)));
  const ks = [...new Set([shared[0], shared.at(-1)])], at = (row, k) => row.pass_at_k.find((p) => p.k === k);
  const most = Math.min(1, Math.ceil(10 * greatest(rows.map((row) => at(row, ks.at(-1)).high))) / 10) || 1;
  return [
    table(["Solver", ...ks.flatMap((k) => [`#pass@${k}`, `0 to ${percent(most, 0)}`]), "#Reward", "#Lift", ...(withCounts ? ["#Solved", "#Alone"] : [])], rows.map((row) => [
      row.solver === "model" ? h("b", row.route ? link(row.route, row.label) : row.label) : [row.label, isBlind(row) && h("small.muted", "question-blind")],
      ...ks.flatMap((k) => {
        const p = at(row, k);
        return [[h("b", percent(p.value)), h("small.muted", `${(100 * p.low).toFixed(1)}–${(100 * p.high).toFixed(1)}`)], interval(p, most, row.solver === "model" ? "model" : "plain")];
      }),
      row.mean_reward.toFixed(3), row.lift ? signed(row.lift.value) : "–", ...(withCounts ? [whole(row.solved), whole(row.solved_alone)] : [])])),
    note("Bars are 95% intervals. Lift: what replies earn on their own questions, less what they earn on others. It is 0 for a solver that ignores the question.",
      withCounts && " Alone: questions that no other row solved.")];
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
  const blind = overall?.solvers.filter(isBlind).toSorted((a, b) => b.pass_at_k[0].value - a.pass_at_k[0].value)[0];
  const others = partsWhere((p) => p.kind === "evaluation" && p.part !== view.part);
  return [
    heading(`Evaluation of ${settings.model}`, unfinished && badge("unfinished"), Object.keys(settings.targets ?? {}).join(", "), plural(settings.questions, "question"),
      `${plural(settings.samples, "sample")} each`, `${settings.preset} preset`, settings.temperature !== null && `temperature ${settings.temperature}`),
    others.length > 0 && h("p.facts", "Compare it question by question with", others.map((p) => link(routeOf("compare", "overview", undefined, { a: view.key, b: partKey(p.part) }), p.path))),
    unfinished && note(summary ? `These figures cover ${whole(summary.questions)} of the questions.` : "Pass rates appear when the run ends."),
    summary && [
      tiles(rate(own.pass_at_k[0]), own.pass_at_k.length > 1 && rate(own.pass_at_k.at(-1)),
        blind ? ["Best blind pass@1", percent(blind.pass_at_k[0].value), blind.label] : ["Best blind pass@1", "–", "add --baselines padded,constant"],
        ["Lift", overall.lift ? signed(overall.lift.value) : "–", overall.lift ? `over ${overall.lift.other_reward.toFixed(3)} elsewhere` : "not measured"],
        ["Mean reward", own.mean_reward.toFixed(3), "of 2 at most"],
        ["Tokens", compact(tokensOf(spent)), spending(spent)]),
      (summary.targets.length > 1 ? [overall, ...summary.targets] : summary.targets).map((t) =>
        card([t.target ?? "All targets", " ", muted(plural(t.questions, "question"))], passTable(withLift(t), true),
          t.solvers[0].inverted_by_turn && note(`Samples that had inverted their branch by the end of each turn: ${t.solvers[0].inverted_by_turn.join(", ")} of ${whole(t.solvers[0].samples)}.`),
          fold("Every k", false, () => everyK(t.solvers))))],
    card("What the replies did", statusTable(unfinished ? Object.entries(statuses) : overall.solvers.map((row) => [row.label, row.statuses])))];
}
