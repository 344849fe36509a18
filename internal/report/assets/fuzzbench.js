// A FuzzBench experiment of many campaigns.

function trialRows(summary, most) {
  const folder = (id) => `${summary.benchmark}-${summary.fuzzer}/trial-${id}/results`;
  const name = (id) => {
    const part = site.parts.findIndex((p) => p.parent && p.path.startsWith(summary.home) && `/${p.path}`.endsWith(`/${folder(id)}`));
    return part < 0 ? `Trial ${id}` : link(routeOf(partKey(part)), `Trial ${id}`);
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
