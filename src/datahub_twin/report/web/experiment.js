// One experiment: first the damage, and then how well it was predicted.

const MOST_ERRORS = 3;
const isEndProduct = (id) => ["ml_model", "dashboard"].includes(scoreOf.get(id)?.kind);
const linksTo = (ids, most) => listed(ids.map((id) => nameLink(id)), most);

/** What happened to one asset, after its outcome. */
function story({ outcome, via, happened, columns }) {
  if (outcome === "blocked") return ["Needs ", linksTo(via, 3)];
  return [happened, columns.length > 0 && [" ", listed(columns)]];
}

function experimentHead(experiment, detail) {
  const { title, kind, asset, column, parameters, verdict, state } = experiment;
  const sentences = [
    VERDICTS[verdict],
    detail.detail && `${capital(detail.detail).replace(/\.$/, "")}.`,
    detail.stalled.length > 0 && ["These stall with it: ", linksTo(detail.stalled, 3), "."],
    detail.caughtBy.length > 0 && ["Tests: ", listed(detail.caughtBy, 3), "."],
  ];
  return [
    el("h3", { tabindex: -1 }, title && `${title}: `, `${kind} `, nameLink(asset, column), parameters && ` (${parameters})`),
    el("p", {}, badge(verdict), state === "newer" && [" ", badge("unobserved", STATES.newer)], sentences.filter(Boolean).map((sentence) => [" ", sentence])),
    state === "lapsed" && el("p.warning", {}, "This evidence has lapsed. Changed since: ", linksTo(detail.lapsedBy, 4), "."),
  ];
}

function damageSummary(experiment, detail) {
  const having = (outcome) => detail.observed.filter((seen) => seen.outcome === outcome && seen.id !== experiment.asset);
  const counts = DAMAGE.map((outcome) => [having(outcome).length, outcome]).filter(([count]) => count);
  const total = counts.reduce((sum, [count]) => sum + count, 0);
  const error = (seen) => el("li", {}, nameLink(seen.id), " fails: ", el("code", {}, seen.happened));
  const errors = having("failed").map(error);
  if (!total && !detail.atRisk.length) return null;
  return el(
    "div.damage",
    {},
    el(
      "p",
      {},
      counts.length === 1 && el("b", {}, `${counted(total, "asset")} ${counts[0][1]}. `),
      counts.length > 1 && [el("b", {}, `${counted(total, "asset")} damaged: `), `${counts.map(([count, outcome]) => `${number(count)} ${outcome}`).join(", ")}. `],
      detail.atRisk.length > 0 && ["Consumers at risk: ", linksTo([...detail.atRisk].sort(byMost(isEndProduct)), 3), "."],
    ),
    errors.length > 0 && el("ul", {}, errors.slice(0, MOST_ERRORS)),
    errors.length > MOST_ERRORS && el("details", {}, el("summary", {}, counted(errors.length - MOST_ERRORS, "more error")), el("ul", {}, errors.slice(MOST_ERRORS))),
  );
}

function colourChoice(detail, chosen, redraw) {
  const option = (predictor, ...text) => {
    const input = el("input", { type: "radio", name: "predictor", checked: predictor === chosen ? "" : null, "data-keep": predictor ?? "damage" });
    input.onchange = () => redraw({ predictor });
    return el("label", {}, input, text);
  };
  const graded = ([predictor, [hits, missed, falseAlarms, precision, recall]]) =>
    option(
      predictor,
      el("span.name", {}, predictor),
      predictor === index.catalogPredictor && el("span.muted", {}, " (the catalog)"),
      el("span.muted.grade", { title: `${hits} hit, ${missed} missed, ${falseAlarms} false` }, `precision ${percent(precision)}, recall ${percent(recall)}`),
    );
  const damage = option(null, el("b", {}, "The damage"), el("span.muted.grade", {}, "what really happened"));
  return el("div.predictors", { role: "radiogroup", "aria-label": "What the graph shows" }, damage, Object.entries(detail.grades).map(graded));
}

