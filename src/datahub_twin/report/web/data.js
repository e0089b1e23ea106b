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
  const [key, kind, asset, column, parameters, title, verdict, state, damaged, atRisk, missed, rows] = row;
  const target = names[asset] + (column === null ? "" : `.${column}`);
  const experiment = { position, key, kind, asset, column, parameters, title, verdict, state, damaged, atRisk, missed, rows, target };
  if (!experimentsAt.has(asset)) experimentsAt.set(asset, []);
  experimentsAt.get(asset).push(experiment);
  return experiment;
});

async function detailOf(experiment) {
  const chunk = await unpack(1 + Math.floor(experiment.position / index.chunk));
  const detail = chunk[experiment.position % index.chunk];
  detail.observed = detail.observed.map(([id, outcome, marks, via, happened, columns]) => ({ id, outcome, marks, via, happened, columns }));
  detail.missing = detail.missing.map(([from, column, to, why]) => ({ from, column, to, why }));
  return detail;
}

const assets = new Map(index.assets.map(([id, columns, owners], position) => [id, { id, position, columns, owners }]));
const assetNamed = new Map([...assets.values()].map((asset) => [names[asset.id], asset]));

/** The longest start of a name that is an asset, and the rest as its column. */
function targetOf(name) {
  for (let end = name.length; end > 0; end = name.lastIndexOf(".", end - 1)) {
    const [asset, rest] = [assetNamed.get(name.slice(0, end)), name.slice(end + 1)];
    if (!asset) continue;
    const spellings = [(column) => column === rest, (column) => column.toLowerCase() === rest.toLowerCase()];
    const column = rest ? spellings.map((fits) => asset.columns.find(fits)).find(Boolean) : null;
    if (column !== undefined) return { asset, column };
  }
  return null;
}

async function answersOf(asset) {
  const [first, size] = index.answers;
  const found = (await unpack(first + Math.floor(asset.position / size)))[asset.position % size];
  const threats = found.threats.map(([at, noticed, basis, outcome, columns]) => ({ experiment: experiments[at], noticed, basis, outcome, columns }));
  return { ...found, threats };
}

const VERDICTS = {
  silent: "Nothing fails, and no test notices.",
  unknown: "Nothing that Twin ran notices, but something that could have was not run.",
  caught: "Nothing fails to build, but a test notices.",
  loud: "A build or a query fails.",
  error: "The experiment could not be carried out.",
  not_shown: "The generated rows show no damage, but the SQL may carry the fault.",
  harmless: "All that reads the fault was rebuilt, and came out the same.",
  unobserved: "No damage was observed, but not all that reads the fault could be.",
  not_applicable: "The fault could change nothing.",
};
