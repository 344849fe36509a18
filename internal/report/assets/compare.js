// Two evaluations, question by question. The parameters a and b name them.

// pairOf loads both, and gives each question that both have answered its group.
async function pairOf(view) {
  const evaluations = partsWhere((p) => p.kind === "evaluation");
  if (evaluations.length < 2) throw new NotFound();
  view.query.a ||= partKey(evaluations[0].part);
  view.query.b ||= partKey(evaluations.find((p) => partKey(p.part) !== view.query.a).part);
  const sides = await Promise.all([view.query.a, view.query.b].map(async (key) => {
    const { part, path } = evaluations.find((p) => partKey(p.part) === key) ?? {};
    if (part === undefined) throw new NotFound();
    const { settings } = await view.load("overview", 0, part);
    view.warnings.push(...((await view.indexOf(part)).warnings ?? []));
    return { key, part, path, settings, list: await view.load("questions", 0, part) };
  }));
  const [a, b] = sides, inB = new Map(b.list.id.map((id, n) => [id, n]));
  for (const side of sides) side.name = a.settings.model === b.settings.model ? side.path : side.settings.model.replace(" (no language model)", "");
  const pairs = new Map();
  a.list.id.forEach((id, n) => {
    const m = inB.get(id);
    if (a.list.answered[n] && b.list.answered[m]) pairs.set(n, { id, at: [n, m], group: ["neither", "a", "b", "both"][(a.list.inverted[n] > 0) + 2 * (b.list.inverted[m] > 0)] });
  });
  const groups = [["a", `Only ${a.name}`], ["b", `Only ${b.name}`], ["both", "Both"], ["neither", "Neither"]];
  const order = groups.map(([group]) => group), isChosen = (pair) => pair && (!view.query.solved || pair.group === view.query.solved);
  const chosen = matching(a.list, { q: view.query.q }).map((n) => pairs.get(n)).filter(isChosen).sort((x, y) => order.indexOf(x.group) - order.indexOf(y.group));
  return { evaluations, sides, pairs: [...pairs.values()], groups, chosen };
}

function solvedCount({ list }, n) {
  return badge(`${whole(list.inverted[n])} of ${whole(list.answered[n])}`, list.inverted[n] ? "good" : "plain");
}

// caveats names the settings that make a comparison unfair.
function caveats([a, b], compared) {
  const differs = (name) => a.settings[name] !== b.settings[name], others = new Set([...a.list.id, ...b.list.id]).size - compared;
  return [
    others > 0 && `${plural(others, "question")} that only one of them has answered ${others === 1 ? "is" : "are"} left out.`,
    differs("questions_sha256") && "They were not given the same set of questions, so seeds and prompts may differ.",
    ...["samples", "turns"].map((name) => differs(name) && `${a.name} had ${plural(a.settings[name], name.slice(0, -1))} for each question, and ${b.name} had ${whole(b.settings[name])}.`),
  ].filter(Boolean).join(" ");
}

async function comparisonPage(view) {
  const { evaluations, sides, pairs, groups, chosen } = await pairOf(view), [a, b] = sides, { list } = a;
  const count = (group) => pairs.filter((pair) => pair.group === group).length, names = new Map(groups), unfair = caveats(sides, pairs.length);
  const side = (name, label) => chooser(label, evaluations.map((p) => [partKey(p.part), p.path]), view.query[name], view.choice(name));
  return [
    heading(`${a.name} and ${b.name}`, `${plural(pairs.length, "question")} that both answered`, ...sides.map((s) => link(routeOf(s.key), s.path))),
    tiles(...groups.map(([group, name]) => [`${name} solved`, link(view.route("overview", undefined, { ...view.filter, q: "", solved: group }), whole(count(group))), percent(count(group) / pairs.length)])),
    unfair && note(unfair),
    card(null, h("div.controls", searchBox("Condition, function, file:line or id", view.query.q ?? "", view.choice("q")),
      chooser("Solved by", [["", "any"], ...groups.map(([group, name]) => [group, `${name} (${whole(count(group))})`])], view.query.solved ?? "", view.choice("solved")),
      evaluations.length > 2 && [side("a", "First"), side("b", "Second")]),
    paged(view, chosen, "No question matches.", (some, query) => table(["Condition", "Place", "Solved by", `#${a.name}`, `#${b.name}`], some.map(({ id, at: [n, m], group }) => [
      subjectCell(list, n, view.route("question", n, { ...query, id })), placeCell(list, n), muted(names.get(group)), solvedCount(a, n), solvedCount(b, m)]))),
    note("A question is solved if any of its samples inverts the branch."))];
}

async function pairPage(view) {
  const { sides, pairs, groups, chosen } = await pairOf(view);
  view.pin(sides[0].list.id);
  const pair = pairs.find(({ id }) => id === view.query.id);
  if (!pair) throw new NotFound();
  const questions = await Promise.all(sides.map((side, i) => loadQuestion(view, pair.at[i], side.part))), order = chosen.includes(pair) ? chosen : pairs;
  const column = (side, i) => {
    const { question } = questions[i], replies = question.replies.filter((reply) => reply.by === side.settings.model);
    return replyCard(question, [link(routeOf(side.key, "question", pair.at[i], { id: pair.id }), side.name), " ", solvedCount(side, pair.at[i])], replies, true);
  };
  const { question } = questions[0];
  return [
    itemHeading(view.backTo("overview", `${sides[0].name} and ${sides[1].name}`),
      itemPager(order.indexOf(pair), order.length, (i) => view.route("question", order[i].at[0], { ...view.query, id: order[i].id })),
      questionHeading(question, badge(`${new Map(groups).get(pair.group)} solved it`, pair.group === "neither" ? "plain" : "good"), muted(placeText(question.file, question.line)))),
    h("div.columns.pair", sides.map(column)), questionBody(view, question)];
}
