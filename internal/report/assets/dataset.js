// A dataset.

const DROP_REASONS = new Map(Object.entries({
  junk_flips: "A fixed null input has the outcome already.",
  common: "So many seeds have the outcome that any ordinary input is a right answer.",
  harness_setting: "Only the harness's calls of an API decide it.",
  off_aim: "It is neither in the code that was aimed at nor on the way to it.",
  allocation_failure: "The condition tests an allocation.",
  assertion: "The condition is an assertion.",
  constant_configuration: "It reads only the environment, or globals that no input changes.",
  start_up: "All seeds pass it alike, before the input has flowed there.",
  duplicate: "Another copy of the same source is asked about.",
  function_quota: "Its function has enough better questions.",
  unstable: "Replays of the seed or of the solution disagree.",
  undecidable: "The counts cannot tell whether the outcome happened.",
  unclear_condition: "A macro hides what the condition is.",
  merged_function: "Static functions of one name share their counters.",
  missing_source: "Its source file was not found.",
  too_long: "The prompt does not fit the budget.",
  over_limit: "It ranks below the limit on questions.",
  shared_with_holdout: "Its function is in the held-out target too.",
}));

// quantile takes pairs of a value and its frequency.
function quantile(counts, fraction) {
  let left = fraction * total(counts.map(([, count]) => count));
  return counts.toSorted((a, b) => a[0] - b[0]).find(([, count]) => (left -= count) <= 0)?.[0] ?? 0;
}

function droppedCard({ name, report }) {
  const reasons = Object.entries(report.dropped ?? {}).sort((a, b) => b[1] - a[1]), dropped = total(reasons.map(([, n]) => n));
  const skipped = report.skipped_seeds ?? [];
  return card([`Dropped from ${name} `, muted(`${whole(dropped)} of ${plural(Math.max(report.candidates, dropped), "candidate")}`)],
    reasons.length
      ? table(["Reason", "Meaning", "#Dropped", ""], reasons.map(([reason, n]) => [h("code", reason), DROP_REASONS.get(reason), whole(n), meter(n / reasons[0][1], "warn")]))
      : note("No drop is recorded."),
    (report.warnings ?? []).map((warning) => note(warning)),
    skipped.length > 0 && fold(`${plural(skipped.length, "seed")} skipped`, false, () => table(["Seed", "Why"], skipped.map((seed) => [seed.name, seed.why]))));
}

async function datasetPage(view) {
  const { manifest, lengths } = await view.load("overview"), { options, targets } = manifest;
  const splits = Object.keys(lengths).reverse().map((name, i) =>
    ({ name, tone: i ? "model" : "info", counts: Object.entries(lengths[name]).map(([tokens, n]) => [Number(tokens), n]), ...manifest.splits[name] }));
  const all = splits.flatMap((s) => s.counts), rows = total(splits.map((s) => s.rows)), solved = total(targets.map((t) => t.report.with_witness));
  const lengthsOf = (counts) => [0.5, 0.95, 1].map((q) => whole(quantile(counts, q)));
  return [
    heading(`Dataset of ${targets.map((t) => t.name).join(", ")}`, options.format, options.holdout_target && `${options.holdout_target} is held out`, manifest.generator),
    tiles(["Questions", whole(rows), `from ${plural(total(targets.map((t) => t.report.seeds)), "seed")}`],
      ...splits.map((s) => [capital(s.name), whole(s.rows), plural(s.functions, "function")]),
      ["With a known solution", whole(solved), percent(solved / rows)], ["Median prompt", whole(quantile(all, 0.5)), "tokens, estimated"]),
    card(["Prompt lengths ", muted("in estimated tokens")], histogram("Prompt lengths", splits, "tokens")),
    h("div.columns",
      card("Splits", table(["File", "#Rows", "#Median", "#95%", "#Longest"], [
        ...splits.map((s) => [link(view.route("questions", undefined, { first: s.name }), s.file), whole(s.rows), ...lengthsOf(s.counts)]),
        ...Object.values(manifest.sft ?? {}).map((s) => [s.file, whole(s.rows), "–", "–", whole(s.max_prompt_tokens)])])),
      card("Targets", table(["Target", "#Seeds", "#Train", "#Test", "#Solutions"], targets.map((t) =>
        [link(view.route("questions", undefined, { target: t.name }), t.name), ...[t.report.seeds, t.rows.train, t.rows.test, t.report.with_witness].map((n) => whole(n))])))),
    targets.map(droppedCard)];
}
