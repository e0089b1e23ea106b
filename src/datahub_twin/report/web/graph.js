// One experiment on the lineage graph: its damage, or one predictor's grade.

const MOST_NODES = 120;
const FEW_NODES = 24;
const LONGEST_LINE = 120;
const LEAST_READABLE_ZOOM = 0.65;
const DAMAGE = ["failed", "blocked", "changed"];
const OUTCOMES = [...DAMAGE, "unobserved", "unchanged"];
const GRADES = ["missed", "hit", "false", "quiet", "unobserved"];
const MARKS = {
  failed: ["failed", "its build or query raises an error"],
  blocked: ["blocked", "an input failed, so it cannot be built"],
  changed: ["changed", "it builds, and its data differs"],
  unchanged: ["unchanged", "it comes out as without the fault"],
  missed: ["missed", "damaged, but not predicted"],
  hit: ["hit", "predicted, and damaged"],
  false: ["false alarm", "predicted, but unchanged"],
  quiet: ["unchanged", "not damaged, and not held against the predictor"],
  unobserved: ["unobserved", "Twin cannot tell, so it counts on neither side"],
};

function gradeOf(seen, predictor) {
  const graded = { h: "hit", m: "missed", f: "false" }[seen.marks[index.predictors.indexOf(predictor)]];
  return graded ?? (seen.outcome === "unobserved" ? "unobserved" : "quiet");
}

/** The catalog's edges among an experiment's assets, and those along which damage really travelled. The origin stands for the tables that stall with it. */
function edgesOf(origin, nodes, { missing, stalled }) {
  const lacking = new Set(missing.map(({ from, to }) => `${from} ${to}`));
  const edges = new Map();
  const children = (id) => [id, ...(id === origin ? stalled : [])].flatMap((each) => index.children[each] ?? []).filter((child) => nodes.has(child));
  for (const from of [origin, ...nodes.keys()]) children(from).forEach((to) => edges.set(`${from} ${to}`, { from, to }));
  // The catalog may know the same dependency by way of an ephemeral model, which cannot be observed.
  const wayTo = (from, to, seen = new Set()) => {
    for (const child of children(from)) {
      if (child === to) return [edges.get(`${from} ${to}`)];
      if (seen.has(child) || nodes.get(child).mark !== "unobserved") continue;
      const rest = wayTo(child, to, seen.add(child));
      if (rest) return [edges.get(`${from} ${child}`), ...rest];
    }
    return null;
  };
  for (const { id, via, mark } of nodes.values()) {
    for (const from of via.map((upstream) => (stalled.includes(upstream) ? origin : upstream)).filter((upstream) => upstream === origin || nodes.has(upstream))) {
      const key = `${from} ${id}`;
      const way = edges.has(key) ? [edges.get(key)] : wayTo(from, id);
      if (!way) edges.set(key, { from, to: id, uncatalogued: true });
      for (const edge of way ?? [edges.get(key)]) {
        edge.tone = mark === "hit" ? (edge.tone ?? "foreseen") : "harmful";
        edge.uncatalogued ||= lacking.has(key);
      }
    }
  }
  return [...edges.values()];
}

/** The most telling nodes, each with the way from the fault to it, up to what can be read. */
function chosenNodes(origin, nodes, edges, everything) {
  const parent = new Map([[origin, null]]);
  for (const usable of [edges.filter((edge) => edge.tone), edges]) {
    const below = new Map();
    usable.forEach(({ from, to }) => (below.get(from) ?? below.set(from, []).get(from)).push(to));
    for (const id of parent.keys()) (below.get(id) ?? []).forEach((child) => parent.has(child) || parent.set(child, id));
  }
  const judged = [...nodes.values()].filter((node) => everything || node.mark === "false" || DAMAGE.includes(node.outcome));
  // What is only at risk is named above the graph, and must not push a victim out of the frame.
  const atRisk = [...nodes.values()].filter((node) => node.atRisk && node.outcome === "unobserved" && !everything);
  const wanted = judged.length + atRisk.length > FEW_NODES && judged.length ? judged : [...judged, ...atRisk];
  const chosen = new Set([origin]);
  for (const node of wanted) {
    if (chosen.size >= MOST_NODES) return { chosen, left: wanted.filter(({ id }) => !chosen.has(id)).length };
    for (let id = node.id; id !== undefined && !chosen.has(id); id = parent.get(id)) chosen.add(id);
  }
  return { chosen, left: 0 };
}

