// Source code, prompts and logs.

const C_COMMENT = /\/\/.*|\/\*[^]*?(?:\*\/|$)/.source;
const C_LITERAL = /"(?:[^"\\\n]|\\.){0,2000}"|'(?:[^'\\\n]|\\.){1,8}'/.source;
const C_TOKEN = new RegExp(`(${C_COMMENT}|\\.\\.\\. \\((?:OMITTED CODE|NOT RUN)\\))|(${C_LITERAL})|(\\b\\d[\\w.]*)|(#[ \\t]*[a-z]+|[A-Za-z_]\\w*)`, "g");
const C_KEYWORDS = new Set(`auto bool break case catch char class const constexpr continue default delete do double else enum explicit
  extern false float for friend goto if inline int long namespace new noexcept nullptr NULL operator override private protected public
  register return short signed sizeof static struct switch template this throw true try typedef typename union unsigned using virtual
  void volatile while`.split(/\s+/));

// tokenize returns, for each line of C or C++, its pieces as [text, class].
function tokenize(text) {
  const lines = [[]];
  const add = (piece, kind) => piece.split("\n").forEach((part, i) => {
    if (i > 0) lines.push([]);
    if (part) lines.at(-1).push([part, kind]);
  });
  let at = 0;
  for (const match of text.matchAll(C_TOKEN)) {
    const [token, comment, literal, number, word] = match, end = match.index + token.length;
    const kind = (comment && "comment") || (literal && "string") || (number && "constant") ||
      ((C_KEYWORDS.has(word) || word[0] === "#") && "keyword") || (text[end] === "(" && "call");
    if (!kind) continue;
    add(text.slice(at, match.index), "");
    add(token, kind);
    at = end;
  }
  add(text.slice(at), "");
  return lines;
}

// endsInComment reports whether some code leaves a block comment open.
function endsInComment(text) {
  let last = "";
  for (const [token] of text.matchAll(new RegExp(`${C_COMMENT}|${C_LITERAL}`, "g"))) last = token;
  return last.startsWith("/*") && !last.endsWith("*/");
}

// paint makes the nodes of a line's pieces, with marks of {start, end, kind} laid over them.
function paint(pieces, marks = []) {
  const nodes = [];
  let at = 0;
  for (const [text, kind] of pieces) {
    const from = at, to = (at += text.length);
    const cuts = [...new Set([from, to, ...marks.flatMap((m) => [m.start, m.end]).filter((n) => n > from && n < to)])].sort((a, b) => a - b);
    for (let i = 1; i < cuts.length; i++) {
      const part = text.slice(cuts[i - 1] - from, cuts[i] - from), mark = marks.find((m) => m.start <= cuts[i - 1] && cuts[i] <= m.end);
      const node = kind ? h(`span.${kind}`, part) : part;
      nodes.push(mark ? h(`mark.${mark.kind}`, node) : node);
    }
  }
  return nodes;
}

// codeBox scrolls, so the keyboard has to be able to reach it.
function codeBox(label, children, classes = "") {
  return set(h(`pre.code${classes}`, children), { tabindex: 0, role: "group", "aria-label": label });
}

const unixLines = (text) => text.replaceAll("\r\n", "\n");

function highlighted(label, text) {
  return codeBox(label, tokenize(unixLines(text).trimEnd()).map((pieces) => h("span.line", paint(pieces))));
}

function plainText(label, text) {
  return text.trim() ? codeBox(label, unixLines(text).trimEnd(), ".wrap") : note("Empty.");
}

// fences splits Markdown into blocks of {text}, which have a language, perhaps "", if they were fenced.
function fences(markdown) {
  const blocks = [];
  let lines = [], fence = null;
  const end = () => {
    if (fence || lines.join("").trim()) blocks.push({ text: lines.join("\n"), language: fence?.[2].toLowerCase() });
    lines = [];
  };
  for (const line of unixLines(markdown).split("\n")) {
    const edge = /^(`{3,})([\w+]*)$/.exec(line);
    if (edge && (!fence || line === fence[1])) {
      end();
      fence = fence ? null : edge;
    } else lines.push(line);
  }
  end();
  return blocks;
}

const isC = (block) => ["c", "cc", "cpp", "c++"].includes(block.language);

// prose shows what was said to or by a model. Of Markdown it knows only code fences.
function prose(label, markdown) {
  if (!markdown.trim()) return note("Empty.");
  return fences(markdown).map((block) => {
    if (block.language === undefined) return h("p.prose", block.text.trim());
    return isC(block) ? highlighted(label, block.text) : plainText(label, block.text);
  });
}

// slice shows the code in a question's prompt with its branch marked, or is null if there is none.
function slice(question) {
  const marker = `// THE BRANCH CONDITION \`${question.condition}\` IN THE FOLLOWING LINE `;
  const block = question.prompt.flatMap((message) => fences(message.content)).find((b) => isC(b) && b.text.includes(marker));
  if (!block) return null;
  const lines = block.text.split("\n"), at = lines.findLastIndex((line) => line.includes(marker));
  const start = lines[at + 1]?.indexOf(question.condition) ?? -1;
  const marks = start < 0 ? [] : [{ start, end: start + question.condition.length, kind: "branch" }];
  return codeBox("The executed code", tokenize(block.text).map((pieces, i) => {
    if (i === at) return h("span.line.marker", lines[i]);
    if (i === at + 1) return h("span.line.marked", paint(pieces, marks));
    return h(/^\/\/ \S+\.\w+$/.test(lines[i]) ? "span.line.frame" : "span.line", paint(pieces));
  }), ".slice");
}
