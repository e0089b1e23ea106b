// The list of experiments.

const holds = (experiment) => experiment.state !== "lapsed";
const byMost = (...measures) => (a, b) => measures.reduce((order, measure) => order || measure(b) - measure(a), 0);
const ORDERS = {
  "Most telling first": byMost(holds, (e) => e.verdict === "silent", (e) => e.missed > 0, (e) => e.atRisk, (e) => e.damaged),
  "Most damage first": byMost((e) => e.damaged),
  "Most missed first": byMost((e) => e.missed),
  "Newest first": byMost((e) => e.position),
};
const STATES = { lapsed: "lapsed", newer: "newer than the ranking" };

const MOST_ASSETS_SEARCHED = 20;

function experimentEntry(experiment, current) {
  const { key, target, verdict, damaged, missed } = experiment;
  const facts = [`${number(damaged)} damaged`, missed > 0 && `${number(missed)} missed`].filter(Boolean).join(", ");
  const onclick = () => go(addressOf("experiment", key), { scroll: false });
  return el(
    "li",
    {},
    el(
      "button",
      { "aria-current": current, title: `${experiment.kind} ${target}`, onclick },
      el("span.name", {}, el("bdi", {}, target)),
      el("span.fault-kind", {}, faultText(experiment)),
      el("span.line", {}, el("span.muted", {}, facts), holds(experiment) ? badge(verdict) : badge("lapsed")),
    ),
  );
}

/** The experiments that reach an asset whose name fits the search, unless it fits too many. */
async function experimentsReaching(box) {
  const matches = matcher(box);
  const named = box.value.trim() ? [...assets.values()].filter(({ id }) => matches(names[id].toLowerCase())) : [];
  const answers = await Promise.all(named.length > MOST_ASSETS_SEARCHED ? [] : named.map(answersOf));
  return new Set(answers.flatMap(({ threats }) => threats.map((threat) => threat.experiment)));
}

/** Returns a function that opens an experiment by its key, or the first in the list without one. */
function experimentsView(root) {
  if (!experiments.length) {
    fill(root, emptyCard("No experiment has run.", "twin sweep"));
    return async () => {};
  }
  let [current, listedNow] = [null, []];
  const options = { predictor: null, everything: false, table: false };
  const [list, panel, sortedBy] = [el("ul"), el("div.detail"), {}];
  const texts = experiments.map((e) => `${e.kind} ${e.target} ${e.parameters} ${e.title ?? ""}`.toLowerCase());
  const pages = pager(isNarrow() ? 4 : 8, "experiment", (shown) => {
    fill(list, (listedNow = shown).map((experiment) => experimentEntry(experiment, experiment === current)));
    arrowKeys(list, "button");
  });

  const tests = new Map([["All results", () => true], ["missed by the catalog", (e) => e.missed > 0]]);
  Object.keys(VERDICTS).forEach((verdict) => tests.set(spaced(verdict), (e) => e.verdict === verdict && holds(e)));
  Object.entries(STATES).forEach(([state, text]) => tests.set(text, (e) => e.state === state));
  const present = [...tests].filter(([, test]) => experiments.some(test)).map(([text]) => [text, text]);
  const search = searchBox("Search faults, tables and victims", narrow);
  const result = choice("Result", present, narrow);
  const order = choice("Order", Object.keys(ORDERS).map((text) => [text, text]), narrow);

  /** Fill the list, and return all that belongs in it; or null if the search has changed meanwhile. */
  async function update() {
    const query = search.value;
    const reaching = await experimentsReaching(search);
    if (query !== search.value) return null;
    const [matches, test] = [matcher(search), tests.get(result.value)];
    sortedBy[order.value] ??= [...experiments].sort(ORDERS[order.value]);
    const found = sortedBy[order.value].filter((e) => test(e) && (reaching.has(e) || matches(texts[e.position])));
    pages.show(found);
    return found;
  }

  /** What is on show must be among what was searched for. */
  async function narrow() {
    const found = await update();
    if (!found || found.includes(current)) return;
    [current, picked.experiment] = [null, undefined];
    if (found.length) return go(addressOf("experiment", found[0].key), { scroll: false, replace: true });
    fill(panel, el("p.empty", {}, "No experiment fits."));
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
  const filled = update();

  return async (key) => {
    const experiment = key ? experiments.find((e) => e.key === key) : (await filled)[0];
    await filled;
    if (!experiment) {
      current = null;
      return fill(panel, el("p.empty", {}, "This report does not hold that experiment."));
    }
    if (!listedNow.includes(experiment) && !pages.reveal(experiment)) {
      [search.value, result.selectedIndex] = ["", 0];
      await update();
      pages.reveal(experiment);
    }
    await pick(experiment);
  };
}
