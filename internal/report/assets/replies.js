// The replies that give many inputs: lists of them, and generators.

const chosenReplies = (all, { kind }) => [...all.keys()].filter((n) => !kind || all[n].kind === kind);
const replyRoute = (view, all, n, query) => view.route("reply", n, { ...query, id: String(all[n].number) });

async function repliesPage(view) {
  const all = await view.load("replies"), shown = chosenReplies(all, view.query), most = greatest(all.map((r) => r.new_outcomes));
  const kinds = [...new Set(all.map((r) => r.kind))].map((kind) => [kind, `${kind} (${whole(chosenReplies(all, { kind }).length)})`]);
  return [heading("Seeds and generators", `${plural(all.length, "reply", "replies")} that gave many inputs each`), card(null,
    h("div.controls", chooser("Ask", [["", "any"], ...kinds], view.query.kind ?? "", view.choice("kind"))),
    paged(view, shown, "No reply matches.", (some, query) => table(["Reply", "Ask", "#At", "#Tokens", "#Inputs", "#Kept", "#New outcomes", "#Per 1,000 tokens"], some.map((n) => {
      const r = all[n], tokens = tokensOf(r.usage);
      return [[link(replyRoute(view, all, n, query), `Reply ${r.number}`), " ", r.crashes > 0 && badge("crash"), r.problem && r.inputs === 0 && h("small.muted.why", r.problem.trim().split("\n").at(-1))],
        [h(`i.swatch.${askTone(r.kind)}`), r.kind], duration(r.seconds), whole(tokens), whole(r.inputs), whole(r.kept),
        [whole(r.new_outcomes), meter(r.new_outcomes / most, askTone(r.kind))], perThousand(r.new_outcomes, tokens)];
    }))))];
}

function answerFold(answer, n, hasRun) {
  const verdict = answer.problem ? badge("malformed") : answer.program ? badge("program") : answer.crash ? badge("crash") : answer.kept ? badge("kept", "good") : badge(hasRun ? "not kept" : "waiting");
  const summary = [h("span.ordinal", n + 1), verdict, h("span.muted.gain", answer.gain > 0 && `+${plural(answer.gain, "outcome")}`),
    h("code.preview", answer.input ? preview(answer.input) : answer.problem ?? answer.program.slice(0, 120))];
  return fold(summary, false, () => h("div.reply",
    answer.input ? showInput("Input", answer.input) : answer.program ? highlighted("Program", answer.program, LANGUAGES.python) : h("p", answer.problem)));
}

async function replyPage(view) {
  const all = await view.load("replies");
  view.pin(all.map((r) => String(r.number)));
  const { harvest: r, model, gaps, truncated, text, reasoning, program, answers, made } = await view.load("reply", view.number);
  const order = chosenReplies(all, all[view.number].kind === view.query.kind ? view.query : {}), tokens = tokensOf(r.usage);
  const folds = (some) => h("div.folds", some.map((answer, n) => answerFold(answer, n, r.rounds > 0)));
  const unshown = r.kept + r.crashes - made.length - (answers ?? []).filter((answer) => answer.kept).length;
  return [
    itemHeading(view.backTo("replies", SECTIONS.replies), itemPager(order.indexOf(view.number), order.length, (i) => replyRoute(view, all, order[i], view.query)),
      heading(`Reply ${r.number}: ${ASK_KINDS.get(r.kind)?.gives ?? r.kind}`, badge(r.kind, askTone(r.kind)), truncated && badge("truncated"), model, `at ${duration(r.seconds)}`,
        gaps > 0 && `it was shown ${plural(gaps, "gap")}`)),
    tiles(["New outcomes", whole(r.new_outcomes), `${perThousand(r.new_outcomes, tokens)} per 1,000 tokens`],
      ["Tokens", whole(tokens), spending(r.usage)],
      ["Inputs run", whole(r.inputs), [program !== undefined && `in ${plural(r.rounds, "round")}`, r.hangs > 0 && ` (${whole(r.hangs)} hung)`]],
      ["Inputs kept", whole(r.kept), r.crashes > 0 && `and ${plural(r.crashes, "crash", "crashes")}`]),
    r.problem && !answers?.some((answer) => answer.problem === r.problem) && h("section.card.warn.alert", h("h2", r.inputs ? "Part of it gave no input" : "It gave no input"), plainText("Problem", r.problem)),
    program && card("The generator", highlighted("Generator", program, LANGUAGES.python),
      h("div.actions", copyButton("Copy the program", program), muted("A model wrote it, so read it before you run it. Each run prints one input."))),
    answers && card(["Its answers ", muted("An input is kept if it adds coverage.")], folds(answers)),
    made.length > 0 && card([program ? "The inputs that were kept " : "The kept inputs of its programs ", muted(unshown > 0 && `the best ${whole(made.length)}`)], folds(made)),
    r.messages && card("What the target printed last, most often", plainText("Messages", r.messages.join("\n"))),
    card(null, reasoning && fold("Reasoning", false, () => plainText("Reasoning", reasoning)), fold("The whole reply", !program && !answers, () => plainText("The whole reply", text)))];
}
