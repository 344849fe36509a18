// The list of questions, and the page of one.

// As perChunk in catalog.go.
const PER_CHUNK = 16;

const wanted = (want) => h("span.want", `→ ${want}`);

// matching returns the numbers of the questions that have every word of a search, and every chosen value.
// The question that is open keeps its place among them, though a new reply may have changed its values.
function matching(list, query, open = -1) {
  const chosen = ["target", "first", "second"].filter((column) => query[column]).map((column) => [list[column], list.words.indexOf(query[column])]);
  let numbers = list.id.map((_, n) => n).filter((n) => n === open || chosen.every(([column, word]) => column[n] === word));
  const has = (text) => {
    const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    return list.words.map((word) => pattern.test(word));
  };
  for (const term of (query.q ?? "").toLowerCase().split(/\s+/).filter(Boolean)) {
    const hits = has(term);
    const [, file, line] = /^(.*):(\d+)$/.exec(term) ?? [], inFile = line && has(file);
    numbers = numbers.filter((n) => n === open || hits[list.condition[n]] || hits[list.function[n]] || hits[list.file[n]] ||
      (term.length >= 6 && list.id[n].startsWith(term)) || (line && inFile[list.file[n]] && list.line[n] === Number(line)));
  }
  const order = { tokens: list.tokens, replies: list.replies }[query.sort];
  return Array.isArray(order) ? numbers.sort((a, b) => order[b] - order[a]) : numbers;
}

function subjectCell(list, n, route) {
  const word = (column) => list.words[list[column][n]];
  return h("span.subject", link(route, h("code", word("condition"))), " ", wanted(word("want")), h("small.muted", h("code", word("function"))));
}

const placeCell = (list, n) => muted(placeText(list.words[list.file[n]], list.line[n]));

function questionRows(view, list, numbers, query) {
  const word = (column, n) => list.words[list[column][n]], asked = view.kind !== "dataset";
  return table(["Condition", "Place", ...list.facets, asked ? "#Replies" : "#Tokens"], numbers.map((n) => [
    subjectCell(list, n, view.route("question", n, { ...query, id: list.id[n] })), placeCell(list, n),
    badge(word("first", n)), TONES.has(word("second", n)) ? badge(word("second", n)) : muted(word("second", n)),
    whole(asked ? list.replies[n] : list.tokens[n])]));
}

async function questionsPage(view) {
  const list = await view.load("questions"), numbers = matching(list, view.query);
  const count = numbers.length === list.id.length ? plural(numbers.length, "question") : `${whole(numbers.length)} of ${whole(list.id.length)}`;
  const filter = (label, column) => {
    const counts = new Map();
    for (const word of list[column]) counts.set(word, (counts.get(word) ?? 0) + 1);
    const options = [...counts].filter(([word]) => list.words[word]).sort((a, b) => b[1] - a[1]).map(([word, n]) => [list.words[word], `${list.words[word]} (${whole(n)})`]);
    return (options.length > 1 || column in view.query) && chooser(label, [["", "any"], ...options], view.query[column] ?? "", view.choice(column));
  };
  const orders = [["", "as stored"], ["tokens", "longest prompt"], ...(view.kind === "dataset" ? [] : [["replies", "most replies"]])];
  return [heading("Questions", set(muted(count), { role: "status" })), card(null,
    h("div.controls", searchBox("Condition, function, file:line or id", view.query.q ?? "", view.choice("q")),
      filter("Target", "target"), filter(list.facets[0], "first"), filter(list.facets[1], "second"),
      chooser("Order", orders, view.query.sort ?? "", view.choice("sort"))),
    paged(view, numbers, list.id.length ? "No question matches." : "No question about one branch has been asked.", (some, query) => questionRows(view, list, some, query)))];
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
    reply.turn && `turn ${reply.turn}`, reply.accepted && "given to the fuzzer", reply.tokens && plural(reply.tokens, "token"), reply.seconds && `at ${duration(reply.seconds)}`];
  const summary = [h("span.ordinal", reply.turn ? `${reply.attempt + 1}.${reply.turn}` : n + 1), badge(reply.status), !["ok", "not_run"].includes(reply.outcome) && badge(reply.outcome),
    passed.length > 0 && set(h("span.steps", passed.map((step) => h(step ? "i.good" : "i"))),
      { role: "img", "aria-label": `${passed.filter(Boolean).length} of ${passed.length} waypoints` }),
    muted(remarks.filter(Boolean).join(" · ")), reply.answer && h("code.preview", preview(reply.answer))];
  return fold(summary, open, () => h("div.reply",
    h("p", reply.feedback), reply.answer && diff(question.seed, reply.answer), reply.program && highlighted("Program", reply.program, LANGUAGES.python),
    passed.length > 0 && fold(`Waypoints: passed ${passed.filter(Boolean).length} of ${passed.length}`, reply.status === "missed", () => waypointList(question.waypoints, passed)),
    reply.reasoning && fold("Reasoning", false, () => plainText("Reasoning", reply.reasoning)),
    fold("The whole reply", !reply.answer && !reply.program, () => plainText("The whole reply", reply.text))));
}

