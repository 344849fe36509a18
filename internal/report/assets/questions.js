// The list of questions, and the page of one.

const PER_PAGE = 50;
// As perChunk in catalog.go.
const PER_CHUNK = 16;

const wanted = (want) => h("span.want", `→ ${want}`);

// matching returns the numbers of the questions that have every word of a search, and every chosen value.
function matching(list, query) {
  const chosen = ["target", "first", "second"].filter((column) => query.has(column)).map((column) => [list[column], list.words.indexOf(query.get(column))]);
  let numbers = list.id.map((_, n) => n).filter((n) => chosen.every(([column, word]) => column[n] === word));
  const has = (text) => {
    const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    return list.words.map((word) => pattern.test(word));
  };
  for (const term of (query.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean)) {
    const hits = has(term);
    const [, file, line] = /^(.*):(\d+)$/.exec(term) ?? [], inFile = line && has(file);
    numbers = numbers.filter((n) => hits[list.condition[n]] || hits[list.function[n]] || hits[list.file[n]] ||
      (term.length >= 6 && list.id[n].startsWith(term)) || (line && inFile[list.file[n]] && list.line[n] === Number(line)));
  }
  const order = { tokens: list.tokens, replies: list.replies }[query.get("sort")];
  return Array.isArray(order) ? numbers.sort((a, b) => order[b] - order[a]) : numbers;
}

function questionRows(view, list, numbers) {
  const word = (column, n) => list.words[list[column][n]], asked = view.kind !== "dataset";
  return table(["Condition", "Function", "Place", ...list.facets, asked ? "#Replies" : "#Tokens"], numbers.map((n) => [
    h("span.subject", link(view.route("question", n), h("code", word("condition", n))), " ", wanted(word("want", n))),
    h("code", word("function", n)), muted(`${baseName(word("file", n))}:${list.line[n]}`),
    badge(word("first", n)), TONES.has(word("second", n)) ? badge(word("second", n)) : muted(word("second", n)),
    whole(asked ? list.replies[n] : list.tokens[n])]));
}

async function questionsPage(view) {
  const list = await view.load("questions"), results = h("div"), count = set(h("span.muted"), { role: "status" });
  const update = () => {
    const numbers = matching(list, view.query), pages = Math.ceil(numbers.length / PER_PAGE);
    const page = Math.max(0, Math.min(view.number || 0, pages - 1));
    count.textContent = numbers.length === list.id.length ? plural(numbers.length, "question") : `${whole(numbers.length)} of ${whole(list.id.length)}`;
    results.replaceChildren();
    fill(results, [
      numbers.length ? questionRows(view, list, numbers.slice(page * PER_PAGE, (page + 1) * PER_PAGE)) : note(list.id.length ? "No question matches." : "Nothing has been asked yet."),
      pages > 1 && pager(page, pages, (n) => view.route("questions", n, view.query), `Page ${whole(page + 1)} of ${whole(pages)}`)]);
  };
  const choose = (name) => (value) => {
    view.number = 0;
    view.remember(name, value);
    update();
  };
  const filter = (label, column) => {
    const counts = new Map();
    for (const word of list[column]) counts.set(word, (counts.get(word) ?? 0) + 1);
    const options = [...counts].filter(([word]) => list.words[word]).sort((a, b) => b[1] - a[1]).map(([word, n]) => [list.words[word], `${list.words[word]} (${whole(n)})`]);
    return (options.length > 1 || view.query.has(column)) && chooser(label, [["", "any"], ...options], view.query.get(column) ?? "", choose(column));
  };
  const orders = [["", "as stored"], ["tokens", "longest prompt"], ...(view.kind === "dataset" ? [] : [["replies", "most replies"]])];
  update();
  return [heading("Questions", count), card(null,
    h("div.controls", searchBox("Condition, function, file:line or id", view.query.get("q") ?? "", choose("q")),
      filter("Target", "target"), filter(list.facets[0], "first"), filter(list.facets[1], "second"),
      chooser("Order", orders, view.query.get("sort") ?? "", choose("sort"))),
    results)];
}

