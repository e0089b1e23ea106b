// Elements are built from nodes and text, never from markup, so that a name stays text.

function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const isSvg = name === "svg" || name === "path";
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  if (classes.length) node.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value !== undefined && value !== null) node.setAttribute(key, value);
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const number = (value) => value.toLocaleString("en-US");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const spaced = (word) => word.replaceAll("_", " ");
const AFTER_SEPARATOR = /(?<=[^_.][_.])(?!_)/;
const breakable = (name) => name.split(AFTER_SEPARATOR).map((part) => [part, el("wbr")]);
const badge = (tone, text = spaced(tone)) => el(`span.badge.${tone}`, {}, text);
const emptyCard = (text, command) => el("p.card.empty", {}, text, " Run ", el("code", {}, command), ".");

function percent(share) {
  if (share === null) return "n/a";
  return `${Math.round(100 * (share > 0 && share < 1 ? Math.min(Math.max(share, 0.01), 0.99) : share))}%`;
}

/** Texts or elements with commas between them. Past `most`, a button shows the rest. */
function listed(items, most = 6) {
  const joined = (some) => some.map((item, n) => [n > 0 && ", ", item]);
  if (items.length <= most + 1) return joined(items);
  const list = el("span");
  const open = () => {
    fill(list, joined(items));
    list.tabIndex = -1;
    list.focus({ preventScroll: true });
  };
  return fill(list, joined(items.slice(0, most)), " ", el("button.more", { onclick: open }, `and ${number(items.length - most)} more`));
}

/** Twin's own sentence, with each command in it set as code. */
const prose = (text) => text.split(/`([a-z][\w .:-]*)`/).map((part, n) => (n % 2 ? el("code", {}, part) : part));
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const isNarrow = () => matchMedia("(max-width: 700px)").matches;

/** A paged table. On a narrow screen each row becomes a block. */
function pagedTable(label, titles, items, cells, size) {
  const body = el("tbody");
  const pages = pager(size, "asset", (shown) => fill(body, shown.map((item) => el("tr", {}, cells(item)))));
  pages.show(items);
  const head = el("tr", {}, titles.map((title) => el(title ? "th" : "td", { scope: title ? "col" : null }, title)));
  return scroller(label, el("table.stacks", {}, el("thead", {}, head), body), items.length > size && pages.element);
}

function datahubLink(id) {
  const href = scoreOf.get(id)?.link;
  return href && el("a.out", { href, target: "_blank", rel: "noopener", "aria-label": `${names[id]} in DataHub` }, "DataHub");
}

function searchBox(label, oninput) {
  return el("input", { type: "search", placeholder: label, "aria-label": label, oninput });
}

/** Whether a lower-case text holds every word in a search box. */
function matcher(box) {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.includes(word));
}

function choice(label, options, onchange) {
  return el("select", { "aria-label": label, onchange }, options.map(([value, text]) => el("option", { value }, text)));
}

function scroller(label, ...children) {
  return el("div.scroll", { tabindex: 0, role: "group", "aria-label": label }, children);
}

/** Only one page of a list is ever in the document, however long the list is. */
function pager(size, noun, draw) {
  let items = [];
  let page = 0;
  const status = el("span", { role: "status" });
  const step = (text, by) => el("button.button", { onclick: () => turnTo(page + by) }, text);
  const [back, forth] = [step("Previous", -1), step("Next", 1)];

  function turnTo(wanted) {
    const last = Math.max(0, Math.ceil(items.length / size) - 1);
    page = Math.min(Math.max(wanted, 0), last);
    const shown = items.slice(page * size, (page + 1) * size);
    const range = `${number(page * size + 1)}–${number(page * size + shown.length)} of ${number(items.length)}`;
    status.textContent = last ? range : counted(items.length, noun);
    back.hidden = forth.hidden = !last;
    // A button that is really disabled would lose the keyboard's focus.
    back.setAttribute("aria-disabled", page === 0);
    forth.setAttribute("aria-disabled", page === last);
    draw(shown);
  }

  return {
    element: el("div.pager", {}, status, back, forth),
    show(newItems) {
      items = newItems;
      turnTo(0);
    },
    reveal(item) {
      const place = items.indexOf(item);
      if (place >= 0) turnTo(Math.floor(place / size));
      return place >= 0;
    },
  };
}

/** Make many controls one stop for Tab, with the arrow keys moving to the nearest in their direction. */
function arrowKeys(container, selector) {
  const ways = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  const controls = [...container.querySelectorAll(selector)];
  const enterAt = (entry) => controls.forEach((control) => (control.tabIndex = control === entry ? 0 : -1));
  const centre = (node) => {
    const box = (node.closest("td, th") ?? node).getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
  };
  enterAt(controls.find((control) => control.getAttribute("aria-current") === "true") ?? controls[0]);
  container.onkeydown = (event) => {
    if (!(event.key in ways) || event.altKey || event.metaKey || !controls.includes(event.target)) return;
    event.preventDefault();
    const [[wayX, wayY], [x, y]] = [ways[event.key], centre(event.target)];
    let [nearest, least] = [event.target, Infinity];
    for (const control of controls) {
      const [toX, toY] = centre(control);
      const ahead = (toX - x) * wayX + (toY - y) * wayY;
      const distance = ahead + 3 * Math.abs(wayX ? toY - y : toX - x);
      if (ahead > 4 && distance < least) [nearest, least] = [control, distance];
    }
    enterAt(nearest);
    nearest.focus();
  };
}
