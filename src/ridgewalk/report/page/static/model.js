// The pictures of the study's model, and the sliders that ask it about any setting.

const VIRIDIS = ["#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725"];
// The figures of the slices by column, and the contour that the server was last asked for.
const sliceFigures = new Map();
let askedContour = {};

function showModel() {
  const outcome = shownOutcome();
  const found = study.model?.[outcome.column];
  // After the space has changed, the model may still speak of columns that are gone.
  const model = found?.varying?.every(columnOf) ? found : null;
  const { name } = columnOf(outcome.column);
  chart($("importance"), model?.shares.length > 1 && (() => importance(model.shares)), `Each parameter's share in the variation of ${name}.`);
  fill($("slices-note"), !model ? found?.lack ?? (study.fault ? "The model failed." : "Fitting the model…") : [
    `The expected ${name} and its 95% interval, with the other parameters as in `, trialLink(model.through), ". ",
    "The dots are trials, whatever their other parameters; those with no result are on the edge.",
    model.slices.some((one) => one.outside.length) && " Grey stretches are expected to lie outside the limits.",
    model.slices.length < model.varying.length && ` These are the ${model.slices.length} most important.`,
  ]);
  showSlices(model, outcome);
  showContour(model, outcome);
  showSliders(model);
}

function importance(shares) {
  const places = shares.map((_, index) => index);
  const [names, lengths, captions] = [0, 1, 2].map((part) => shares.map((bar) => bar[part]));
  const bars = { type: "bar", orientation: "h", x: lengths, y: places, text: captions, textposition: "outside", hoverinfo: "skip" };
  return {
    label: `Importance: ${shares.map(([name, , caption]) => `${name} ${caption}`).join(", ")}`,
    x: { range: [0, 1.15 * Math.max(...lengths) || 1], layout: { visible: false } },
    y: { range: [shares.length - 0.5, -0.5], ticks: [places, names.map((name) => cut(name, innerWidth < 600 ? 20 : 44))], layout: { showgrid: false, ticklabelstandoff: 5 } },
    traces: [{ ...bars, cliponaxis: false, constraintext: "none", marker: { color: colour("complete") } }],
    layout: { margin: { l: 52, r: 14, t: 10, b: 10 } },
  };
}

const throughNote = (one, model) =>
  one.through !== model.through && ["Through ", trialLink(one.through), `, since trial ${model.through} has no value for this. `];

function showSlices(model, outcome) {
  // They keep the order of the space, so that none jumps about as a run goes on.
  const slices = [...(model?.slices ?? [])].sort((a, b) => columnOf(a.columns[0]).index - columnOf(b.columns[0]).index);
  for (const [id, figure] of sliceFigures) {
    if (!slices.some((one) => one.columns[0] === id) && sliceFigures.delete(id)) dropChart(figure);
  }
  slices.forEach((one, index) => {
    const [id] = one.columns;
    if (!sliceFigures.has(id)) {
      sliceFigures.set(id, $("slices").insertBefore(el("figure", null, el("figcaption")), $("slices").children[index] ?? null));
    }
    chart(sliceFigures.get(id), () => slice(one, model, outcome), throughNote(one, model));
  });
}

function slice({ columns, x: places, band, outside }, model, outcome) {
  const column = columnOf(columns[0]);
  const [x, y] = [columnAxis(column), outcomeAxis(outcome, { ...model.view, title: columnOf(outcome.column).name })];
  // An end of the interval that is infinite, or far off, is drawn just out of view.
  const [floor, ceiling] = [placeAt(y, -1), placeAt(y, 2)];
  const [mean, low, high] = band.map((values, part) => values.map((value, index) =>
    (band[0][index] === null ? null : Math.min(Math.max(value ?? (part === 1 ? floor : ceiling), floor), ceiling))));
  const hovertext = band[0].map((_, index) => interval(band.map((values) => values[index])).join(", "));
  const curve = line(places, mean, { color: colour("accent"), width: 2.5 }, { name: "model", hovertext, hoverinfo: "text" });
  const area = { mode: "lines", hoverinfo: "skip", name: "95% interval" };
  if (column.choices) {
    const symbol = mean.map((value) => (value > y.range[1] ? "triangle-up" : value < y.range[0] ? "triangle-down" : "square"));
    curve.y = mean.map((value) => (value === null ? null : Math.min(Math.max(value, y.range[0]), y.range[1])));
    Object.assign(curve, { x: places.map((place) => place + 0.2), mode: "markers", cliponaxis: false, marker: { symbol, size: 8, color: colour("accent") } });
    Object.assign(area, { x: curve.x.flatMap((at) => [at, at, null]), y: low.flatMap((end, index) => [end, high[index], null]), line: { color: colour("band"), width: 12 } });
  } else {
    Object.assign(area, outline(places, low, high), { fill: "toself", fillcolor: colour("band"), line: { width: 0 } });
  }
  const veil = { type: "rect", yref: "paper", y0: 0, y1: 1, layer: "below", fillcolor: colour("veil"), line: { width: 0 } };
  const widened = (end) => (!column.ticks ? end : end === places[0] ? end - 0.5 : end === places.at(-1) ? end + 0.5 : end);
  const veils = outside.map((ends) => ({ ...veil, x0: widened(ends[0]), x1: widened(ends[1]) }));
  return { x, y, traces: [area, ...overDots(dots(x, y), curve)], shapes: [...veils, ...rules("y", outcome)] };
}

