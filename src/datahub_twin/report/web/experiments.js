// The list of experiments, and the one that is picked.

const holds = (experiment) => experiment.state !== "lapsed";
const byMost = (...measures) => (a, b) => measures.reduce((order, measure) => order || measure(b) - measure(a), 0);
const ORDERS = {
  "Most telling first": byMost(holds, (e) => e.verdict === "silent", (e) => e.missed > 0, (e) => e.atRisk, (e) => e.damaged),
  "Most damage first": byMost((e) => e.damaged),
  "Most missed first": byMost((e) => e.missed),
  "Newest first": byMost((e) => e.position),
};
const STATES = { lapsed: "lapsed", newer: "newer than the ranking" };

function experimentEntry(experiment, current, onclick) {
  const { kind, parameters, target, verdict, damaged, missed } = experiment;
  const facts = [damaged > 0 && `${number(damaged)} damaged`, missed > 0 && `${number(missed)} missed`].filter(Boolean).join(", ");
  const line = el("span.line", {}, el("span.muted", {}, [kind, parameters, facts].filter(Boolean).join(" · ")), holds(experiment) ? badge(verdict) : badge("lapsed"));
  return el("li", {}, el("button", { "aria-current": current, title: `${kind} ${target}`, onclick }, el("span.name", {}, el("bdi", {}, target)), line));
}

function predictorChoice(detail, chosen, redraw) {
  const option = ([predictor, [hits, missed, falseAlarms, precision, recall]]) => {
    const input = el("input", { type: "radio", name: "predictor", checked: predictor === chosen ? "" : null, "data-keep": predictor });
    input.onchange = () => redraw({ predictor });
    const figures = el("span.muted.grade", { title: `${hits} hit, ${missed} missed, ${falseAlarms} false` }, `precision ${percent(precision)}, recall ${percent(recall)}`);
    return el("label", {}, input, el("span.name", {}, predictor), predictor === index.catalogPredictor && el("span.muted", {}, " (the catalog)"), figures);
  };
  return el("div.predictors", { role: "radiogroup", "aria-label": "Predictor" }, Object.entries(detail.grades).map(option));
}

function outcomeTable(nodes, options) {
  const body = el("tbody");
  const row = ({ id, mark, outcome, happened }) =>
    el("tr", {}, el("th.name", { scope: "row" }, names[id]), el("td", {}, badge(mark, MARKS[mark][0])), el("td", {}, outcome), el("td", {}, happened), el("td.links", {}, datahubLink(id)));
  const pages = pager(50, "asset", (shown) => fill(body, shown.map(row)));
  pages.show([...nodes.values()]);
  const head = el("tr", {}, ["Asset", "Grade", "Outcome", "What happened"].map((title) => el("th", { scope: "col" }, title)), el("td"));
  const attributes = { open: options.table ? "" : null, ontoggle: (event) => (options.table = event.target.open) };
  return el("details", attributes, el("summary", {}, "Every outcome, as a table"), scroller("Outcomes", el("table", {}, el("thead", {}, head), body), pages.element));
}

function experimentHead(experiment, detail) {
  const { title, kind, target, parameters, verdict, state } = experiment;
  const named = (ids) => listed(ids.map((id) => names[id]), 4);
  const fault = [`${kind} `, el("span.name", {}, target), parameters && ` (${parameters})`];
  const sentences = [
    VERDICTS[verdict],
    detail.detail && `${capital(detail.detail).replace(/\.$/, "")}.`,
    detail.caughtBy.length > 0 && `Tests: ${listed(detail.caughtBy, 3)}.`,
    detail.atRisk.length > 0 && `Consumers at risk: ${named(detail.atRisk)}.`,
  ];
  return [
    el("h3", { tabindex: -1 }, title && `${title}: `, fault),
    el("p", {}, badge(verdict), " ", state === "newer" && [badge("unobserved", STATES.newer), " "], sentences.filter(Boolean).join(" ")),
    state === "lapsed" && el("p.warning", {}, `This evidence has lapsed. Changed since: ${named(detail.lapsedBy)}.`),
  ];
}

