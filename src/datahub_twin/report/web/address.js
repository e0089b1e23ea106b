// The page's address: first the place to show, then what else is picked, as in #ranking&experiment=KEY&name=raw.orders.

const SECTION_OF_PICK = { name: "answers", experiment: "experiments", matrix: "matrix" };
const openers = {};
const picked = {};

const addressOf = (pick, value) => `#${pick}=${encodeURIComponent(value)}`;
const partsOf = (hash) => new URLSearchParams(hash.slice(1));

/** A link to the answers about an asset or a column. A query has none. */
function nameLink(id, column = null, text = null) {
  const name = names[id] + (column ? `.${column}` : "");
  const shown = breakable(text ?? name);
  return targetOf(name) ? el("a.name", { href: addressOf("name", name) }, shown) : el("span.name", {}, shown);
}

/** Follow a link within the page, and keep the picks that it does not replace. */
async function go(hash, { scroll = true, replace = false } = {}) {
  const parts = partsOf(hash);
  for (const [pick, value] of partsOf(location.hash)) {
    if (Object.hasOwn(SECTION_OF_PICK, pick) && value && !parts.get(pick)) parts.set(pick, value);
  }
  const address = `#${parts}`.replace(/=(?=&|$)/g, "");
  history[replace || address === location.hash ? "replaceState" : "pushState"]({}, "", address);
  await show(scroll && [...partsOf(hash)][0]);
}

/** Open what the address picks, and scroll to `place`: a section's id, or a pick and its value. */
async function show(place) {
  const parts = partsOf(location.hash);
  for (const [pick, open] of Object.entries(openers)) {
    const value = parts.get(pick) || null;
    if (picked[pick] === value) continue;
    picked[pick] = value;
    await open(value);
  }
  if (!place) return;
  const [key, value] = place;
  const section = document.getElementById(Object.hasOwn(SECTION_OF_PICK, key) ? SECTION_OF_PICK[key] : key);
  const panel = value && section?.querySelector(".detail");
  (panel || section)?.scrollIntoView();
  if (panel) panel.querySelector("h3")?.focus({ preventScroll: true });
}

async function followAddresses() {
  addEventListener("click", (event) => {
    const hash = event.target.closest("a")?.getAttribute("href");
    if (!hash?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(hash);
  });
  // The browser puts the page back where it was, unless the address is one that it has not shown before.
  const arrive = async () => {
    const isNew = !history.state;
    history.replaceState({}, "");
    await show(isNew && [...partsOf(location.hash)][0]);
  };
  addEventListener("popstate", arrive);
  await arrive();
}