// replyCard has one solver's replies. Its shortest solution starts open, or else perhaps its first reply.
function replyCard(question, title, given, opensFirst) {
  const replies = given.toSorted((a, b) => a.attempt - b.attempt || (a.turn ?? 0) - (b.turn ?? 0));
  const open = replies.filter((reply) => reply.status === "inverted").sort((a, b) => a.text.length - b.text.length)[0] ?? (opensFirst && replies[0]);
  return card(title, h("div.folds", replies.map((reply, n) => replyFold(question, reply, n, reply === open))));
}

function replyCards(question) {
  return [...new Set(question.replies.map((reply) => reply.by))].map((by, nth) => {
    const replies = question.replies.filter((reply) => reply.by === by);
    return replyCard(question, [by || "Replies", " ", muted(plural(replies.length, "reply", "replies"))], replies, nth === 0);
  });
}

// loadQuestion returns the question with a number, if there is one, and how many there are.
async function loadQuestion(view, n, part) {
  const chunk = await view.optional("question", Math.floor(n / PER_CHUNK), part);
  return { question: chunk?.questions[n % PER_CHUNK], count: chunk?.total };
}

function questionHeading(question, verdict, place) {
  return heading([h("code", question.condition), " ", wanted(question.want)], verdict, h("code", question.function), place, question.target,
    question.unlocks > 0 && `${plural(question.unlocks, "region")} behind it`, h("code", question.id));
}

function questionBody(view, question) {
  const code = slice(question), waypoints = waypointList(question.waypoints);
  view.warnings.push(...(question.warnings ?? []));
  view.shown = () => {
    code?.scrollTo(0, code.querySelector(".marker").offsetTop - code.clientHeight * 0.6);
    waypoints.scrollTo(0, waypoints.scrollHeight);
  };
  return h("div.columns.lopsided",
    card("Executed code", code ?? note("The prompt holds no marked code."),
      fold(`The whole prompt, about ${plural(question.tokens, "token")}`, !code, () =>
        question.prompt.map((message) => [h("h4", capital(message.role)), prose("Prompt", message.content)]))),
    h("div.stack", card(["Seed ", muted(plural(question.seed.size, "byte"))], showInput("Seed", question.seed)),
      card("Waypoints", waypoints, question.waypoints.some((w) => w.free) && note("Free: junk passes it too."))));
}

// The list of all questions is large, so it is loaded only to follow a filter, or to find a question that has moved.
async function questionPage(view) {
  let { question, count } = await loadQuestion(view, view.number);
  if (view.query.id && view.query.id !== question?.id) {
    view.pin((await view.load("questions")).id);
    ({ question, count } = await loadQuestion(view, view.number));
  }
  if (!question) throw new NotFound();
  view.query.id = question.id;
  const list = Object.values(view.filter).some(Boolean) && await view.load("questions"), order = list && matching(list, view.query, view.number);
  const neighbours = list
    ? itemPager(order.indexOf(view.number), order.length, (i) => view.route("question", order[i], { ...view.query, id: list.id[order[i]] }))
    : itemPager(view.number, count, (n) => view.route("question", n, { page: view.query.page }));
  const place = await placeLinker(view);
  return [
    itemHeading(view.backTo("questions", "Questions"), neighbours, questionHeading(question, badge(question.facets[0]), place(question.file, question.line))),
    questionBody(view, question), replyCards(question),
    question.witness && card("A known solution", diff(question.seed, question.witness, "Solution"))];
}