function drawExperiment(panel, experiment, detail, options) {
  const redraw = (change) => {
    const kept = document.activeElement.dataset.keep;
    drawExperiment(panel, experiment, detail, Object.assign(options, change));
    [...panel.querySelectorAll("input")].find((input) => input.dataset.keep === kept)?.focus();
  };
  const [order, atRisk] = [Object.keys(MARKS), new Set(detail.atRisk)];
  const marked = detail.observed.map((seen) => ({ ...seen, mark: markOf(seen, options.predictor), atRisk: atRisk.has(seen.id) }));
  marked.sort((a, b) => order.indexOf(a.mark) - order.indexOf(b.mark));
  const nodes = new Map(marked.filter(({ id }) => id !== experiment.asset).map((node) => [node.id, node]));
  const graph = nodes.size > 0 && graphView(experiment, nodes, options, redraw);
  fill(
    panel,
    experimentHead(experiment, detail),
    graph && [predictorChoice(detail, options.predictor, redraw), graph.elements, outcomeTable(nodes, options)],
    el("p.muted", {}, `Ran ${detail.at}, on ${detail.rows}. Again: `, el("code.command", {}, detail.replay)),
    detail.notes.map((note) => el("p.note", {}, note)),
  );
  if (graph) graph.settle();
}

/** Returns a function that opens an experiment by its key. */
function experimentsView(root) {
  if (!experiments.length) {
    fill(root, emptyCard("No experiment has run.", "twin sweep"));
    return async () => {};
  }
  let [current, listedNow] = [null, []];
  const options = { predictor: index.catalogPredictor, everything: false, table: false };
  const [list, panel, sortedBy] = [el("ul"), el("div.detail"), {}];
  const texts = experiments.map((e) => `${e.kind} ${e.target} ${e.parameters} ${e.title ?? ""}`.toLowerCase());
  const pages = pager(8, "experiment", (shown) => {
    const onclick = (experiment) => () => {
      history.replaceState(null, "", addressOf("experiment", experiment.key));
      pick(experiment);
    };
    fill(list, (listedNow = shown).map((experiment) => experimentEntry(experiment, experiment === current, onclick(experiment))));
    arrowKeys(list, "button");
  });

  const tests = new Map([["All results", () => true], ["missed by the catalog", (e) => e.missed > 0]]);
  Object.keys(VERDICTS).forEach((verdict) => tests.set(spaced(verdict), (e) => e.verdict === verdict && holds(e)));
  Object.entries(STATES).forEach(([state, text]) => tests.set(text, (e) => e.state === state));
  const present = [...tests].filter(([, test]) => experiments.some(test)).map(([text]) => [text, text]);
  const search = searchBox("Search faults, tables and columns", update);
  const result = choice("Result", present, update);
  const order = choice("Order", Object.keys(ORDERS).map((text) => [text, text]), update);

  function update() {
    const [matches, test] = [matcher(search), tests.get(result.value)];
    sortedBy[order.value] ??= [...experiments].sort(ORDERS[order.value]);
    pages.show(sortedBy[order.value].filter((e) => test(e) && matches(texts[e.position])));
  }

  async function pick(experiment) {
    current = experiment;
    list.querySelectorAll("button").forEach((button, n) => button.setAttribute("aria-current", listedNow[n] === current));
    panel.setAttribute("aria-busy", true);
    const detail = await detailOf(experiment);
    if (current !== experiment) return;
    drawExperiment(panel, experiment, detail, options);
    panel.setAttribute("aria-busy", false);
  }

  fill(root, el("div.card", {}, el("div.picker.across", {}, el("div.controls", {}, search, result, order, pages.element), list), panel));
  update();
  pick(listedNow[0]);

  return async (key) => {
    const experiment = experiments.find((e) => e.key === key);
    if (!experiment) {
      current = null;
      fill(panel, el("p.empty", {}, "This report does not hold that experiment."));
    } else {
      if (!pages.reveal(experiment)) {
        [search.value, result.selectedIndex] = ["", 0];
        update();
        pages.reveal(experiment);
      }
      await pick(experiment);
    }
    root.closest("section").scrollIntoView();
    panel.querySelector("h3")?.focus({ preventScroll: true });
  };
}