const subtitle = (word, group) => (group ? `${word} · ${group}` : word);
const ruler = el("canvas").getContext("2d");

/** A size that holds the name, on two lines if need be. It leaves room for any mark, so that no node moves. */
function sizeOf({ short, group }, word = "unobserved") {
  const measure = (text, font) => {
    ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
    return Math.ceil(ruler.measureText(text).width);
  };
  const [length, least] = [measure(short, "600 12px"), Math.min(measure(subtitle(word, group), "10.5px"), 1.5 * LONGEST_LINE)];
  if (length <= LONGEST_LINE) return { width: 38 + Math.max(least, length), height: 36 };
  const pieces = short.split(/(?<= )/).flatMap((part) => part.split(AFTER_SEPARATOR));
  const longerLine = (cut) => Math.max(...[pieces.slice(0, cut), pieces.slice(cut)].map((line) => measure(line.join(""), "600 12px")));
  return { width: 38 + Math.max(least, Math.min(...pieces.map((_, cut) => longerLine(cut)), 1.5 * LONGEST_LINE)), height: 50 };
}

/** Each name in two parts: a consumer's kind, or a table's schema where two tables need it; and the rest. */
function captionsOf(ids) {
  const parts = ids.map((id) => {
    const isTable = (scoreOf.get(id)?.kind ?? "dataset") === "dataset";
    const cut = names[id].indexOf(isTable ? "." : ":");
    return { id, isTable, group: names[id].slice(0, Math.max(cut, 0)), short: names[id].slice(cut + 1) };
  });
  const isShared = (short) => parts.filter((other) => other.isTable && other.short === short).length > 1;
  return new Map(parts.map(({ id, isTable, group, short }) => [id, { short, group: !isTable || isShared(short) ? group : "" }]));
}

function panByDragging(stage) {
  stage.onpointermove = ({ buttons, pointerType, movementX, movementY }) => {
    if (buttons === 1 && pointerType === "mouse" && stage.firstChild.matches(":active")) stage.scrollBy(-movementX, -movementY);
  };
}

function nodeButton({ id, mark, outcome, atRisk }, box, { short, group }, fault) {
  const name = names[id];
  const word = fault ?? (mark === "unobserved" && atRisk ? "at risk" : MARKS[mark][0]);
  const style = `left: ${box.x}px; top: ${box.y - box.height / 2}px; width: ${box.width}px; height: ${box.height}px`;
  const label = [name, word, outcome].filter((part, n, all) => part && all.indexOf(part) === n).join(", ");
  const text = el("span", {}, el("b", {}, breakable(short)), el("small", {}, subtitle(word, group)));
  return el(`button.node.${mark}`, { style, title: name, "aria-label": label }, text);
}