// waypointList shows the way to the branch, and which steps of it a reply passed if that is given.
function waypointList(waypoints, passed) {
  return h("ol.waypoints.scroll", waypoints.map((waypoint, i) => h(passed ? (passed[i] ? "li.passed" : "li.failed") : "li",
    passed && set(h("b", passed[i] ? "✓" : "✗"), { role: "img", "aria-label": passed[i] ? "passed" : "not passed" }),
    h("span", waypoint.text.replace(/^enter (.*)/, "enter `$1`").split("`").map((part, n) => (n % 2 ? h("code", part) : part)),
      waypoint.free && " · free"))));
}

function replyFold(question, reply, n, open) {
  const passed = reply.passed ?? [], remarks = [
    reply.score !== undefined && `reward ${+reply.score.toFixed(3)}`, reply.gain && `+${plural(reply.gain, "outcome")}`,
    reply.accepted && "given to the fuzzer", reply.tokens && plural(reply.tokens, "token"), reply.seconds && `at ${duration(reply.seconds)}`];
  const summary = [h("span.ordinal", n + 1), badge(reply.status), !["ok", "not_run"].includes(reply.outcome) && badge(reply.outcome),
    passed.length > 0 && set(h("span.steps", passed.map((step) => h(step ? "i.good" : "i"))),
      { role: "img", "aria-label": `${passed.filter(Boolean).length} of ${passed.length} waypoints` }),
    muted(remarks.filter(Boolean).join(" · ")), reply.answer && h("code.preview", preview(reply.answer))];
  return fold(summary, open, () => h("div.reply",
    h("p", reply.feedback), reply.answer && diff(question.seed, reply.answer),
    passed.length > 0 && fold(`Waypoints: passed ${passed.filter(Boolean).length} of ${passed.length}`, reply.status === "missed", () => waypointList(question.waypoints, passed)),
    reply.reasoning && fold("Reasoning", false, () => plainText("Reasoning", reply.reasoning)),
    fold("The whole reply", !reply.answer, () => plainText("The whole reply", reply.text))));
}

// replyCards has a card for each solver. Its first solution starts open, or else the very first reply.
function replyCards(question) {
  return [...new Set(question.replies.map((reply) => reply.by))].map((by, nth) => {
    const replies = question.replies.filter((reply) => reply.by === by), solution = replies.findIndex((reply) => reply.status === "inverted");
    const open = (n) => (solution >= 0 ? n === solution : nth === 0 && n === 0);
    return card([by || "Replies", " ", muted(plural(replies.length, "reply", "replies"))],
      h("div.folds", replies.map((reply, n) => replyFold(question, reply, n, open(n)))));
  });
}

async function questionPage(view) {
  const chunk = await view.load("question", Math.floor(view.number / PER_CHUNK)), question = chunk?.questions[view.number % PER_CHUNK];
  if (!question) throw new Error("There is no such question.");
  const code = slice(question), place = await placeLinker(view);
  const waypoints = waypointList(question.waypoints);
  view.shown = () => {
    code?.scrollTo(0, code.querySelector(".marker").offsetTop - code.clientHeight * 0.6);
    waypoints.scrollTo(0, waypoints.scrollHeight);
  };
  return [
    h("div.spread", heading([h("code", question.condition), " ", wanted(question.want)],
      ...question.facets.slice(0, 1).map((facet) => badge(facet)), h("code", question.function), place(question.file, question.line), question.target,
      question.unlocks > 0 && `${plural(question.unlocks, "region")} behind it`, h("code", question.id)),
    pager(view.number, chunk.total, (n) => view.route("question", n), `${whole(view.number + 1)} of ${whole(chunk.total)}`)),
    h("div.columns.lopsided",
      card("Executed code", code ?? note("The prompt holds no marked code."),
        fold(`The whole prompt, about ${plural(question.tokens, "token")}`, !code, () =>
          question.prompt.map((message) => [h("h4", capital(message.role)), prose("Prompt", message.content)]))),
      h("div.stack", card(["Seed ", muted(plural(question.seed.size, "byte"))], showInput("Seed", question.seed)),
        card("Waypoints", waypoints, question.waypoints.some((w) => w.free) && note("Free: junk passes it too.")))),
    replyCards(question),
    question.witness && card("A known solution", diff(question.seed, question.witness, "Solution"))];
}
