// One table's columns by the faults that were tried on them.

const NOTICED = ["silent", "unknown", "caught", "loud"];

function matrixCell(tried, place) {
  if (!tried) return el("td", {}, el("span.unseen", {}, "not tried"));
  const order = Object.keys(VERDICTS);
  const [worst] = [...tried].sort(byMost(holds, (e) => -order.indexOf(e.verdict)));
  const tone = holds(worst) ? worst.verdict : "lapsed";
  const word = (tone === "not_applicable" ? "n/a" : spaced(tone)) + (tried.length > 1 ? ` (of ${tried.length})` : "");
  const title = `${worst.kind} on ${place}: ${spaced(tone)}, ${counted(worst.damaged, "asset")} damaged`;
  return el("td", {}, el(`a.badge.${tone}`, { href: addressOf("experiment", worst.key), title, "aria-label": title }, word));
}

/** `rows` are pairs of a label and the experiments by kind. */
function matrixTable(corner, kinds, rows, named) {
  const body = el("tbody");
  const row = ([label, byKind]) => el("tr", {}, el("th", { scope: "row" }, named(label)), kinds.map((kind) => matrixCell(byKind.get(kind), label)));
  const pages = pager(25, "column", (shown) => {
    fill(body, shown.map(row));
    arrowKeys(body, "a");
  });
  pages.show(rows);
  const head = el("tr", {}, [corner, ...kinds].map((title) => el("th", { scope: "col" }, breakable(title))));
  return el("div.scroll", { tabindex: -1 }, el("table.grid", {}, el("thead", {}, head), body), rows.length > 25 && pages.element);
}

function drawMatrix(panel, id, kindsTried) {
  // The catalog may spell a column in another letter case than the warehouse does.
  const tried = experimentsAt.get(id);
  const spelt = new Set(tried.map((e) => e.column));
  const folded = new Map(tried.map((e) => [e.column?.toLowerCase(), e.column]));
  const columns = new Map(assets.get(id).columns.map((name) => [spelt.has(name) ? name : (folded.get(name.toLowerCase()) ?? name), new Map()]));
  const whole = new Map();
  for (const experiment of tried) {
    const { column, kind } = experiment;
    const byKind = column === null ? whole : (columns.get(column) ?? columns.set(column, new Map()).get(column));
    byKind.set(kind, [...(byKind.get(kind) ?? []), experiment]);
  }
  const [tableKinds, columnKinds] = [true, false].map((wanted) => kindsTried.filter((kind) => index.tableKinds.includes(kind) === wanted));
  fill(
    panel,
    el("div.line", {}, el("h3", { tabindex: -1 }, nameLink(id)), datahubLink(id)),
    columnKinds.length > 0 && matrixTable("Column", columnKinds, [...columns], (column) => nameLink(id, column, column)),
    tableKinds.length > 0 && matrixTable("Table", tableKinds, [["all of it", whole]], (label) => nameLink(id, null, label)),
    el("p.note", {}, "An empty cell is a fault that was not tried, or that does not fit the column. “Of 2” is the worse of two experiments with other parameters. Each result opens its experiment."),
  );
}

/** Returns a function that opens a table by its name, or the first without one. */
function matrixView(root) {
  if (!experiments.length) {
    fill(root, emptyCard("No experiment has run.", "twin sweep"));
    return () => {};
  }
  const kinds = new Set(experiments.map((e) => e.kind));
  const kindsTried = index.kinds.filter((kind) => kinds.has(kind));
  const tables = [...experimentsAt].map(([id, tried]) => ({ id, counts: NOTICED.map((word) => tried.filter((e) => e.verdict === word && holds(e)).length) }));
  tables.sort(byMost((table) => table.counts[0], (table) => -(scoreOf.get(table.id)?.rank ?? 1e9)));
  let [current, listedNow] = [null, []];
  const [list, panel] = [el("ul"), el("div.detail")];

  const entry = (table) => {
    const shares = el("span.shares", {}, table.counts.map((n, at) => n > 0 && el(`span.${NOTICED[at]}`, { style: `flex: ${n}` })));
    const words = el("span.line.muted", {}, table.counts.map((n, at) => `${number(n)} ${NOTICED[at]}`).join(", "));
    const onclick = () => go(addressOf("matrix", names[table.id]), { scroll: false });
    return el("li", {}, el("button", { "aria-current": table === current, onclick }, el("span.name", {}, breakable(names[table.id])), shares, words));
  };
  const pages = pager(isNarrow() ? 4 : 7, "table", (shown) => {
    fill(list, (listedNow = shown).map(entry));
    arrowKeys(list, "button");
  });
  const search = searchBox("Search tables", update);

  function update() {
    const matches = matcher(search);
    pages.show(tables.filter((table) => matches(names[table.id].toLowerCase())));
  }

  function pick(table) {
    current = table;
    list.querySelectorAll("button").forEach((button, n) => button.setAttribute("aria-current", listedNow[n] === current));
    drawMatrix(panel, table.id, kindsTried);
  }

  fill(root, el("div.card.split", {}, el("div.picker", {}, el("div.controls", {}, search), list, pages.element), panel));
  update();

  return (name) => {
    const table = name ? tables.find(({ id }) => names[id] === name) : tables[0];
    if (!table) return fill(panel, el("p.empty", {}, "This report holds no experiment on that table."));
    if (!listedNow.includes(table) && !pages.reveal(table)) {
      search.value = "";
      update();
      pages.reveal(table);
    }
    pick(table);
  };
}
