// The table of the selected trials, its download, and the view of one trial.

const ROWS_AT_FIRST = 100;
const LONGEST_CELL = 200;
const collator = new Intl.Collator("en", { numeric: true });
// Until the reader chooses a column, the best trials within the limits come first.
const table = { sort: null, rows: ROWS_AT_FIRST, opened: null };

const tableColumns = () => study.columns.filter(
  (column) => (isUsed(column) && !isRepeat(column)) || study.summary.outcomes.some((outcome) => outcome.column === column.id),
);

function sortOrder() {
  if (table.sort && columnOf(table.sort.id)) return table.sort;
  const [{ column, sign, target }] = objectives();
  return { id: column, sign, target, isLimited: selection.trials.some((trial) => trial.state === "outside limits") };
}

const isPlain = (order) => order.target == null && !order.isLimited;

// Numbers come first, then text, then empty cells, whichever way the column runs.
function sortedTrials() {
  const { id, sign, target, isLimited } = sortOrder();
  const column = columnOf(id);
  const keyed = selection.trials.map((trial) => {
    const value = valueOf(trial, column);
    const kind = value === null ? 2 : typeof value === "number" ? 0 : 1;
    return { trial, kind, isOutside: Boolean(isLimited) && trial.state === "outside limits", value: target == null ? value : Math.abs(value - target) };
  });
  const compare = (a, b) => (a.kind === 0 ? a.value - b.value : a.kind === 1 ? collator.compare(a.value, b.value) : 0);
  return keyed.sort((a, b) => a.kind - b.kind || a.isOutside - b.isOutside || sign * compare(a, b)).map((entry) => entry.trial);
}

function tableCell(trial, column, mark) {
  const value = valueOf(trial, column);
  if (column.role === "trial") return el("td", null, trialLink(value, value), mark);
  const step = column.role === "partial" && value !== null && trial.curve && ` at step ${brief(trial.curve[0].at(-1))}`;
  const text = brief(value, column.role === "cost" ? 3 : 6).slice(0, LONGEST_CELL);
  const isPartial = column.role === "outcome" && trial.state === "stopped";
  return el("td", { class: isPartial ? "partial" : column.role, title: typeof value === "number" && String(value) }, text, step);
}

function showTable() {
  const [columns, order, star] = [tableColumns(), sortOrder(), starred()];
  const front = new Set(objectives().length > 1 ? study.summary.leaders : []);
  const direction = !isPlain(order) ? "other" : order.sign > 0 ? "ascending" : "descending";
  const head = $("trials").tHead.rows[0];
  fill(head, columns.map(({ id, name }) => el("th", { scope: "col" }, el("button", { value: id }, name))));
  columns.forEach(({ id }, index) => (head.cells[index].ariaSort = id === order.id ? direction : null));
  const row = (trial) => el("tr", { "data-trial": trial.number, class: trial === star && "starred" },
    columns.map((column) => tableCell(trial, column, trial === star ? " ★" : front.has(trial.number) && " ◆")),
  );
  fill($("trials").tBodies[0], sortedTrials().slice(0, table.rows).map(row));
  const left = selection.trials.length - table.rows;
  $("more").hidden = left <= 0;
  fill($("more"), `Show ${whole(Math.min(left, table.rows))} more of ${whole(left)}`);
  fill($("table-note"),
    "Select a heading to sort by it, and a trial for all its digits, notes and error.",
    front.size > 0 && " ◆ marks the front.",
    columns.some(({ role }) => role === "partial") && " A score in italics is how far a trial got without completing; it is no result.",
  );
}

$("trials").tHead.onclick = ({ target }) => {
  const id = target.closest("th")?.firstChild.value;
  if (!id) return;
  const before = sortOrder();
  table.sort = { id, sign: before.id === id && isPlain(before) ? -before.sign : 1 };
  showTable();
  $("scroller").scrollTop = 0;
};

$("more").onclick = () => {
  table.rows *= 2;
  showTable();
};

// A spreadsheet would run text that starts like a formula. `ridgewalk add` takes the apostrophe off again.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = /^'*\s*[=+\-@\t\r]/.test(value) && Number.isNaN(Number(value)) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

$("download").onclick = () => {
  const columns = tableColumns();
  const rows = sortedTrials().map((trial) => columns.map((column) => valueOf(trial, column)));
  const lines = [columns.map((column) => column.name), ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`);
  // Without the byte order mark, Excel garbles accents.
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  el("a", { href, download: `${study.summary.name || "trials"}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
};

function openTrial(number) {
  table.opened = number;
  if (!$("trial").open) $("trial").showModal();
  showTrial();
  drawCharts();
}

function showTrial() {
  const trial = study.trials[table.opened];
  if (!trial || !$("trial").open) return;
  const filled = (...roles) => roles.flatMap(columnsOf).filter((column) => valueOf(trial, column) !== null && !isRepeat(column));
  const numbers = filled("outcome", "partial", "cost").map((column) => [column.name, String(valueOf(trial, column))]);
  const started = trial.started ? [["started", new Date(trial.started).toLocaleString()]] : [];
  const texts = filled("error", "notes").map((column) => [column.role === "error" ? "Error" : "Notes", valueOf(trial, column)]);
  const block = ([title, text]) => [el("h3", null, title), el("pre", null, text)];
  fill($("trial-title"), trial === starred() && "★ ", `Trial ${trial.number}: ${trial.state}`);
  fill($("trial-facts"), facts([...numbers, ...started]), el("h3", null, "Settings"),
    settingsList((one) => trial.cells[one.index]), texts.map(block));
  fill($("traceback"), trial.traceback && block(["Traceback", trial.traceback]));
  const isThinned = trial.curve?.[0].length < trial.scores;
  chart($("trial-curve"), trial.curve && (() => trialCurve(trial)),
    isThinned ? `${whole(trial.curve[0].length)} of its ${whole(trial.scores)} scores.` : "");
  if (isThinned && !saved && !trial.isAsked) {
    trial.isAsked = true;
    ask("trial", { number: trial.number }).then((details) => Object.assign(trial, details) && showAll(), () => {});
  }
}

$("close").onclick = () => $("trial").close();
