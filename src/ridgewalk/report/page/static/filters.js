// The controls of the selection: a box for each state, and a range or a set of choices for any column.

const MOST_CHOICES = 200;

const isLabelled = (column) =>
  Boolean(column.choices) || study.trials.some((trial) => typeof trial.cells[column.index] === "string");

function showSelection() {
  const groups = grouped(study.trials, (trial) => trial.state);
  const present = [...STATES].filter(([state]) => groups.has(state) || selection.hiddenStates.has(state));
  fill($("states"), present.map(([state, { colour, sign }]) => el("label", null,
    el("input", { type: "checkbox", value: state }),
    el("span", { style: `color: var(--${colour})`, "aria-hidden": "true" }, ` ${sign} `),
    `${whole(groups.get(state)?.length ?? 0)} ${state}`,
  )));
  for (const box of $("states").querySelectorAll("input")) box.checked = !selection.hiddenStates.has(box.value);
  const isFront = objectives().length > 1 && study.summary.leaders.length > 0;
  $("key").hidden = !isFront && !starred();
  fill($("key"), isFront ? [el("span", { style: "color: var(--front)" }, "◆"), " the front"] : `★ trial ${starred()?.number}`);
  const usable = study.columns.filter((column) => !["state", "error", "notes"].includes(column.role) && isUsed(column) && !isRepeat(column));
  offer($("add-filter"), [["", "Add a filter…"], ...named(usable)]);
  const part = isFiltering() ? `${whole(selection.trials.length)} of ` : "";
  fill($("count"), part + counted(study.trials.length, "trial"));
  $("clear").hidden = $("zoom-label").hidden = !isFiltering();
}

const chipOf = (id) => [...$("filters").children].find((chip) => chip.name === id);

function setFilter(column, filter) {
  selection.filters.set(column.id, filter);
  const remove = () => {
    selection.filters.delete(column.id);
    chip.remove();
    $("add-filter").focus({ preventScroll: true });
    showAll();
  };
  const chip = el("fieldset", { name: column.id, "aria-label": column.name },
    el("b", null, column.name),
    filter.among ? choiceInputs(column, filter) : [boundInput(column, filter, "low"), "to", boundInput(column, filter, "high")],
    el("button", { onclick: remove, "aria-label": `Remove the filter on ${column.name}` }, "×"),
  );
  if (chipOf(column.id)) chipOf(column.id).replaceWith(chip);
  else $("filters").append(chip);
}

function boundInput(column, filter, end) {
  const oninput = ({ target }) => {
    filter[end] = Number.isNaN(target.valueAsNumber) ? null : target.valueAsNumber;
    showAll();
  };
  const label = `${column.name} ${end === "low" ? "from" : "to"}`;
  return el("input", { type: "number", step: "any", placeholder: "any", value: filter[end], "aria-label": label, oninput });
}

// The values of a column that have been tried or may be. Null stands for trials that lack the parameter.
function choicesOf(column) {
  const tried = study.trials.map((trial) => valueOf(trial, column));
  const listed = column.choices ?? [];
  return new Set(listed.length > MOST_CHOICES ? tried : [...listed, ...tried]);
}

function choiceInputs(column, { among }) {
  if (column.role === "trial") return `${whole(among.size)} picked in a picture`;
  return [...choicesOf(column)].map((choice) => {
    const onchange = ({ target }) => {
      if (target.checked) among.add(choice);
      else among.delete(choice);
      showAll();
    };
    return el("label", null, el("input", { type: "checkbox", checked: among.has(choice), onchange }), " ", choice ?? "(not set)");
  });
}

// Filters a column to what lies between two places on its axis. An end that is null is open.
function selectBetween(column, low, high) {
  const inside = (place) => place !== null && (low === null || place >= low) && (high === null || place <= high);
  const values = study.trials.filter((trial) => inside(placeOf(trial, column))).map((trial) => valueOf(trial, column));
  if (isLabelled(column)) return setFilter(column, { among: new Set(values) });
  if (column.ticks) {
    // A list of numbers lies at its positions, which mean nothing to the reader.
    [low, high] = values.length ? extent(values.map(Number)) : [1, 0];
  } else if (column.role === "trial") {
    [low, high] = [low && Math.ceil(low), high && Math.floor(high)];
  } else {
    const digits = 4 + Math.min(Math.max(Math.ceil(Math.log10(Math.abs(high / (high - low)))) || 0, 0), 12);
    [low, high] = [low, high].map((end) => end && Number(end.toPrecision(digits)));
  }
  setFilter(column, { low, high });
}

$("states").onchange = ({ target }) => {
  if (target.checked) selection.hiddenStates.delete(target.value);
  else selection.hiddenStates.add(target.value);
};

function addFilter() {
  const column = columnOf($("add-filter").value);
  if (!column) return;
  if (!chipOf(column.id)) setFilter(column, isLabelled(column) ? { among: choicesOf(column) } : { low: null, high: null });
  chipOf(column.id).querySelector("input")?.focus();
  showAll();
}

$("add-filter").onchange = (event) => {
  event.stopPropagation();
  addFilter();
};

// On a closed list an arrow key would choose the first column at once, so it opens the list instead.
$("add-filter").onkeydown = (event) => {
  if (!event.key.startsWith("Arrow") || !event.target.showPicker) return;
  event.preventDefault();
  event.target.showPicker();
};

$("clear").onclick = () => {
  selection.hiddenStates.clear();
  selection.filters.clear();
  $("filters").replaceChildren();
  $("add-filter").focus({ preventScroll: true });
  showAll();
};
