// Loading data files, and the view that reads an address.
// An address is "/PART/PAGE/NUMBER?QUERY", after the "#". PART is "@" and a directory, or the part's number.

const embedded = JSON.parse(document.getElementById("embedded").textContent);
let site = embedded.site;

class NotFound extends Error {}

const dataFiles = window.trustedTypes?.createPolicy("data-files", {
  createScriptURL: (name) => (/^data\/(site|\d+\/[a-z]+-\d+)\.js$/.test(name) ? name : null),
});

function loadFile(name) {
  if (name in embedded) return Promise.resolve(embedded[name]);
  const missing = site.server
    ? "The server does not answer. This page catches up when it is back."
    : "A file of this report is missing. Its directory data has to lie beside index.html.";
  return new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.onload = script.onerror = () => {
      script.remove();
      const value = script.json ? JSON.parse(script.json) : { failure: missing };
      if (value.failure) reject(new Error(value.failure));
      else resolve(value);
    };
    script.src = dataFiles?.createScriptURL(name) ?? name;
    document.head.append(script);
  });
}

// The last value of each resource, so that going back to a long list costs nothing.
const loaded = new Map();

// loadSite learns of new results, and of a server that has been restarted.
async function loadSite() {
  if (!site.server) return;
  const now = await loadFile("data/site.js");
  if (now.policy !== site.policy) location.reload();
  if (now.server !== site.server) loaded.clear();
  site = now;
}

const partKey = (n) => `@${encodeURIComponent(site.parts[n].path.replace(/^\.$/, "")).replaceAll("%2F", ":")}`;
const partWithKey = (key) => site.parts.findIndex((_, n) => partKey(n) === key || String(n) === key);
const partsWhere = (wanted) => site.parts.map((p, part) => ({ ...p, part })).filter(wanted);

// routeOf leaves out the parameters that have no value.
function routeOf(key, page = "overview", number, query = {}) {
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value).sort());
  return `/${key}/${page}${number === undefined ? "" : `/${number}`}${parameters.size ? `?${parameters}` : ""}`;
}

// A view is one drawing of one page. It notes what it loads, to tell when it is out of date.
class View {
  constructor(hash, indexes = new Map()) {
    const [, path, query] = /^#?\/?([^?]*)\??(.*)/.exec(hash);
    const [key, page, number, ...rest] = path.replace(/\/$/, "").split("/"), tops = partsWhere((p) => !p.parent);
    this.part = key === "" && tops.length === 1 ? tops[0].part : partWithKey(key);
    this.key = this.part < 0 ? key : partKey(this.part);
    this.kind = site.parts[this.part]?.kind;
    const first = { coverage: "sources", findings: "findings" }[this.kind] ?? "overview";
    this.page = !page || page === "overview" ? first : page;
    this.number = /^\d*$/.test(number ?? "") && rest.length === 0 ? Number(number ?? 0) : NaN;
    this.query = Object.fromEntries(new URLSearchParams(query));
    this.site = site;
    this.indexes = indexes;
    this.used = [];
    // A page may set these: what to do once it is first in the document, the route of its list, and what it has left out.
    this.shown = null;
    this.list = null;
    this.warnings = [];
    // It is lost if it shows an error in place of its page, and has failed if that error may pass.
    this.lost = false;
    this.failed = false;
    // It is stale if an attempt to draw it again has failed.
    this.stale = false;
  }

  indexOf(part = this.part) {
    if (!this.indexes.has(part)) this.indexes.set(part, loadFile(`data/${part}/stamps-0.js`));
    return this.indexes.get(part);
  }

  // optional gives null if the part has no such resource.
  async optional(resource, i = 0, part = this.part) {
    const use = { part, resource }, key = `${part}/${resource}`;
    this.used.push(use);
    const { stamps, counts } = await this.indexOf(part), stamp = (use.stamp = stamps[resource]);
    if (!(i >= 0 && i < counts[resource])) return null;
    const last = loaded.get(key);
    if (last?.i === i && last.stamp === stamp) return last.value;
    const value = await loadFile(`data/${key}-${i}.js`);
    loaded.set(key, { i, stamp, value });
    return value;
  }

  async load(resource, i, part) {
    const value = await this.optional(resource, i, part);
    if (value === null) throw new NotFound();
    return value;
  }

  async outdated() {
    await loadSite();
    if (this.failed || this.stale || site.server !== this.site.server || site.parts.length !== this.site.parts.length) return true;
    const now = new View(""), outline = ({ stamps, warnings }) => JSON.stringify([Object.keys(stamps), warnings]);
    if (this.indexes.has(this.part) && outline(await now.indexOf(this.part)) !== outline(await this.indexOf())) return true;
    for (const { part, resource, stamp } of this.used) {
      if ((await now.indexOf(part).catch(() => null))?.stamps[resource] !== stamp) return true;
    }
    return false;
  }

  route(page, number, query) {
    return routeOf(this.key, page, number, query);
  }

  // address is the one spelling of this page's route.
  get address() {
    return this.key === "" ? "/" : this.route(this.page, this.query.id ? this.number : this.number || undefined, this.query);
  }

  // pin keeps a page on the item that has its id, since numbers shift while results grow. An address without one gets it.
  pin(ids) {
    if (this.query.id) this.number = ids.indexOf(this.query.id);
    if (!(this.number in ids)) throw new NotFound();
    this.query.id = ids[this.number];
  }

  // choice returns the function that puts a choice in the address, without a step in the history, and shows its effect.
  choice(name) {
    return (value) => {
      current.query[name] = value;
      if (!current.query.id) current.number = 0;
      history.replaceState(history.state, "", `#${current.address}`);
      draw({ again: true, indexes: current.indexes });
    };
  }

  // filter is the query of a list, or of the list that an item was opened from.
  get filter() {
    return { ...this.query, id: "", page: "" };
  }

  // backTo makes the link from an item to its list, which is found again as it was left.
  backTo(page, title) {
    this.list = this.route(page, Number(this.query.page) || undefined, this.filter);
    return returning(link(this.list, `‹ ${title}`));
  }
}