// A closed path around each unbroken stretch of a band.
function outline(places, low, high) {
  let gaps = 0;
  const runs = grouped(places.keys(), (index) => (low[index] === null ? -++gaps : gaps));
  const paths = [...runs.values()].filter(([first]) => low[first] !== null).map((run) => [run, [...run].reverse()]);
  const along = (out, back) => paths.flatMap(([there, home]) => [...there.map((at) => out[at]), ...home.map((at) => back[at]), null]);
  return { x: along(places, places), y: along(low, high) };
}

function showContour(model, outcome) {
  if (!model?.contours.length) return chart($("contour"), null);
  const usable = saved ? new Set(model.contours.flatMap((one) => one.columns)) : model.varying;
  const options = named([...usable].map(columnOf).sort((a, b) => a.index - b.index));
  const [first, second] = model.contours[0].columns;
  const x = offer($("contour-x"), options, first);
  const y = offer($("contour-y"), options.filter(([id]) => id !== x), x === second ? first : second);
  let found = model.contours.find(({ columns }) => columns.includes(x) && columns.includes(y));
  let lack = "No complete trial has both, or they have too many choices.";
  if (!found && !saved) ({ found, lack } = askContour(model, { outcome: outcome.column, x, y }));
  chart($("contour"), () => contour(found, x, y, outcome), !found ? lack : [
    throughNote(found, model),
    "Brighter is better.",
    found.doubts.map((width, index) => ` ${index ? "Crosses" : "Strokes"}: the 95% interval is wider than ${brief(width)}.`),
    found.excess && " Grey is expected to lie outside the limits.",
    found.shade.flat().includes(null) && " No setting in the blank part meets the constraints.",
  ]);
}

// The server's contour for a pair. That of an earlier model stays until the new one has come.
function askContour(model, question) {
  const key = JSON.stringify(question);
  if (askedContour.key !== key) askedContour = { key, lack: "Asking the model…" };
  const asked = askedContour;
  if (asked.model !== model && !asked.isWaiting) {
    Object.assign(asked, { model, isWaiting: true });
    ask("contour", question)
      .then((found) => ({ found }), (error) => ({ found: null, lack: error.message }))
      .then((answer) => Object.assign(asked, answer, { isWaiting: false }) && showAll());
  }
  return asked;
}

function contour(found, xId, yId, outcome) {
  const [x, y] = [xId, yId].map((id) => columnAxis(columnOf(id), { layout: { showgrid: false } }));
  if (!found?.levels.length) return { x, y, traces: dots(x, y) };
  const transpose = found.columns[0] !== xId;
  const turned = (point) => (transpose ? { x: point.y, y: point.x } : { x: point.x, y: point.y });
  const surface = { type: "contour", ...turned(found), transpose, connectgaps: false, hoverinfo: "skip", autocontour: false };
  const colours = outcome.sign > 0 ? [...VIRIDIS].reverse() : VIRIDIS;
  const top = found.levels.length - 1;
  const shades = {
    ...surface,
    z: found.shade,
    zmin: 0,
    zmax: top,
    contours: { start: Math.min(1, top / 2), end: Math.max(top - 1, top / 2), size: 1, showlines: false },
    colorscale: colours.map((shade, index) => [index / (colours.length - 1), shade]),
    colorbar: { thickness: 12, outlinewidth: 0, tickvals: [...found.levels.keys()], ticktext: found.levels, title: { text: plain(found.title), side: "right" } },
  };
  const outside = { ...surface, z: found.excess, name: "outside the limits", contours: { type: "constraint", operation: "<", value: 0 }, fillcolor: "rgba(128,128,128,0.75)", line: { color: "#fff", width: 1, dash: "dash" } };
  const hatches = found.doubts.map((_, level) => {
    const points = found.doubt.flatMap((row, j) => row.flatMap((doubt, i) => (doubt === level + 1 ? [turned({ x: found.x[i], y: found.y[j] })] : [])));
    const marker = { symbol: level ? "x-thin" : "line-ne", size: 4, line: { color: "#fff", width: 0.8 } };
    return { x: points.map((point) => point.x), y: points.map((point) => point.y), mode: "markers", marker, opacity: 0.55, hoverinfo: "skip" };
  });
  return { x, y, traces: [shades, ...hatches, ...(found.excess ? [outside] : []), ...dots(x, y, "#fff")] };
}

