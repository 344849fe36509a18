// Source code, prompts and logs.

const C_COMMENT = /\/\/.*|\/\*[^]*?(?:\*\/|$)/;
const STRING = /"(?:[^"\\\n]|\\.){0,2000}"/, CHARACTER = /'(?:[^'\\\n]|\\.){1,8}'/, TEXT_BLOCK = /"""[^]*?(?:"""|$)/;

// language makes the pattern of a language's tokens. marks are words that a sign makes special, such as directives.
function language({ names, comment = C_COMMENT, literals, marks, keywords }) {
  const quoted = String.raw`(${comment.source}|\.\.\. \((?:OMITTED CODE|NOT RUN)\))|(${literals.map((literal) => literal.source).join("|")})`;
  const token = String.raw`${quoted}|(\b\d\w*(?:\.\d\w*)?)|(${marks.source})|([A-Za-z_]\w*)`;
  return { names: names.split(" "), quoted: new RegExp(quoted, "g"), token: new RegExp(token, "g"), keywords: new Set(keywords.split(/\s+/)) };
}

// A language's names are those of its code fences and the extensions of its files.
const LANGUAGES = {
  c: language({
    names: "c cc cpp cxx c++ h hh hpp hxx inc inl ipp tcc", literals: [STRING, CHARACTER], marks: /#[ \t]*[a-z]+/,
    keywords: `auto bool break case catch char class const constexpr continue default delete do double else enum explicit extern false float for
      friend goto if inline int long namespace new noexcept nullptr NULL operator override private protected public register return short signed
      sizeof static struct switch template this throw true try typedef typename union unsigned using virtual void volatile while`,
  }),
  rust: language({
    names: "rust rs", marks: /'[a-z_]\w*|#!?\[\w*|\b\w+!(?=[([{])/,
    literals: [/\b[bc]?r(?:"[^"]*"|#"[^]*?"#|##"[^]*?"##)/, /(?:\b[bc])?"(?:[^"\\]|\\[^]){0,2000}"/, /(?:\bb)?'(?:[^'\\\n]|[\ud800-\udbff].|\\.[^'\n]{0,8})'/],
    keywords: `as async await bool break char const continue crate dyn else enum extern f32 f64 false fn for i8 i16 i32 i64 i128 if impl in isize let loop
      match mod move mut pub ref return self Self static str struct super trait true type u8 u16 u32 u64 u128 unsafe use usize where while`,
  }),
  java: language({
    names: "java", literals: [TEXT_BLOCK, STRING, CHARACTER], marks: /@\w+/,
    keywords: `abstract assert boolean break byte case catch char class continue default do double else enum extends false final finally float for
      if implements import instanceof int interface long native new null package private protected public record return sealed short static super
      switch synchronized this throw throws transient true try var void volatile while yield`,
  }),
  csharp: language({
    names: "csharp cs c#", literals: [TEXT_BLOCK, /(?:\$?@|@\$)"(?:""|[^"]){0,2000}"/, STRING, CHARACTER], marks: /#[ \t]*[a-z]+/,
    keywords: `abstract and as async await base bool break byte case catch char checked class const continue decimal default delegate do double else
      enum event false finally fixed float for foreach goto if in int interface internal is lock long nameof namespace new not null object operator or
      out override params private protected public readonly record ref return sbyte sealed short sizeof stackalloc static string struct switch this
      throw true try typeof uint ulong unchecked unsafe ushort using var virtual void volatile when where while yield`,
  }),
  python: language({
    names: "python py", comment: /#.*/, literals: [TEXT_BLOCK, /'{3}[^]*?(?:'{3}|$)/, STRING, /'(?:[^'\\\n]|\\.){0,2000}'/], marks: /@\w+/,
    keywords: `and as assert break class continue def del elif else except False finally for from global if import in is lambda None nonlocal not or
      pass raise return True try while with yield`,
  }),
};

const languageNamed = (name) => Object.values(LANGUAGES).find(({ names }) => names.includes(name));
const extension = (path) => path.slice(path.lastIndexOf(".") + 1).toLowerCase();
// What is compiled and has none of the other names is C or C++.
const languageOfFile = (path) => languageNamed(extension(path)) ?? LANGUAGES.c;

// tokenize returns, for each line of some code, its pieces as [text, class].
function tokenize(text, { token: pattern, keywords }) {
  const lines = [[]];
  const add = (piece, kind) => piece.split("\n").forEach((part, i) => {
    if (i > 0) lines.push([]);
    if (part) lines.at(-1).push([part, kind]);
  });
  let at = 0;
  for (const match of text.matchAll(pattern)) {
    const [token, comment, literal, number, mark, word] = match, end = match.index + token.length;
    const kind = (comment && "comment") || (literal && "string") || (number && "constant") || ((mark || keywords.has(word)) && "keyword") || (text[end] === "(" && "call");
    if (!kind) continue;
    add(text.slice(at, match.index), "");
    add(token, kind);
    at = end;
  }
  add(text.slice(at), "");
  return lines;
}

// endsInComment reports whether some code leaves a block comment open.
function endsInComment(text, { quoted }) {
  let last = "";
  for (const [token] of text.matchAll(quoted)) last = token;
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

// highlighted shows text in no known language as it is.
function highlighted(label, text, syntax) {
  if (!syntax) return plainText(label, text);
  return codeBox(label, tokenize(unixLines(text).trimEnd(), syntax).map((pieces) => h("span.line", paint(pieces))));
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
    const edge = /^(`{3,})([\w+#]*)$/.exec(line);
    if (edge && (!fence || line === fence[1])) {
      end();
      fence = fence ? null : edge;
    } else lines.push(line);
  }
  end();
  return blocks;
}

// prose shows what was said to or by a model. Of Markdown it knows only code fences.
function prose(label, markdown) {
  if (!markdown.trim()) return note("Empty.");
  return fences(markdown).map((block) => {
    if (block.language === undefined) return h("p.prose", block.text.trim());
    return highlighted(label, block.text, languageNamed(block.language));
  });
}

// slice shows the code in a question's prompt with its branch marked, or is null if there is none.
function slice(question) {
  const marker = `// THE BRANCH CONDITION \`${question.condition}\` IN THE FOLLOWING LINE `;
  const block = question.prompt.flatMap((message) => fences(message.content)).find((b) => languageNamed(b.language) && b.text.includes(marker));
  if (!block) return null;
  const lines = block.text.split("\n"), at = lines.findLastIndex((line) => line.includes(marker));
  const start = lines[at + 1]?.indexOf(question.condition) ?? -1;
  const marks = start < 0 ? [] : [{ start, end: start + question.condition.length, kind: "branch" }];
  return codeBox("The executed code", tokenize(block.text, languageNamed(block.language)).map((pieces, i) => {
    if (i === at) return h("span.line.marker", lines[i]);
    if (i === at + 1) return h("span.line.marked", paint(pieces, marks));
    return h(/^\/\/ \S+\.\w+$/.test(lines[i]) ? "span.line.frame" : "span.line", paint(pieces));
  }), ".slice");
}
