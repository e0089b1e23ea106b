// The sortable ranking.

const BASIS_SIGNS = { measured: "*", partly_measured: "+", inferred: "", unknown: "?" };
const CONTEXTS = {
  high: "the catalog knows much about it",
  partial: "the catalog lacks some facts about it",
  low: "the catalog knows little about it",
  contradicted: "an experiment found damage here, or from here, that the catalog's lineage did not predict",
};
const meter = (share, ...text) => el("span.meter", {}, el("span.bar", { style: `--share: ${share}` }), text);

function partCell([value, basis]) {
  const sign = el("span.sign", { title: spaced(basis), "aria-hidden": true }, BASIS_SIGNS[basis]);
  return [meter(value, value.toFixed(2), sign), el("span.unseen", {}, spaced(basis))];
}

const RANKING_COLUMNS = [
  { title: "Rank", tag: "td.num", ascending: true, value: (s) => s.rank, cell: (s) => s.rank },
  { title: "Asset", tag: "th", ascending: true, value: (s) => names[s.id].toLowerCase(), cell: assetCell },
  { title: "Fragility", tag: "td.total", value: (s) => s.fragility, cell: (s) => meter(s.fragility / 100, s.fragility.toFixed(1)) },
  ...index.parts.map((part, n) => ({ title: capital(part), tag: "td.wide", value: (s) => s.parts[n][0], cell: (s) => partCell(s.parts[n]) })),
  { title: "Victims", tag: "td.num.wide", value: (s) => s.victims, cell: (s) => number(s.victims) },
  { title: "Context", tag: "td.num.wide", value: (s) => s.confidence[0], cell: (s) => s.confidence[0].toFixed(2) },
  { title: "Evidence", tag: "td.wide", ascending: true, value: (s) => s.verification, cell: (s) => badge(s.verification) },
];

function assetCell(score) {
  const toggle = ({ currentTarget: button }) => {
    const [row, opening] = [button.closest("tr"), button.getAttribute("aria-expanded") === "false"];
    button.setAttribute("aria-expanded", opening);
    if (opening) row.after(el("tr.reasons", {}, el("td", { colspan: RANKING_COLUMNS.length }, reasons(score))));
    else row.nextSibling.remove();
  };
  return [
    el("button.opener", { "aria-expanded": false, "aria-label": `Reasons for ${names[score.id]}`, onclick: toggle }),
    nameLink(score.id),
    score.spof && el("span.flag", { title: "A single point of failure" }, "single point"),
  ];
}

function reasons(score) {
  const entry = (term, ...text) => [el("dt", {}, term), el("dd", {}, text)];
  const tried = experimentsAt.get(score.id)?.length;
  const links = [tried && el("a", { href: addressOf("matrix", names[score.id]) }, `Its ${counted(tried, "experiment")}`), datahubLink(score.id)];
  return el(
    "dl",
    {},
    score.parts.map(([value, basis, why], n) => {
      const part = index.parts[n];
      return entry(capital(part), why, el("span.muted", {}, ` ${value.toFixed(2)} at a weight of ${index.weights[part].toFixed(2)}; ${spaced(basis)}.`));
    }),
    entry("Context", `${score.confidence[0].toFixed(2)}, ${score.confidence[1]}: ${CONTEXTS[score.confidence[1]]}.`, el("span.muted", {}, ` ${capital(score.confidence[2])}.`)),
    entry("Victims", `${counted(score.victims, "asset")}; ${score.verification}.`),
    score.cost === null ? null : entry("Cost of an incident", `${number(Math.round(score.cost))} ${index.currency}`),
    entry("Active owners", score.owners.length ? listed(score.owners) : "None recorded"),
    links.some(Boolean) ? entry("See", el("span.links", {}, links.filter(Boolean))) : null,
  );
}

function rankingView(root) {
  if (!index.scores.length) return fill(root, emptyCard("No ranking is stored yet.", "twin rank"));
  let [sorted, ascending] = [RANKING_COLUMNS[0], true];
  const body = el("tbody");
  const row = (score) => el("tr", {}, RANKING_COLUMNS.map((c) => el(c.tag, { scope: c.tag === "th" ? "row" : null }, c.cell(score))));
  const pages = pager(15, "asset", (scores) => fill(body, scores.map(row)));
  const search = searchBox("Search assets and owners", update);
  const kinds = [...new Set(index.scores.map((score) => score.kind))].sort();
  const kind = choice("Kind of asset", [["", "All kinds"], ...kinds.map((name) => [name, spaced(name)])], update);
  const headings = RANKING_COLUMNS.map((column) => {
    const onclick = () => {
      [sorted, ascending] = [column, column === sorted ? !ascending : Boolean(column.ascending)];
      update();
    };
    return el(column.tag.replace("td", "th"), { scope: "col" }, el("button", { onclick }, column.title));
  });

  function update() {
    const matches = matcher(search);
    const wanted = (s) => (!kind.value || s.kind === kind.value) && matches(`${names[s.id]} ${s.owners.join(" ")}`.toLowerCase());
    const keyed = index.scores.filter(wanted).map((score) => [sorted.value(score), score]);
    keyed.sort(([a], [b]) => (ascending ? 1 : -1) * (a < b ? -1 : a > b ? 1 : 0));
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[RANKING_COLUMNS.indexOf(sorted)].setAttribute("aria-sort", ascending ? "ascending" : "descending");
    pages.show(keyed.map(([, score]) => score));
  }

  const legend = el("span.legend.wide", {}, "* measured, + partly measured, ? no data; the rest is inferred");
  const table = el("table", {}, el("thead", {}, el("tr", {}, headings)), body);
  fill(root, el("div.card.ranking", {}, el("div.controls", {}, search, kind, legend), scroller("Ranking", table), pages.element));
  update();
}