// Where each slider stands, by column. They follow the star until one is moved. Of several quick moves, the latest is sent.
const sliders = { columns: null, model: null, places: {}, parts: new Map(), isMoved: false, isWaiting: false, isStale: false };

function showSliders(model) {
  $("predict").hidden = Boolean(saved) || !model;
  if ($("predict").hidden || sliders.model === model) return;
  const isKept = sliders.isMoved || JSON.stringify(model.start) === JSON.stringify(sliders.model?.start);
  sliders.model = model;
  $("predict-note").hidden = !study.verdict?.pick;
  fill($("reset-sliders"), `Back to trial ${model.through}`);
  if (isKept && sliders.columns === study.columns) predict();
  else resetSliders();
}

function resetSliders() {
  const columns = columnsOf("setting").filter((column) => column.ends);
  const start = (column) => cellPlace(sliders.model.start[column.id]) ?? column.ends[0];
  Object.assign(sliders, { columns: study.columns, isMoved: false, places: Object.fromEntries(columns.map((one) => [one.id, start(one)])) });
  sliders.parts = new Map(columns.map((column) => [column.id, sliderOf(column)]));
  $("sliders").replaceChildren(el("div", { style: "display: contents" }, [...sliders.parts.values()]));
  predict();
}

// A parameter's name, its slider or list, and its value, which can be typed for a range.
function sliderOf(column) {
  const { id, name, ends, log, step, choices, ticks } = column;
  const move = (place) => {
    [sliders.places[id], sliders.isMoved] = [place, true];
    predict();
  };
  const title = el("span", null, name);
  if (choices) {
    const options = choices.map((text, index) => el("option", { selected: index === sliders.places[id] }, text));
    return [title, el("select", { "aria-label": name, oninput: ({ target }) => move(target.selectedIndex) }, options), el("span")];
  }
  const axis = { range: ends, log };
  const max = step && !log ? Math.min(Math.round((ends[1] - ends[0]) / step), 200) : 200;
  const slider = el("input", { type: "range", min: 0, max, "aria-label": name, value: max * share(axis, sliders.places[id]) });
  const exact = ticks ? el("span") : el("input", { type: "number", step: "any", "aria-label": `${name}, exactly` });
  slider.oninput = () => move(Number(placeAt(axis, slider.value / max).toPrecision(14)));
  exact.onchange = () => {
    if (Number.isNaN(exact.valueAsNumber)) return;
    slider.value = max * share(axis, exact.valueAsNumber);
    move(exact.valueAsNumber);
  };
  return [title, slider, exact];
}

async function predict() {
  sliders.isStale = true;
  if (sliders.isWaiting) return;
  sliders.isWaiting = true;
  while (sliders.isStale) {
    sliders.isStale = false;
    await ask("prediction", sliders.places).then(showPrediction, (error) => fill($("prediction"), el("p", { class: "alarm" }, error.message)));
  }
  sliders.isWaiting = false;
}

function showPrediction({ settings, outcomes, broken }) {
  for (const [id, [, control, exact]] of sliders.parts) {
    const value = cellValue(settings[id]);
    control.disabled = exact.disabled = value === undefined;
    control.ariaValueText = brief(value);
    if (exact.tagName !== "INPUT") fill(exact, columnOf(id).choices ? "" : brief(value));
    else if (exact !== document.activeElement) exact.value = brief(value);
  }
  fill($("prediction"),
    Object.entries(outcomes).map(([id, numbers]) => {
      const [mean, range] = interval(numbers);
      return el("p", null, el("span", { class: "figure" }, mean), ` ${columnOf(id).name} expected, ${range}`);
    }),
    broken.map((text) => el("p", { class: "alarm" }, `This setting breaks the constraint ${text}.`)),
  );
}

$("reset-sliders").onclick = resetSliders;
