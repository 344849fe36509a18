// A campaign's first page.

const ASK_KINDS = new Map(Object.entries({
  seeds: { tone: "teal", gives: "varied inputs" },
  gaps: { tone: "violet", gives: "inputs for uncovered code" },
  generator: { tone: "good", gives: "a program that makes inputs" },
  branch: { tone: "model", gives: "an input for one branch" },
}));
const askTone = (kind) => ASK_KINDS.get(kind)?.tone ?? "warn";
const kindsOf = (asks) => [...new Set([...ASK_KINDS.keys(), ...Object.keys(asks)])].filter((kind) => Object.hasOwn(asks, kind));
const perThousand = (outcomes, tokens) => (tokens ? (1000 * outcomes / tokens).toFixed(1) : "–");

const SHOWN_BLOCKERS = 10;

// The causes in blockers.go, as they read after a run and, if that differs, during it.
const UNASKED = new Map(Object.entries({
  kind_left_out: ["--asks left out the kind branch."],
  refused: ["The server refused the question. The next run asks it again."],
  covered_since: ["An input has had this outcome since."],
  being_asked: ["The run ended before the reply came.", "It is being asked now."],
  over_budget: ["The budget ran out. Raise it and run again."],
  model_failing: ["The model was failing.", "The model is failing."],
  no_plateau: ["The fuzzer never stalled for as long as --plateau.", "The fuzzer has not stalled for as long as --plateau."],
  not_yet: ["The run ended before the first reply.", "No reply has come yet."],
  other_kinds: ["Other kinds of ask had every turn. --asks branch changes that.", "Other kinds of ask have had every turn so far."],
  outranked: ["Other questions ranked higher. --at aims a run at it.", "Other questions rank higher."],
}));

function whyUnasked({ unasked, sheets }, running) {
  const why = UNASKED.get(unasked)?.at(running ? -1 : 0) ?? DROP_REASONS.get(unasked) ?? unasked ?? "The campaign did not record why.";
  return h("span.why", "No. ", why, sheets > 0 && h("small", `${plural(sheets, "request")} listed it among the gaps.`));
}

function blockerCard(view, { snapshot, numbers, running }, place) {
  // The labels of one switch can block the same code, so each function comes once at first.
  const blockers = snapshot?.blockers ?? [], most = greatest(blockers.map((b) => b.unlocks));
  const first = blockers.filter((b) => b === blockers.find((other) => other.function === b.function)).slice(0, SHOWN_BLOCKERS);
  const rest = blockers.filter((b) => !first.includes(b));
  const rows = (some) => table(["Branch", "Place", "#Regions behind it", "Asked about"], some.map((b) => {
    const route = Object.hasOwn(numbers, b.id) && view.route("question", numbers[b.id], { id: b.id }), condition = h("code", b.condition);
    return [h("span.subject", route ? link(route, condition) : condition, " ", wanted(b.want), h("small.muted", h("code", b.function))), place(b.file, b.line),
      [whole(b.unlocks), meter(b.unlocks / most, "warn")], route ? link(route, "Yes. See the replies.") : whyUnasked(b, running)];
  }));
  return card("Branches that block the most code",
    blockers.length ? rows(first) : note("None is known."),
    rest.length > 0 && fold(`${rest.length} more`, false, () => rows(rest)));
}

// runState is a badge. A static site cannot know whether a campaign is still running.
function runState({ running, snapshot }) {
  if (running) return site.server ? badge("running") : badge(`as of ${moment(snapshot.written)}`, "info");
  return snapshot ? badge(snapshot.state === "stopped" ? "stopped" : "interrupted") : badge("no status recorded");
}

function findingsTile(view, findings, remark) {
  return ["Findings", findings.length ? link(view.route("findings"), whole(findings.length)) : "0", remark];
}

function campaignTiles(view, { snapshot, totals, usage, now }, findings) {
  return tiles(
    ["Branch outcomes", whole(now.total), `+${whole(now.total - now.seeds)} since the seeds`],
    ["Bought by replies", `+${whole(now.model)}`, `in ${plural(totals.replies, "reply", "replies")}`],
    ["Tokens", compact(totals.tokens), spending(usage)],
    ["Solve rate", percent(totals.solved / totals.questions), `${whole(totals.solved)} of ${plural(totals.questions, "question")}`],
    findingsTile(view, findings, snapshot?.executions ? `in ${compact(snapshot.executions)} executions` : null));
}

