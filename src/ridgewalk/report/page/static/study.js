// The study as the page knows it, and the one selection that the pictures and the table share.

const saved = JSON.parse($("saved").textContent);
const study = { columns: [], trials: [], summary: null, verdict: null, model: null, fault: null, isBehind: false, now: 0 };

// How each state is drawn: its colour in page.css, its marker in a picture and its sign in the key.
const STATES = new Map([
  ["complete", { colour: "complete", symbol: "circle", sign: "●" }],
  ["outside limits", { colour: "other", symbol: "square", sign: "■" }],
  ["stopped", { colour: "stopped", symbol: "diamond", sign: "◆" }],
  ["failed", { colour: "failed", symbol: "x", sign: "✖" }],
  ["running", { colour: "running", symbol: "circle-open", sign: "○" }],
  ["lost", { colour: "other", symbol: "x", sign: "✖" }],
  ["cancelled", { colour: "other", symbol: "circle-open", sign: "○" }],
]);

// Takes in a saved study, or what has changed in a live one.
function absorb(news) {
  if (news.columns) {
    study.columns = news.columns.map((column, index) => ({ ...column, index }));
    study.trials = [];
  }
  for (const cells of news.rows ?? []) {
    study.trials[cells[0]] = { number: cells[0], state: cells[1], cells, ...cells.pop() };
  }
  for (const part of ["summary", "verdict", "model", "fault", "isBehind"]) if (part in news) study[part] = news[part];
}

async function ask(question, parameters) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(parameters)) query.set(name, value);
  const response = await fetch(`${question}?${query}`).catch(() => {
    throw new Error("The dashboard's server does not answer.");
  });
  const answer = await response.json().catch(() => ({ error: `The server answered: ${response.statusText}.` }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}

const columnsOf = (role) => study.columns.filter((column) => column.role === role);
const columnOf = (id) => study.columns.find((column) => column.id === id);
const isUsed = (column) => study.trials.some((trial) => trial.cells[column.index] !== null);
const isRepeat = ({ role, name }) => role === "cost" && columnsOf("outcome").some((outcome) => outcome.name === name);
const cellValue = (cell) => (Array.isArray(cell) ? cell[0] : cell);
const cellPlace = (cell) => (Array.isArray(cell) ? cell[1] : typeof cell === "number" ? cell : null);
const valueOf = (trial, column) => cellValue(trial.cells[column.index]);
const placeOf = (trial, column) => cellPlace(trial.cells[column.index]);
const objectives = () => study.summary.outcomes.filter((outcome) => outcome.objective);
const shownOutcome = () => study.summary.outcomes.find((outcome) => outcome.column === $("outcome").value);

// The one trial that is starred everywhere: the one whose settings to use. Several objectives have none.
function starred() {
  if (objectives().length > 1) return undefined;
  return study.trials[study.verdict?.star] ?? study.trials[study.summary.leaders[0]];
}

// A filter is { low, high } or { among }, under its column's id. `chosen` has each trial's verdict, by number.
const selection = { hiddenStates: new Set(), filters: new Map(), trials: [], chosen: [] };
const isFiltering = () => selection.hiddenStates.size + selection.filters.size > 0;

function passes(trial, column, { low, high, among }) {
  const value = valueOf(trial, column);
  if (among) return among.has(value);
  if (low === null && high === null) return true;
  return value !== null && (low === null || Number(value) >= low) && (high === null || Number(value) <= high);
}

function reselect() {
  const filters = [...selection.filters].map(([id, filter]) => [columnOf(id), filter]).filter(([column]) => column);
  selection.chosen = study.trials.map(
    (trial) => !selection.hiddenStates.has(trial.state) && filters.every((pair) => passes(trial, ...pair)),
  );
  selection.trials = study.trials.filter((trial) => selection.chosen[trial.number]);
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

// The least and the greatest of some numbers, among which nulls are left out.
function extent(numbers) {
  let [low, high] = [Infinity, -Infinity];
  for (const number of numbers) {
    if (number !== null && number < low) low = number;
    if (number !== null && number > high) high = number;
  }
  return [low, high];
}

// The trials that have an outcome, best first.
function ranked(trials, outcome) {
  const column = columnOf(outcome.column);
  const loss = (value) => (outcome.target === null ? outcome.sign * value : Math.abs(value - outcome.target));
  return trials
    .filter((trial) => valueOf(trial, column) !== null)
    .sort((a, b) => loss(valueOf(a, column)) - loss(valueOf(b, column)));
}
