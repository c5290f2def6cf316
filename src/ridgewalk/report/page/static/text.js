// Numbers as text, and elements. Users' text only ever becomes a text node, so it is never read as markup.

const $ = (id) => document.getElementById(id);
const whole = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

function brief(value, digits = 6) {
  if (typeof value !== "number") return value ?? "";
  if (Number.isSafeInteger(value)) return String(value);
  const rounded = Number(value.toPrecision(digits));
  return Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e15 ? rounded.toExponential() : String(rounded);
}

// A mean and the ends of its interval, with enough digits to tell them apart. An end may be infinite.
function interval([mean, low, high]) {
  const needed = Math.ceil(Math.log10(Math.abs(mean) / (high - low))) + 2;
  const digits = Math.min(Math.max(needed || 0, 3), 10);
  return [brief(mean, digits), `95% between ${brief(low ?? "−∞", digits)} and ${brief(high ?? "∞", digits)}`];
}

function duration(seconds) {
  if (seconds < 120) return `${Math.max(Math.round(seconds), 0)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

// Children that are null or false are left out, and so are such attributes.
function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) element.append(child);
  return element;
}

// Changes only what differs, so that the reader keeps their scroll, focus and marked text.
function fill(parent, ...children) {
  morph(parent, el("div", null, children));
}

function morph(old, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, index) => {
    const present = old.childNodes[index];
    if (present?.open) node.open = true;
    if (!present) old.append(node);
    else if (present.isEqualNode(node)) return;
    else if (node.firstChild && present.cloneNode().isEqualNode(node.cloneNode())) morph(present, node);
    else present.replaceWith(node);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

// Gives a list these [value, text] options, and returns the chosen value: the reader's, or else the usual one.
function offer(select, options, usual = options[0]?.[0]) {
  fill(select, options.map(([value, text]) => el("option", { value }, text)));
  const chosen = select.dataset.chosen;
  select.value = options.some(([value]) => value === chosen) ? chosen : usual;
  return select.value;
}

const named = (columns) => columns.map((column) => [column.id, column.name]);
const trialLink = (number, text = `trial ${number}`) => el("button", { class: "link", "data-trial": number }, text);
const facts = (pairs) => el("dl", null, pairs.map(([name, text]) => [el("dt", null, name), el("dd", null, text)]));
const quiet = (...children) => el("p", { class: "quiet" }, children);