/** Which edges the catalog lacks, and so why its column lineage missed victims. */
function missesExplained(detail) {
  const missed = detail.observed.filter((seen) => gradeOf(seen, index.catalogPredictor) === "missed");
  if (!missed.length) return null;
  const first = new Set(detail.missing.map((edge) => edge.to));
  const withMissedBelow = (ids) => {
    const found = new Set(ids);
    for (const id of found) missed.forEach((seen) => seen.via.includes(id) && found.add(seen.id));
    return found;
  };
  const explained = withMissedBelow(first);
  const rest = missed.filter((seen) => !explained.has(seen.id));
  // The catalog named these, but it follows one column out of them, and a lost row changes all.
  const reshaped = detail.rowsChanged.filter((id) => !missed.some((seen) => seen.id === id) && rest.some((seen) => seen.via.includes(id)));
  const belowReshaped = withMissedBelow(reshaped);
  const byRows = rest.filter((seen) => belowReshaped.has(seen.id)).length;
  const [behind, unproven] = [explained.size - first.size, rest.length - byRows];
  const edge = ({ from, column, to, why }) => el("li", {}, nameLink(from, column), " → ", nameLink(to), el("span.muted", {}, `: ${why}.`));
  return el(
    "div.misses",
    {},
    el("p", {}, el("b", {}, `The catalog missed ${counted(missed.length, "victim")}. `), first.size > 0 && `It lacks ${counted(detail.missing.length, "edge")}, drawn dashed:`),
    el("ul", {}, detail.missing.map(edge)),
    behind > 0 && el("p.muted", {}, `${counted(behind, "more victim")} ${behind === 1 ? "lies" : "lie"} behind ${detail.missing.length === 1 ? "it" : "these"}.`),
    byRows > 0 && el("p", {}, `${counted(byRows, "victim")} ${byRows === 1 ? "lies" : "lie"} below `, linksTo(reshaped, 3), ", whose rows changed. That changes every column, and the catalog follows only some."),
    unproven > 0 && el("p.muted", {}, `For ${counted(unproven, "victim")}, no missing edge is proven: the catalog may have an edge that does not carry this kind of damage.`),
  );
}

function outcomeTable(nodes, options) {
  const grade = (node) => gradeOf(node, options.predictor ?? index.catalogPredictor);
  const cells = (node) => [
    el("th", { scope: "row" }, nameLink(node.id)),
    el("td", {}, badge(node.outcome)),
    el("td", {}, story(node)),
    el("td.muted", {}, ["missed", "hit", "false"].includes(grade(node)) && MARKS[grade(node)][0]),
    el("td.links", {}, datahubLink(node.id)),
  ];
  const worstFirst = [...nodes.values()].sort(byMost((node) => -OUTCOMES.indexOf(node.outcome)));
  const titles = ["Asset", "Outcome", "What happened", `Grade of ${options.predictor ?? index.catalogPredictor}`, ""];
  const attributes = { open: options.table ? "" : null, ontoggle: (event) => (options.table = event.target.open) };
  return el("details", attributes, el("summary", {}, "Every outcome, as a table"), pagedTable("Outcomes", titles, worstFirst, cells, 50));
}

/** With no `options.predictor`, the graph shows the damage. */
function drawExperiment(panel, experiment, detail, options) {
  const redraw = (change) => {
    const kept = document.activeElement.dataset.keep;
    drawExperiment(panel, experiment, detail, Object.assign(options, change));
    [...panel.querySelectorAll("input")].find((input) => input.dataset.keep === kept)?.focus();
  };
  const [order, atRisk] = [options.predictor ? GRADES : OUTCOMES, new Set(detail.atRisk)];
  const markOf = (seen) => (options.predictor ? gradeOf(seen, options.predictor) : seen.outcome);
  const marked = detail.observed.map((seen) => ({ ...seen, mark: markOf(seen), atRisk: atRisk.has(seen.id) }));
  marked.sort(byMost((node) => node.mark === "failed", (node) => node.marks.includes("m"), (node) => -order.indexOf(node.mark)));
  const nodes = new Map(marked.filter(({ id }) => id !== experiment.asset).map((node) => [node.id, node]));
  const graph = nodes.size > 0 && graphView(experiment, nodes, detail, options, redraw);
  fill(
    panel,
    experimentHead(experiment, detail),
    damageSummary(experiment, detail),
    graph && [graph.elements, colourChoice(detail, options.predictor, redraw), missesExplained(detail), outcomeTable(nodes, options)],
    el("p.muted", {}, `Ran ${detail.at}, on ${detail.rows}. Again: `, el("code.command", {}, detail.replay)),
    notesOf(detail.notes),
  );
  if (graph) graph.settle();
}
