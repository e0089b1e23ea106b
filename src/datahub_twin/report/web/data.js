// The blocks that page_data.py packed. An asset is its position in `names`.

async function unpack(block) {
  const text = atob(document.getElementById(`block-${block}`).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const index = await unpack(0);
const names = index.names;
const scoreOf = new Map(index.scores.map((score) => [score.id, score]));
const experimentsAt = new Map();

const experiments = index.experiments.map((row, position) => {
  const [key, kind, asset, column, parameters, title, verdict, state, damaged, atRisk, missed] = row;
  const target = names[asset] + (column === null ? "" : `.${column}`);
  const experiment = { position, key, kind, asset, column, parameters, title, verdict, state, damaged, atRisk, missed, target };
  if (!experimentsAt.has(asset)) experimentsAt.set(asset, []);
  experimentsAt.get(asset).push(experiment);
  return experiment;
});

async function detailOf(experiment) {
  const chunk = await unpack(1 + Math.floor(experiment.position / index.chunk));
  const detail = chunk[experiment.position % index.chunk];
  detail.observed = detail.observed.map(([id, outcome, marks, via, happened]) => ({ id, outcome, marks, via, happened }));
  return detail;
}

const VERDICTS = {
  silent: "Nothing fails, and no test notices.",
  unknown: "Nothing that Twin ran notices, but something that could have was not run.",
  caught: "Nothing fails to build, but a test notices.",
  loud: "A build or a query fails.",
  error: "The experiment could not be carried out.",
  not_shown: "The generated rows show no damage, but the SQL may carry the fault.",
  harmless: "No damage was observed.",
  unobserved: "No damage was observed, but not all that reads the fault could be.",
  not_applicable: "The fault could change nothing.",
};

const addressOf = (section, value) => `#${section}=${encodeURIComponent(value)}`;
