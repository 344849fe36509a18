// An auto run, which leads to its campaigns and to the harnesses that were tried.

const ORIGINS = new Map(Object.entries({ project: "the project", plain: "a plain template", model: "the model" }));

// autoState does not call a run unfinished while one of its campaigns is running.
function autoState(run, children) {
  const running = children.find((child) => child.data?.running);
  if (running) return runState(running.data);
  if (run.finished || run.error) return badge(run.finished ? "finished" : "stopped");
  return site.server ? badge("unfinished") : badge(`unfinished as of ${moment(site.exported)}`, "warn");
}

function harnessTable(run, children) {
  const ifAsking = (...cells) => (children.some((child) => child.data?.totals.replies) ? cells : []);
  return table(["Target", "Written by", "#Executions", "#Lines", "#Its alone", ...ifAsking("#Tokens in fuzzing", "#Bought by replies"), "#Findings"], run.harnesses.map((harness) => {
    const campaign = children.find((child) => child.name === harness.campaign || child.data?.snapshot?.target === harness.target);
    const { totals, now } = campaign?.data ?? {}, asked = totals?.replies > 0;
    return [
      [campaign ? link(routeOf(partKey(campaign.part)), harness.target) : harness.target, " ", harness.error && badge("does not build", "bad"),
        h("small.muted.why", harness.error?.split("\n")[0] ?? h("code", harness.function ?? harness.source))],
      ORIGINS.get(harness.origin) ?? harness.origin, compact(harness.executions), ...[harness.lines, harness.only_lines].map((n) => (run.lines ? whole(n) : "–")),
      ...ifAsking(asked ? whole(totals.tokens) : "–", asked ? `+${plural(now.model, "outcome")}` : "–"), whole(Math.max(harness.findings?.length ?? 0, campaign?.data?.snapshot?.bugs ?? 0))];
  }));
}

const SHOWN_FILES = 8;

function fileTable(files) {
  return table(["File", "#Covered", "#Lines"], files.map(({ file, lines, covered_lines: covered }) =>
    [h("code", file), [percent(covered / lines), meter(covered / lines, "good")], whole(lines)]));
}

function experimentCard(run, experiments) {
  return experiments.length > 0 && card("Harnesses that were tried", table(["Written by", "#Functions", "#Finished", "#Tokens"], experiments.map(({ part, name, data }) => [
    link(routeOf(partKey(part)), data.settings.model || name), whole(data.functions.length), whole(data.functions.filter((f) => f.finished).length), whole(run.spending?.[name]?.tokens ?? 0)])));
}

// findingsSoFar adds those of a campaign that is under way, which the record takes in only when it ends.
async function findingsSoFar(view, run, children) {
  const findings = withRoutes(await view.load("findings"), view.key);
  const recorded = new Set([...findings.map((f) => f.id), ...(run.harnesses ?? []).flatMap((harness) => harness.findings ?? [])]);
  for (const { part } of children.filter((child) => child.data?.snapshot?.findings?.some((id) => !recorded.has(id)))) {
    findings.push(...withRoutes(await view.load("findings", 0, part), partKey(part)).filter((f) => !recorded.has(f.id)));
  }
  return findings;
}

async function autoPage(view) {
  const run = await view.load("overview"), { path } = site.parts[view.part];
  const children = (await overviewsOf(view, (p) => p.parent === path)).map((child) => ({ ...child, name: child.path.slice(path === "." ? 0 : path.length + 1) }));
  const findings = await findingsSoFar(view, run, children);
  const harnesses = run.harnesses ?? [], written = harnesses.filter((harness) => harness.origin !== "project").length;
  const files = (run.files ?? []).toSorted((a, b) => (b.lines - b.covered_lines) - (a.lines - a.covered_lines));
  view.warnings.push(...children.filter((child) => child.failure).map((child) => child.failure));
  return [
    heading(`Auto run on ${run.project}`, autoState(run, children), run.model ?? "without a model", duration(run.seconds)),
    run.error && h("section.card.bad.alert", h("h2", "The last run ended in an error"), plainText("Error", run.error)),
    tiles(findingsTile(view, findings, `in ${compact(total(harnesses.map((harness) => harness.executions)))} executions`),
      ["Lines covered", percent(run.covered_lines / run.lines), run.lines ? `${whole(run.covered_lines)} of ${whole(run.lines)}` : "measured when a run ends"],
      ["Harnesses", whole(harnesses.length), `${whole(written)} written by auto`],
      ["Tokens", compact(run.spent.tokens), run.spent.cost ? `cost ${price(run.spent.cost)}` : run.spent.tokens === 0 && "none spent"]),
    findings.length > 0 && card("Findings", findingTable(findings), note("Read the harness behind each. One that breaks a rule of the API makes the library crash through no fault of its own.")),
    card("Harnesses", harnesses.length ? [harnessTable(run, children.filter((child) => child.kind === "campaign")), note("Its alone: lines that no other harness covers.")] : note("None yet.")),
    run.missed && card(["Public functions that never ran ", muted("A harness for one of these would reach the most new code.")],
      table(["Function", "Place", "#Lines behind it"], run.missed.map((m) => [h("code", m.signature), muted(placeText(m.file, m.line)), whole(m.reach)]))),
    h("div.columns",
      card("Steps", table(["Step", "What came of it", "#Time"], (run.steps ?? []).map((step) => [step.name, step.summary, duration(step.seconds)]))),
      files.length > 0 && card(["Files ", muted("the most uncovered lines first")], fileTable(files.slice(0, SHOWN_FILES)),
        files.length > SHOWN_FILES && fold(`${files.length - SHOWN_FILES} more`, false, () => fileTable(files.slice(SHOWN_FILES))))),
    experimentCard(run, children.filter((child) => child.kind === "harness experiment" && child.data))];
}