function askCard(view, { asks, snapshot, totals }) {
  const kinds = kindsOf(asks), priced = kinds.some((kind) => asks[kind].cost);
  const name = (kind) => (asks[kind].requests ? link(kind === "branch" ? view.route("questions") : view.route("replies", undefined, { kind }), kind) : kind);
  return card("What each kind of ask cost and bought", kinds.length === 0 ? note("Nothing has been asked.") : [
    table(["Ask", "#Replies", "#Tokens", ...(priced ? ["#Cost"] : []), "#New outcomes", "#Per 1,000 tokens"], kinds.map((kind) => {
      const { requests, tokens, cost, new_outcomes: outcomes } = asks[kind];
      return [[h(`i.swatch.${askTone(kind)}`), name(kind), h("small.muted", ASK_KINDS.get(kind)?.gives)],
        whole(requests), whole(tokens), ...(priced ? [price(cost ?? 0)] : []), h("b", whole(outcomes)), perThousand(outcomes, tokens)];
    })),
    note(`${plural(snapshot?.seeds_offered ?? totals.accepted, "input")} went to the ${snapshot?.standalone ? "corpus" : "fuzzer"}.`)]);
}

// coverageCard splits the replies' share by kind of ask. After a new build has been measured, what the kinds found no longer adds up to it.
function coverageCard({ coverage, now, asks, snapshot }) {
  const kinds = kindsOf(asks), measured = now.total ? [...coverage, now] : coverage;
  const points = measured.length ? [{ ...measured[0], seconds: 0, fuzzer: 0, model: 0, asks: {} }, ...measured] : [];
  const addsUp = points.every((p) => total(Object.values(p.asks)) === p.model);
  const replies = addsUp ? kinds.map((kind) => ({ name: `Ask: ${kind}`, tone: askTone(kind), value: (p) => p.asks[kind] ?? 0 })) : [fieldSeries("Replies", "model", "model")];
  return card("Branch outcomes, by who had them first", timeChart("Branch outcomes over time", points,
    [fieldSeries("Starting seeds", "plain", "seeds"), ...(snapshot?.standalone ? [] : [fieldSeries("Fuzzer", "info", "fuzzer")]), ...replies], { stacked: true, height: window.innerWidth < 820 ? 220 : 290, until: now.seconds }));
}

function questionCards({ progress, totals, statuses, now }) {
  const points = progress.length ? [{ seconds: 0, questions: 0, solved: 0, accepted: 0, tokens: 0 }, ...progress] : [], until = now.seconds;
  const spent = totals.tokens > 0
    ? card("Tokens", timeChart("Tokens over time", points, [fieldSeries("Tokens", "model", "tokens")], { until }))
    : card("Answers", timeChart("Answers over time", points, [fieldSeries("Given to the fuzzer", "model", "accepted")], { until }));
  if (totals.asks === 0) return totals.tokens > 0 && h("div.columns", spent);
  return h("div.columns",
    card("Questions about one branch", timeChart("Questions over time", points, [fieldSeries("Asked", "plain", "questions"), fieldSeries("Solved", "good", "solved")], { until, height: 150 }),
      h("h4", "What their replies did"), legend(STATUSES.filter((s) => statuses[s]).map((s) => [statusTone(s), s, whole(statuses[s])])), statusBar(statuses)),
    spent);
}

// alonePage is for a fuzzer that has only run without a model.
function alonePage(view, data, findings) {
  const { snapshot } = data;
  return [
    heading(`Fuzzing of ${snapshot.target}`, runState(data), "without a model", duration(snapshot.seconds)),
    tiles(findingsTile(view, findings, findings.length > 0 && `${whole(findings.filter((f) => f.status === "open").length)} open`),
      ["Executions", compact(snapshot.executions ?? 0)], ["Edges", whole(snapshot.edges ?? 0), "as libFuzzer counts them"], ["Corpus", whole(snapshot.inputs), "inputs"]),
    card("Findings", findingTable(withRoutes(findings, view.key))),
    note("Branch outcomes, blockers and source coverage are measured in a run with a solver. ", h("code", "--model builtin"), " needs no key.")];
}

async function campaignPage(view) {
  const data = await view.load("overview"), findings = await view.load("findings"), place = await placeLinker(view), { snapshot } = data;
  if (snapshot && !(await view.indexOf()).counts.questions) return alonePage(view, data, findings);
  const models = data.models ?? (snapshot ? [snapshot.model] : []);
  return [
    heading(snapshot ? `Campaign on ${snapshot.target}` : "Campaign", runState(data), models.join(", "), duration(data.now.seconds), data.running && site.server && snapshot.state),
    snapshot?.model_error && h("section.card.bad.alert", h("h2", "The model fails"), h("p", snapshot.model_error)),
    snapshot?.alone && note("The latest run had no model, so it added findings and executions here, but no branch outcomes."),
    campaignTiles(view, data, findings),
    h("div.columns", coverageCard(data), askCard(view, data)),
    findings.length > 0 && card("Findings", findingTable(withRoutes(findings, view.key))),
    blockerCard(view, data, place), questionCards(data)];
}
