// A harness experiment: its functions, their samples, and each sample's attempts.

const STEPS = new Map(Object.entries({ write: "First try", repair: "Repair", feedback: "After the verdict", refine: "Refinement" }));

const bestAttempt = (f, i) => f.samples[i].attempts.find((a) => a.number === f.best[i]);

function verdict(attempt) {
  return [badge(attempt.accepted ? "accepted" : attempt.reason || "rejected", attempt.accepted ? "good" : attempt.built ? "warn" : "bad"), " ", attempt.found_bug && badge("found a bug", "bad")];
}

async function harnessesPage(view) {
  const { settings, functions } = await view.load("overview"), samples = functions.flatMap((f) => f.samples ?? []);
  const usage = samples.flatMap((s) => s.attempts).map((a) => a.usage), rate = (value, tone) => [percent(value), meter(value, tone)];
  return [
    heading(`Harnesses by ${settings.model}`, functions.some((f) => !f.finished && !f.error) && badge("unfinished"),
      `each fuzzed for ${duration(settings.run_seconds)}${settings.runs ? ` or ${plural(settings.runs, "input")}` : ""}`, `up to ${plural(settings.max_repairs, "repair")}`),
    tiles(["Functions with a harness", whole(functions.filter((f) => f.accepted).length), `of ${whole(functions.length)}`],
      ["Accepted samples", whole(total(functions.map((f) => f.accepted))), `of ${whole(samples.length)}`],
      ["Candidate bugs", whole(total(functions.map((f) => f.found_bugs)))],
      ["Tokens", compact(total(usage.map(tokensOf))), `in ${plural(usage.length, "reply", "replies")}`]),
    card(null, table(["Function", "#Build success", "#Crash rate", "#Max coverage", "#Max line coverage diff", "#Accepted"], functions.map((f, n) => [
      h("span.subject", link(functionRoute(view, functions, n), h("code", f.subject)), h("small.muted", f.project, f.error && ` · ${f.error.split("\n")[0]}`)),
      rate(f.build_success_rate, "info"), rate(f.crash_rate, "bad"), rate(f.max_coverage, "good"),
      [percent(f.max_line_coverage_diff), h("small.muted", plural(f.max_new_lines, "new line"))], `${f.accepted} of ${f.samples?.length ?? 0}`])))];
}

// firstSample returns the number of the data file of a function's first sample.
const firstSample = (functions, n) => total(functions.slice(0, n).map((f) => f.best.length));

const functionRoute = (view, functions, n) => view.route("function", n, { id: functions[n].id });

function sampleRoute(view, functions, n, i) {
  return view.route("sample", firstSample(functions, n) + i, { id: `${functions[n].id}.${functions[n].samples[i].number}` });
}

async function functionPage(view) {
  const { functions } = await view.load("overview");
  view.pin(functions.map((f) => f.id));
  const f = functions[view.number];
  return [
    itemHeading(view.backTo("overview", "Functions"), itemPager(view.number, functions.length, (n) => functionRoute(view, functions, n)),
      heading(h("code", f.subject), f.project, !f.finished && badge("unfinished"))),
    tiles(["Build success", percent(f.build_success_rate)], ["Crash rate", percent(f.crash_rate)], ["Max coverage", percent(f.max_coverage)],
      ["Max line coverage diff", percent(f.max_line_coverage_diff), plural(f.max_new_lines, "new line")]),
    f.error && card("Error", plainText("Error", f.error)),
    card("Samples", table(["Sample", "Verdict", "Why", "#Attempts", "#Coverage", "#New lines"], (f.samples ?? []).map((sample, i) => {
      const best = bestAttempt(f, i);
      return [[link(sampleRoute(view, functions, view.number, i), `Sample ${sample.number}`), " ", best?.harness && best.harness === f.best_sample && badge("best", "info")],
        best && verdict(best), muted(best?.detail?.split("\n")[0]), sample.attempts.length, percent(best?.coverage), whole(best?.new_lines ?? 0)];
    })))];
}

function newLines(files) {
  const count = (file) => total(file.ranges.map(([from, to]) => to - from + 1));
  return table(["File", "#New lines", "Lines"], files.map((file) =>
    [h("code", file.file), whole(count(file)), h("span.ranges", file.ranges.map(([from, to]) => (from === to ? from : `${from}–${to}`)).join(", "))]));
}

// gateFindings shows what the gate saw of a harness.
function gateFindings(gate) {
  return [
    gate.total_lines > 0 && h("p.muted", `It ran ${whole(gate.covered_lines)} of ${plural(gate.total_lines, "line")} of the library in ${plural(gate.executions, "execution")}.`),
    (gate.unchecked ?? []).map(({ check, why }) => note("Not checked, ", h("code", check), ": ", why)),
    gate.build_errors && [h("h4", "Compiler errors"), plainText("Compiler errors", gate.build_errors)],
    gate.crash && [h("h4", gate.crash.bug ? "A candidate bug: " : "A fault of the harness: ", gate.crash.kind, " ", gate.crash.finding && muted(`finding ${gate.crash.finding}`)),
      plainText("Crash", gate.crash.report)],
    gate.new_lines && [h("h4", "Lines that no existing harness runs"), newLines(gate.new_lines)],
    gate.blockers && fold("Branches that block it", false, () => table(["Branch", "Function", "Place", "#Regions behind it"], gate.blockers.map((b) =>
      [[h("code", b.condition), " ", wanted(b.want)], h("code", b.function), muted(placeText(b.file, b.line)), whole(b.unlocks)])))];
}

function attemptFold(attempt, { texts, verdicts }, open) {
  const gate = verdicts[attempt.harness];
  const summary = [h("span.ordinal", attempt.number), h("b", STEPS.get(attempt.step) ?? attempt.step), verdict(attempt),
    attempt.built && muted(`${percent(attempt.coverage)} coverage · ${plural(attempt.new_lines, "new line")}`)];
  return fold(summary, open, () => h("div.reply",
    h("p.prose", gate?.message || attempt.detail), attempt.harness && highlighted("Harness", texts[attempt.harness], languageOfFile(attempt.harness)), gate && gateFindings(gate),
    fold("Prompt", false, () => prose("Prompt", texts[attempt.prompt] ?? "")), fold("Reply", !attempt.harness, () => prose("Reply", texts[attempt.reply] ?? "")),
    (attempt.logs ?? []).map((log) => fold(h("code", baseName(log)), false, () => plainText("Log", texts[log])))));
}

async function samplePage(view) {
  const { functions } = await view.load("overview");
  view.pin(functions.flatMap((f) => (f.samples ?? []).map((sample) => `${f.id}.${sample.number}`)));
  const evidence = await view.load("sample", view.number);
  const n = functions.findLastIndex((_, i) => firstSample(functions, i) <= view.number), f = functions[n], i = view.number - firstSample(functions, n);
  view.warnings.push(...(evidence.warnings ?? []));
  const sample = f.samples[i], best = bestAttempt(f, i);
  return [
    itemHeading(returning(link(functionRoute(view, functions, n), "‹ Samples")), itemPager(i, f.samples.length, (other) => sampleRoute(view, functions, n, other)),
      heading(`Sample ${sample.number}`, best && verdict(best), h("code", f.subject), f.project)),
    card("Attempts", h("div.folds", sample.attempts.map((attempt) => attemptFold(attempt, evidence, attempt === best))))];
}
