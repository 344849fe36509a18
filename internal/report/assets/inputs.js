// Seeds and answers: as text or as hex, and the difference between two.

// As maxInput in excerpt.go. A finding has more, to be downloaded.
const SHOWN_BYTES = 65536;

const bytesOf = (base64) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));

// decode turns an input into bytes, and into text if it is nothing but that.
function decode(input) {
  const bytes = bytesOf(input.b64.slice(0, 2 * SHOWN_BYTES)).subarray(0, SHOWN_BYTES), cut = bytes.length < input.size;
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes, { stream: cut });
  } catch {
    text = null;
  }
  return { bytes, cut, size: input.size, text: text !== null && !/(?![\t\n\r])\p{Cc}/u.test(text) ? text : null };
}

const hexByte = (byte) => byte.toString(16).padStart(2, "0");

// hexDump marks the bytes whose offsets are in a set.
function hexDump(label, bytes, changed = new Set(), tag = "ins") {
  const rows = [], width = window.innerWidth < 640 ? 8 : 16;
  for (let at = 0; at < bytes.length; at += width) {
    const row = [...bytes.subarray(at, at + width)];
    const column = (show, between) => row.map((byte, i) => [changed.has(at + i) ? h(tag, show(byte)) : show(byte), between]);
    const line = h("span.line", h("span.comment", at.toString(16).padStart(4, "0"), "  "),
      column(hexByte, " "), "   ".repeat(width - row.length), " ",
      h("span.comment", column((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : "·"), null)));
    line.normalize();
    rows.push(line);
  }
  return codeBox(label, rows, ".hex");
}

const cutNote = (input) => input.cut && note(`These are the first ${whole(input.bytes.length)} of ${whole(input.size)} bytes.`);

function showInput(label, encoded) {
  const input = decode(encoded);
  if (input.size === 0) return note("The empty input.");
  return [input.text === null ? hexDump(label, input.bytes) : codeBox(label, input.text, ".wrap"), cutNote(input)];
}

// preview puts the start of an input on one line.
function preview(encoded) {
  const { text, bytes } = decode({ ...encoded, b64: encoded.b64.slice(0, 160) });
  return text?.replace(/\s+/g, " ") ?? [...bytes].map(hexByte).join(" ");
}

// A table of more cells than this would be slow to fill.
const MOST_DIFF_CELLS = 4e6;

// differences returns the indices in a and in b that are not in a longest common subsequence.
// If the parts between a common start and end are too long to compare, all of them differ.
function differences(a, b) {
  let start = 0, n = a.length, m = b.length;
  while (start < n && start < m && a[start] === b[start]) start++;
  while (n > start && m > start && a[n - 1] === b[m - 1]) [n, m] = [n - 1, m - 1];
  const removed = new Set(), added = new Set(), width = m - start + 1;
  let i = start, j = start;
  if ((n - start + 1) * width <= MOST_DIFF_CELLS) {
    const common = new Uint16Array((n - start + 1) * width), cell = (x, y) => (x - start) * width + y - start;
    for (let x = n - 1; x >= start; x--) {
      for (let y = m - 1; y >= start; y--) {
        common[cell(x, y)] = a[x] === b[y] ? common[cell(x + 1, y + 1)] + 1 : Math.max(common[cell(x + 1, y)], common[cell(x, y + 1)]);
      }
    }
    while (i < n && j < m) {
      if (a[i] === b[j]) [i, j] = [i + 1, j + 1];
      else if (common[cell(i + 1, j)] >= common[cell(i, j + 1)]) removed.add(i++);
      else added.add(j++);
    }
  }
  while (i < n) removed.add(i++);
  while (j < m) added.add(j++);
  return [removed, added];
}

function markedWords(label, words, changed, tag) {
  const runs = [];
  words.forEach((word, i) => {
    if (runs.at(-1)?.changed === changed.has(i)) runs.at(-1).text += word;
    else runs.push({ changed: changed.has(i), text: word });
  });
  return codeBox(label, runs.map((run) => (run.changed ? h(tag, run.text) : run.text)), ".wrap");
}

// diff puts the seed beside an answer, by words if both are text and else by bytes.
function diff(encodedSeed, encodedAnswer, name = "Answer") {
  const inputs = [decode(encodedSeed), decode(encodedAnswer)], isText = inputs.every((input) => input.text !== null);
  const units = inputs.map((input) => (isText ? input.text.match(/[\p{L}\p{N}_]+|[^]/gu) ?? [] : input.bytes));
  const changed = differences(...units);
  return h(isText ? "div.diff" : "div.diff.bytes", [["Seed", "del"], [name, "ins"]].map(([label, tag], i) =>
    h("div", h("h4", label, " ", muted(plural(inputs[i].size, "byte"))),
      (isText ? markedWords : hexDump)(label, units[i], changed[i], tag), cutNote(inputs[i]))));
}
