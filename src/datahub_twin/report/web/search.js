// The search box at the top, which finds any asset or column.

const MOST_FOUND = 10;

/** Assets come before columns, and short names before long ones. */
function namesMatching(box) {
  const matches = matcher(box);
  const [whole, within] = [[], []];
  for (const { id, columns } of assets.values()) {
    const name = names[id].toLowerCase();
    if (matches(name)) whole.push({ id, column: null, length: name.length });
    for (const column of columns) {
      if (matches(`${name}.${column.toLowerCase()}`)) within.push({ id, column, length: name.length + column.length });
    }
  }
  return [whole, within].flatMap((found) => found.sort((a, b) => a.length - b.length));
}

function searchView(root) {
  const results = el("div.found.card", { hidden: "" });
  const box = searchBox("Find an asset or a column", update);

  function update() {
    results.hidden = !box.value.trim();
    if (results.hidden) return;
    const found = namesMatching(box);
    const entry = ({ id, column }) => el("li", {}, nameLink(id, column));
    const status = found.length > MOST_FOUND ? `${MOST_FOUND} of ${number(found.length)}. Type more to narrow them.` : `${number(found.length)} found.`;
    fill(results, el("ul", {}, found.slice(0, MOST_FOUND).map(entry)), el("p.note", { role: "status" }, found.length ? status : "No asset or column has that in its name."));
  }

  root.onkeydown = (event) => {
    const stops = [box, ...results.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) stops[stops.indexOf(event.target) + step]?.focus();
    else if (event.key === "Enter" && event.target === box && !results.hidden) stops[1]?.click();
    else if (event.key === "Escape") results.hidden = true;
    else return;
    event.preventDefault();
  };
  box.onfocus = update;
  addEventListener("click", ({ target }) => target === box || (results.hidden = true));
  addEventListener("focusin", ({ target }) => root.contains(target) || (results.hidden = true));
  fill(root, box, results);
}