/** `nodes` are the observations by id, each with its `mark`, the most telling first. */
function graphView(experiment, nodes, detail, options, redraw) {
  const origin = experiment.asset;
  const allEdges = edgesOf(origin, nodes, detail);
  const { chosen, left } = chosenNodes(origin, nodes, allEdges, options.everything);
  const edges = allEdges.filter(({ from, to }) => chosen.has(from) && chosen.has(to)).sort((a, b) => !b.tone - !a.tone);
  const captions = captionsOf([...chosen]);
  const faultAt = (id) => (id === origin ? experiment.kind : undefined);
  const sizes = new Map([...captions].map(([id, caption]) => [id, sizeOf(caption, faultAt(id))]));
  const { width, height, boxes, paths } = layOut(sizes, edges);
  const lines = edges.map((edge, n) => el(`path.${edge.tone ?? ""}.${edge.uncatalogued ? "uncatalogued" : ""}`, { d: paths[n] }));
  const inspector = el("p.inspector.muted", { role: "status" }, "Select an asset to see what happened to it. Coloured lines carried the damage; the catalog lacks the dashed ones.");

  const buttons = [...chosen].map((id) => {
    const node = nodes.get(id) ?? { id, mark: "fault" };
    const button = nodeButton(node, boxes.get(id), captions.get(id), faultAt(id));
    const light = (on) => edges.forEach((edge, n) => lines[n].classList.toggle("lit", on && (edge.from === id || edge.to === id)));
    const inspect = () => {
      const told = id === origin ? "The fault was applied here." : [`${capital(node.outcome)}: ${MARKS[node.mark][1]}. `, story(node)];
      fill(inspector, nameLink(id), " ", told, " ", datahubLink(id));
      light(true);
    };
    Object.assign(button, { onfocus: inspect, onclick: inspect, onmouseenter: () => light(true) });
    button.onblur = button.onmouseleave = () => light(false);
    return button;
  });

  const canvas = el("div.canvas", { style: `width: ${width}px; height: ${height}px` }, el("svg", { width, height, "aria-hidden": true }, lines), buttons);
  const extent = el("div.extent", {}, canvas);
  const stage = el("div.scroll.stage", { role: "group", "aria-label": "Lineage graph", tabindex: -1 }, extent);
  arrowKeys(canvas, ".node");
  panByDragging(stage);

  let zoom = 1;
  const zoomTo = (wanted) => {
    zoom = Math.min(Math.max(wanted, 0.1), 1.5);
    canvas.style.transform = `scale(${zoom})`;
    Object.assign(extent.style, { width: `${Math.floor(width * zoom)}px`, height: `${Math.floor(height * zoom)}px` });
  };
  const fitting = () => Math.min(1, (stage.offsetWidth - 2) / width, (parseFloat(getComputedStyle(stage).maxHeight) - 4) / height);
  const button = (text, label, onclick) => el("button.button", { "aria-label": label, onclick }, text);
  const toggle = el("input", { type: "checkbox", checked: options.everything ? "" : null, "data-keep": "everything" });
  toggle.onchange = () => redraw({ everything: toggle.checked });
  const tally = (mark) => [...nodes.values()].filter((node) => node.mark === mark).length;
  const toolbar = el(
    "div.toolbar",
    {},
    el("span.legend", {}, (options.predictor ? GRADES : OUTCOMES).filter(tally).map((mark) => el(`span.badge.${mark}`, { title: MARKS[mark][1] }, `${MARKS[mark][0]} ${number(tally(mark))}`))),
    el("label", {}, toggle, " All below the fault"),
    button("−", "Zoom out", () => zoomTo(zoom / 1.25)),
    button("+", "Zoom in", () => zoomTo(zoom * 1.25)),
    button("Fit", "Fit the graph", () => zoomTo(fitting())),
  );
  const cutShort = left > 0 && el("p.note", {}, `The graph leaves out ${counted(left, "asset")}, and shows failures and misses first. The table below lists all.`);
  const overflow = el("p.note", {}, "The graph is larger than its frame. Drag it, or press Fit.");

  /** Call once the elements are in the document. */
  const settle = () => {
    zoomTo(Math.max(fitting(), LEAST_READABLE_ZOOM));
    overflow.hidden = fitting() >= LEAST_READABLE_ZOOM;
    stage.scrollTop = boxes.get(origin).y * zoom - stage.clientHeight / 2;
  };
  return { elements: [toolbar, inspector, stage, overflow, cutShort], settle };
}
