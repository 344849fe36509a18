// Charts. Each has its figures in text too: in a legend, a table or a title.

function svg(name, attributes, ...children) {
  return fill(set(document.createElementNS("http://www.w3.org/2000/svg", name), attributes), children);
}

// ticks returns round numbers from at most low to at least high.
function ticks(low, high, steps = [1, 2, 5]) {
  const least = Math.max((high - low) / 5, 1), power = 10 ** Math.floor(Math.log10(least));
  const step = steps.map((s) => s * power).find((s) => s >= least) ?? 10 * power;
  const values = [Math.floor(low / step) * step];
  while (values.at(-1) < high || values.length < 2) values.push(values.at(-1) + step);
  return values;
}

function timeTicks(end) {
  const most = window.innerWidth < 500 ? 4 : 6;
  const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200].find((s) => s >= end / most) ?? 86400 * Math.ceil(end / most / 86400);
  return Array.from({ length: Math.floor(end / step) + 1 }, (_, i) => i * step);
}

// axes draws a frame, and returns it with the functions that place values in it.
function axes({ label, widest, height, xs, end, ys, xText }) {
  const width = Math.max(260, Math.min(widest, window.innerWidth - 52));
  const left = 52, right = width - 20, top = 10, bottom = height - 24;
  const x = (v) => left + ((right - left) * (v - xs[0])) / (end - xs[0]);
  const y = (v) => bottom - ((bottom - top) * (v - ys[0])) / (ys.at(-1) - ys[0]);
  const frame = svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    ys.map((v) => [svg("line", { x1: left, x2: right, y1: y(v), y2: y(v) }),
      svg("text", { x: left - 8, y: y(v) + 4, "text-anchor": "end" }, ys.at(-1) < 1e6 ? whole(v) : compact(v))]),
    xs.map((v) => svg("text", { x: x(v), y: height - 6, "text-anchor": "middle" }, xText(v))));
  return { frame, width, x, y };
}

function legend(entries) {
  return h("ul.legend", entries.map(([tone, name, value]) => h("li", h(`i.swatch.${tone}`), name, " ", value !== undefined && h("b", value))));
}

const fieldSeries = (name, tone, field) => ({ name, tone, value: (point) => point[field] });

// timeChart draws series of {name, tone, value(point)} over points that have seconds.
// Stacked, the first series is the ground for the others, and the axis may start within it.
function timeChart(label, points, series, { stacked = false, widest = 540, height = 200, until = 0 } = {}) {
  if (!points.length) return note("Nothing yet.");
  const end = Math.max(points.at(-1).seconds, until, 1);
  const level = (p, i) => (stacked ? total(series.slice(0, i + 1).map((s) => s.value(p))) : series[i].value(p));
  const high = greatest(points.flatMap((p) => series.map((_, i) => level(p, i))));
  const ground = stacked ? level(points[0], 0) : 0;
  const ys = ticks(Math.max(0, ground - Math.max(1, (high - ground) / 8)), high);
  const { frame, width, x, y } = axes({ label, widest, height, xs: timeTicks(end), end, ys, xText: duration });
  const placed = [...points, { ...points.at(-1), seconds: end }];
  for (const i of [...series.keys()].reverse()) {
    const line = placed.map((p) => `${x(p.seconds).toFixed(1)},${y(Math.max(ys[0], level(p, i))).toFixed(1)}`).join(" ");
    frame.append(stacked
      ? svg("polygon", { class: series[i].tone, points: `${x(points[0].seconds)},${y(ys[0])} ${line} ${x(end)},${y(ys[0])}` })
      : svg("polyline", { class: series[i].tone, points: line }));
  }
  const cursor = svg("line", { class: "cursor", y1: y(ys[0]), y2: y(ys.at(-1)), visibility: "hidden" }), readout = h("div");
  const read = (point, hovering) => {
    const key = legend(series.map((s) => [s.tone, s.name, whole(s.value(point))]));
    readout.replaceChildren(fill(key, [hovering && h("li.muted", `at ${duration(point.seconds)}`)]));
    set(cursor, { x1: x(point.seconds), x2: x(point.seconds), visibility: hovering ? "visible" : "hidden" });
  };
  frame.append(cursor);
  frame.addEventListener("pointermove", (event) => {
    const at = (event.offsetX * width) / frame.clientWidth;
    read(points.findLast((p) => x(p.seconds) <= at) ?? points[0], true);
  });
  frame.addEventListener("pointerleave", () => read(points.at(-1), false));
  read(points.at(-1), false);
  return [readout, frame];
}

// histogram stacks series of {name, tone, counts}, where counts has pairs of a value and its frequency.
function histogram(label, series, unit) {
  const xs = ticks(0, 1 + greatest(series.flatMap((s) => s.counts.map(([value]) => value)))), end = xs.at(-1), size = xs[1] / 10;
  const bins = Array.from({ length: Math.round(end / size) }, () => series.map(() => 0));
  series.forEach((s, i) => s.counts.forEach(([value, count]) => { bins[Math.floor(Math.max(0, value) / size)][i] += count; }));
  const { frame, x, y } = axes({ label, widest: 1120, height: 220, xs, end, ys: ticks(0, greatest(bins.map(total))), xText: compact });
  bins.forEach((bin, n) => bin.forEach((count, i) => {
    const below = total(bin.slice(0, i));
    frame.append(svg("rect", { class: series[i].tone, x: x(n * size) + 1, width: x(size) - x(0) - 2, y: y(below + count), height: y(0) - y(count) },
      svg("title", {}, `${series[i].name}: ${whole(count)} from ${whole(n * size)} to ${whole((n + 1) * size)} ${unit}`)));
  }));
  return [legend(series.map((s) => [s.tone, s.name])), frame];
}

function span(name, from, to) {
  const element = h(name);
  element.style.left = `${100 * from}%`;
  element.style.width = `${100 * (to - from)}%`;
  return element;
}

// meter is a bar that is filled to a fraction.
function meter(fraction, tone = "info") {
  return h("span.meter", span(`i.${tone}`, 0, fraction || 0));
}

// interval shows a value and its interval on a scale that ends at most.
function interval({ value, low, high }, most, tone) {
  return h("span.interval", span(`i.${tone}`, low / most, high / most), span(`b.${tone}`, value / most, value / most));
}

const STATUSES = ["inverted", "reached", "missed", "copied", "malformed", "truncated", "too_long", "rejected"];
const statusTone = (status) => TONES.get(status) ?? "plain";

// statusBar splits a bar by the counts of replies with each status.
function statusBar(counts) {
  const all = total(Object.values(counts));
  let before = 0;
  return h("span.meter.tall", STATUSES.filter((s) => counts[s]).map((s) =>
    set(span(`i.${statusTone(s)}`, before / all, (before += counts[s]) / all), { title: `${s}: ${whole(counts[s])}` })));
}
