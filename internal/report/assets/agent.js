// The run of a coding agent, and one of its rounds.

const ending = (round) => badge(round.ending, round.ending === "done" ? "plain" : "warn");

function verdictFolds(judgement) {
  return [judgement.refused && h("p.prose", judgement.refused), h("div.folds", (judgement.verdicts ?? []).map((gate) =>
    fold([h("code", gate.harness || "The whole tree"), verdict({ ...gate, found_bug: gate.crash?.bug }), gate.built && muted(plural(gate.new_line_count, "new line"))], true,
      () => h("div.reply", h("p.prose", gate.message), gateFindings(gate)))))];
}

const acceptedOf = (judgement) => (judgement?.verdicts ?? []).filter((gate) => gate.accepted);

async function agentPage(view) {
  const run = await view.load("overview"), rounds = run.rounds ?? [], cost = total(rounds.map((round) => round.usage.cost ?? 0));
  return [
    heading(`Harnesses for ${run.project}`, !run.finished && badge("unfinished"), `by the agent ${run.agent}`, run.model),
    tiles(["Accepted harnesses", whole(acceptedOf(run.result).length)],
      ["Most new lines", whole(greatest(acceptedOf(run.result).map((gate) => gate.new_line_count)))],
      ["Rounds", whole(rounds.length), `${duration(total(rounds.map((round) => round.seconds)))} of the agent's work`],
      ["Tokens", compact(total(rounds.map((round) => tokensOf(round.usage)))),
        rounds.some(({ usage }) => usage.estimated && !usage.cost) ? (cost > 0 ? `cost at least ${price(cost)}` : "cost unknown") : cost > 0 && `cost ${price(cost)}`]),
    card("Rounds", table(["Round", "Ending", "#Time", "#Tokens", "#Files changed", "#Accepted"], rounds.map((round, n) =>
      [link(view.route("round", n), `Round ${n + 1}`), ending(round), duration(round.seconds), whole(tokensOf(round.usage)),
        round.changes?.length ?? 0, `${acceptedOf(round).length} of ${round.verdicts?.length ?? 0}`]))),
    card("Result", run.result ? verdictFolds(run.result) : note("No harness has been accepted."))];
}

function transcriptEntry({ kind, tool, text, failed }) {
  if (kind === "said") return prose("Said", text);
  return fold([kind === "called" ? "Calls " : "Result of ", h("code", tool ?? "the tool"), " ", failed && badge("failed", "bad")], false, () => plainText(kind, text));
}

async function roundPage(view) {
  const { rounds } = await view.load("overview"), { prompt, transcript, files, logs, warnings } = await view.load("round", view.number), round = rounds[view.number];
  const show = (path) => highlighted("File", files[path], languageNamed(extension(path)));
  view.warnings.push(...(warnings ?? []));
  return [
    itemHeading(view.backTo("overview", "Rounds"), itemPager(view.number, rounds.length, (n) => view.route("round", n)),
      heading(`Round ${view.number + 1}`, ending(round), duration(round.seconds), round.error)),
    card("Verdicts", round.refused || round.verdicts ? verdictFolds(round) : note("None.")),
    round.changes && card("Files", round.changes.map(({ path, kind }) =>
      fold([h("code", path), " ", badge(kind)], kind === "added", () => (kind === "deleted" ? note("Deleted.") : show(path))))),
    card("The agent's work", fold("Prompt", false, () => prose("Prompt", prompt)), transcript.map(transcriptEntry)),
    card("Logs", Object.entries(logs).map(([name, text]) => fold(h("code", name), false, () => plainText("Log", text))))];
}
