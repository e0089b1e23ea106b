// One asset or column: what depends on it, and what can damage it.

const NEEDS = { used: "It is in use.", unused: "No use was found.", unknown: "Twin cannot tell." };
const THREATS = {
  silent: "every build and test passes",
  unknown: "perhaps silent, since not all that could notice was run",
  caught: "a test notices",
  loud: "a build or a query fails",
};

const shellWord = (name) => (/^[\w.:/@%+=,-]+$/.test(name) ? name : `'${name.replaceAll("'", `'"'"'`)}'`);
const notesOf = (notes) => notes.map((note) => el("p.note", {}, prose(note)));
const faultText = ({ kind, parameters }) => kind + (parameters ? ` (${parameters})` : "");
const experimentLink = (experiment, text = faultText(experiment)) => el("a", { href: addressOf("experiment", experiment.key) }, text);

function grouped(items, keyOf) {
  const groups = new Map();
  items.forEach((item) => (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item));
  return groups;
}

function victimsTable(victims) {
  const cells = ([id, outcome, basis, why, columns]) => {
    const owners = assets.get(id)?.owners ?? [];
    return [
      el("th", { scope: "row" }, nameLink(id), owners.length > 0 && el("div.muted", {}, "Owner: ", listed(owners, 2))),
      el("td", {}, badge(outcome), basis === "predicted" && outcome !== "unobserved" && " predicted"),
      el("td", {}, columns.length > 0 ? ["Columns: ", listed(columns, 4)] : why),
    ];
  };
  return pagedTable("What depends on it", ["Asset", "Outcome", "Why"], victims, cells, 8);
}

function impactPanel(name, impact, isDataset) {
  const shown = experiments[impact.experiment];
  const changes = impact.changes.map((position) => experiments[position]);
  const change = (e) => el("li", {}, badge(e.verdict), " ", experimentLink(e), e.damaged > 0 && el("span.muted", {}, ` damages ${counted(e.damaged, "asset")}`));
  const further = [el("code", {}, `twin impact ${shellWord(name)}`), " reads the SQL too, and ", el("code", {}, "--verify"), " tests it."];
  const grounds = impact.grounds
    ? [impact.grounds, " ", shown && experimentLink(shown, `See ${shown.kind}`)]
    : ["Not tested: this goes by the catalog's edges. ", isDataset && further];
  return el(
    "div.answer.impact",
    {},
    el("h4", {}, "Can I drop or change it?"),
    el("p", {}, badge(impact.verdict), " ", el("b", {}, NEEDS[impact.verdict]), " ", prose(impact.reasons.join(" "))),
    el("p.muted", {}, grounds),
    impact.victims.length > 0 && victimsTable(impact.victims),
    impact.unlisted > 0 && el("p.note", {}, el("code", {}, `twin impact ${shellWord(name)} --all`), ` lists ${number(impact.unlisted)} more.`),
    impact.tests.length > 0 && el("p", {}, "Tests that fail without it: ", listed(impact.tests, 3), "."),
    changes.length > 0 && [el("h5", {}, "The other faults that were tried on it"), el("ul.changes", {}, changes.map(change))],
    notesOf(impact.notes),
  );
}

/** A source's faults, by the column that each hits. */
function sourceEntry([id, threats]) {
  const fault = ({ experiment, basis }) => [experimentLink(experiment), basis === "predicted" && el("span.muted", {}, " (may reach it)")];
  const place = ([column, faults]) => [el("dt", {}, column === null ? el("span.muted", {}, "the table") : nameLink(id, column, column)), el("dd", {}, listed(faults.map(fault), 12))];
  return el("li", {}, nameLink(id), el("dl", {}, [...grouped(threats, (threat) => threat.experiment.column)].map(place)));
}

function threatGroup(noticed, threats, isOpen) {
  const sources = [...grouped(threats, (threat) => threat.experiment.asset)];
  const list = el("ul.sources");
  const pages = pager(5, "source", (shown) => fill(list, shown.map(sourceEntry)));
  const summary = el("summary", {}, badge(noticed), ` ${counted(threats.length, "fault")} in ${counted(sources.length, "source")}: `, el("span.muted", {}, THREATS[noticed]));
  pages.show(sources);
  return el("details", { open: isOpen ? "" : null }, summary, list, sources.length > 5 && pages.element);
}

function threatsPanel(threats, notes) {
  const tested = grouped(threats.filter((threat) => threat.basis === "tested"), (threat) => threat.experiment.rows);
  const grounds = [...tested].map(([rows, some]) => `${some.length === threats.length ? "all" : number(some.length)} tested on ${index.rows[rows]}`);
  const unseen = threats.filter((threat) => threat.basis !== "tested").length;
  if (unseen) grounds.push(`${number(unseen)} that may reach it, where Twin could not look`);
  return el(
    "div.answer.threats",
    {},
    el("h4", {}, "What can damage it?"),
    el("p", {}, threats.length ? [el("b", {}, `${counted(threats.length, "fault")}: `), `${grounds.join(", ")}.`] : "No experiment that still holds has damaged it. That says nothing of faults that were not tried."),
    [...grouped(threats, (threat) => threat.noticed)].map(([noticed, some], n) => threatGroup(noticed, some, n === 0)),
    notesOf(notes),
  );
}

function answersHead({ asset, column }) {
  const { id, columns, owners } = asset;
  const score = scoreOf.get(id);
  const facts = [
    column && ["A column of ", nameLink(id)],
    !column && score && `${capital(spaced(score.kind))}, rank ${number(score.rank)} of ${number(index.scores.length)} by fragility`,
    owners.length > 0 && ["Owner: ", listed(owners, 3)],
    experimentsAt.has(id) && el("a", { href: addressOf("matrix", names[id]) }, "Columns by faults"),
    datahubLink(id),
  ];
  return [
    el("h3", { tabindex: -1 }, el("span.name", {}, breakable(names[id] + (column ? `.${column}` : "")))),
    el("p.muted", {}, facts.filter(Boolean).map((fact, n) => [n > 0 && " · ", fact])),
    columns.length > 0 && el("p.columns", {}, el("span.muted", {}, "Columns: "), listed(columns.map((each) => nameLink(id, each, each)), 24)),
  ];
}

/** Returns a function that opens an asset or a column by its name. */
function answersView(root) {
  if (!assets.size) {
    fill(root, emptyCard("No asset is known yet.", "twin rank"));
    return async () => {};
  }
  const panel = el("div.detail");
  fill(root, el("div.card", {}, panel));
  const isConsumer = (id) => (scoreOf.get(id)?.kind ?? "dataset") !== "dataset";
  const ranked = index.scores.map((score) => score.id);
  const examples = [...ranked.filter((id) => !isConsumer(id)).slice(0, 3), ...ranked.filter(isConsumer).slice(0, 2)];

  return async (name) => {
    const target = name && targetOf(name);
    if (!target) {
      const lead = name ? `This report knows no asset or column named ${name}.` : "Use the search box at the top, or pick any name on this page.";
      return fill(panel, el("p.empty", {}, lead, examples.length > 0 && [" Try ", listed(examples.map((id) => nameLink(id))), "."]));
    }
    panel.setAttribute("aria-busy", true);
    const answers = await answersOf(target.asset);
    panel.setAttribute("aria-busy", false);
    if (picked.name !== name) return;
    const place = target.asset.columns.indexOf(target.column);
    const threats = answers.threats.filter(({ columns }) => place < 0 || !columns || columns.includes(place));
    const panels = [impactPanel(name, answers.impacts[place + 1], !isConsumer(target.asset.id)), threatsPanel(threats, answers.notes)];
    fill(panel, answersHead(target), el("div.answers", {}, isConsumer(target.asset.id) ? panels.reverse() : panels));
  };
}
