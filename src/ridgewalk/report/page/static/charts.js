// What every picture shares: when it is drawn, its axes, and how trials appear and are selected in it.

// More dots than this hide each other anyway, and SVG is slow with them.
const MOST_DOTS = 1200;
const isTouch = matchMedia("(pointer: coarse)").matches;
const charts = new Map();
const painter = { isReady: false, isDragging: false, isQueued: false, drawsUnseen: true };

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
// Plotly reads some HTML in its labels, and %{...} in its templates.
const plain = (text) => String(text).replace(/[&<>%$]/g, (letter) => `&#${letter.charCodeAt(0)};`);
const cut = (text, most) => (text.length > most ? `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}` : text);

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (charts.has(target)) charts.get(target).isSeen = isIntersecting;
  drawCharts();
}, { rootMargin: "200px" });

const resizer = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const one = charts.get(target.parentNode);
    if (one?.picture && one.width !== target.clientWidth) one.isStale = true;
  }
  drawCharts();
});

// Says what a figure shows from now on: `build` returns { traces, x, y, ... }. Without it the figure is hidden.
function chart(figure, build, caption) {
  figure.hidden = !build;
  if (!charts.has(figure)) {
    const plot = el("div", { class: "plot", role: "img" });
    figure.insertBefore(plot, figure.querySelector("figcaption"));
    charts.set(figure, { plot });
    watcher.observe(figure);
    resizer.observe(plot);
  }
  if (caption !== undefined) fill(figure.querySelector("figcaption"), caption);
  Object.assign(charts.get(figure), { build, isStale: Boolean(build) });
}

function dropChart(figure) {
  const { plot, picture } = charts.get(figure);
  if (picture) Plotly.purge(plot);
  watcher.unobserve(figure);
  resizer.unobserve(plot);
  charts.delete(figure);
  figure.remove();
}

// Draws one stale picture at a time, those in view first, so that the page answers in between.
function drawCharts() {
  if (painter.isQueued || painter.isDragging || !painter.isReady) return;
  const stale = [...charts.values()].filter((one) => one.isStale && one.plot.clientWidth);
  const next = stale.find((one) => one.isSeen) ?? stale.find((one) => painter.drawsUnseen || !one.picture);
  document.body.ariaBusy = Boolean(next);
  painter.drawsUnseen &&= Boolean(next);
  if (!next) return;
  painter.isQueued = true;
  requestAnimationFrame(() => setTimeout(() => {
    try {
      if (next.isStale && !painter.isDragging) draw(next);
    } finally {
      painter.isQueued = false;
      drawCharts();
    }
  }));
}

function draw(one) {
  const [{ plot }, isNew] = [one, !one.picture];
  [one.isStale, one.width] = [false, plot.clientWidth];
  const { traces, x, y, shapes, layout, select } = (one.picture = one.build());
  plot.ariaLabel = one.picture.label ?? `${y.title} against ${x.title}`;
  Plotly.react(plot, traces, {
    width: plot.clientWidth,
    height: plot.clientHeight,
    margin: { l: 52, r: 14, t: 20, b: 40 },
    font: { family: "system-ui, sans-serif", size: 12, color: colour("quiet") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    hoverlabel: { bgcolor: colour("card"), font: { color: colour("ink") } },
    hovermode: "closest",
    showlegend: false,
    // On a phone a drag has to scroll the page.
    dragmode: !isTouch && (select || x.select) ? "select" : false,
    selections: [],
    xaxis: axisLayout(x),
    yaxis: axisLayout(y),
    shapes,
    annotations: traces.filter(({ name }) => name === "star").map((star) => starLabel(star, x, y)),
    ...layout,
  }, { displayModeBar: false, doubleClick: false, showTips: false, showAxisDragHandles: false });
  if (isNew) listen(one);
}

function listen(one) {
  one.plot.addEventListener("pointerdown", () => (painter.isDragging = true));
  one.plot.on("plotly_click", ({ points }) => {
    if (Number.isInteger(points[0]?.customdata)) openTrial(points[0].customdata);
  });
  one.plot.on("plotly_selected", (event) => {
    if (!event?.range) return;
    const { x, y, select } = one.picture;
    const [across, up] = [openEnded(x, event.range.x), openEnded(y, event.range.y)];
    if (select) select(across, up);
    else for (const [axis, ends] of [[x, across], [y, up]]) if (ends.some((end) => end !== null)) axis.select(...ends);
    showAll();
  });
}

for (const ending of ["pointerup", "pointercancel"]) {
  addEventListener(ending, () => {
    painter.isDragging = false;
    drawCharts();
  });
}

// A box that reaches the end of an axis takes in what lies beyond it too.
function openEnded(axis, ends) {
  const [low, high] = extent(ends);
  return [share(axis, low) < 0.01 ? null : low, share(axis, high) > 0.99 ? null : high];
}

const stretch = (axis, value) => (axis.log ? Math.log10(value) : value);
const isZoomed = () => $("zoom").checked && isFiltering();

// How far along an axis a value lies, from 0 to 1.
function share(axis, value) {
  const [low, high] = [stretch(axis, axis.range[0]), stretch(axis, axis.range[1])];
  return (stretch(axis, value) - low) / (high - low);
}

function padded([low, high], log, least = 0) {
  if (low > high) return log ? [1, 10] : [0, 1];
  if (log) return padded([Math.log10(low), Math.log10(high)]).map((power) => 10 ** power);
  const margin = Math.max(0.04 * (high - low), least) || Math.abs(high) / 10 || 1;
  return [low - margin, high + margin];
}

// An axis on which a trial lies at `at(trial)`. It spans the trials and `ends`, unless it is given a `range`.
function axisOf(axis) {
  const zoomed = isZoomed() && selection.trials.some((trial) => axis.at(trial) !== null);
  if (axis.range && !zoomed) return axis;
  const places = zoomed ? selection.trials.map(axis.at) : study.trials.map(axis.at).concat(axis.ends ?? []);
  const range = padded(extent(axis.log ? places.filter((place) => place > 0) : places), axis.log, axis.ticks ? 0.5 : 0);
  return { ...axis, range, zoomed };
}

function columnAxis(column, more) {
  const { name: title, ends, log, ticks, step } = column;
  const [at, select] = [(trial) => placeOf(trial, column), (low, high) => selectBetween(column, low, high)];
  return axisOf({ title, ends, log, ticks, isWhole: step === 1, at, select, ...more });
}

// `poor` is the end, 0 or 1, at which trials with no result are drawn, and those that are off the scale.
const outcomeAxis = (outcome, more) =>
  columnAxis(columnOf(outcome.column), { title: outcome.title, poor: Number(outcome.sign > 0), ...outcome.view, ...more });

function axisLayout(axis) {
  const range = axis.range.map((end) => stretch(axis, end));
  const span = Math.abs(range[1] - range[0]);
  const isPlain = axis.range.every((end) => Math.abs(end) < 1e7) && (axis.log ? axis.range[0] : span) > 1e-6;
  return {
    title: { text: plain(cut(axis.title ?? "", 44)), standoff: 6 },
    type: axis.log ? "log" : "linear",
    range,
    gridcolor: colour("tint"),
    linecolor: colour("line"),
    showline: true,
    zeroline: false,
    automargin: true,
    exponentformat: isPlain ? "none" : "e",
    minorloglabels: "complete",
    ...(axis.log && span > 2 && { dtick: Math.ceil(span / 6), exponentformat: "power" }),
    ...(!axis.log && axis.isWhole && span < 9 && { dtick: 1 }),
    ...(axis.ticks && { tickmode: "array", tickvals: axis.ticks[0], ticktext: axis.ticks[1].map(plain) }),
    ...axis.layout,
  };
}

// Keeps one point in each cell of a grid, as fine as `most` allows, so that no lone point is lost.
function thinned(points, most) {
  for (let cells = 160; points.length > most; cells *= 0.8) {
    const taken = new Map();
    for (const point of points) taken.set(Math.round(point.u * cells) * 1000 + Math.round(point.v * cells), point);
    points = [...taken.values()];
  }
  return points;
}

// Where a trial is drawn, or null if it is out of view.
function pointOf(trial, x, y) {
  const [across, up] = [x.at(trial), y.at(trial)];
  const [u, v] = [across === null ? NaN : share(x, across), up === null ? NaN : share(y, up)];
  if (!(u >= 0 && u <= 1)) return null;
  if (v >= 0 && v <= 1) return { trial, x: across, y: up, u, v };
  if (y.poor === undefined || (up !== null && y.zoomed)) return null;
  const end = up === null ? y.poor : Number(v > 1);
  return { trial, x: across, y: y.range[end], u, v: end, arrow: up === null ? "" : end ? "triangle-up" : "triangle-down" };
}

function hoverText({ number, state, cells }) {
  const numbers = [...study.summary.outcomes.map((outcome) => columnOf(outcome.column)), ...columnsOf("partial")];
  const lines = numbers.filter(({ index }) => cells[index] !== null).map(({ name, index }) => `${plain(name)} ${brief(cells[index])}`);
  return [`trial ${number}, ${state}`, ...lines].join("<br>");
}

// The trials as dots: the selected ones in their state's colour over the faint rest, and the star on top.
// Over a coloured surface they have a rim, and are fewer so as not to hide it.
function dots(x, y, rim) {
  const front = new Set(objectives().length > 1 ? study.summary.leaders : []);
  // The dots are drawn in the order of this key. Stopped trials are the commonest, so they lie lowest.
  const kindOf = ({ trial: { number, state }, arrow }) =>
    [selection.chosen[number], front.has(number), state !== "stopped", state, arrow].join();
  const points = study.trials.map((trial) => pointOf(trial, x, y)).filter(Boolean);
  const traces = [...grouped(points, kindOf)].sort(([a], [b]) => a.localeCompare(b)).map(([, group]) => {
    const [{ trial, arrow }, kept] = [group[0], thinned(group, rim ? MOST_DOTS / 6 : MOST_DOTS)];
    const isChosen = selection.chosen[trial.number];
    const style = front.has(trial.number) ? { colour: "front", symbol: "diamond" } : STATES.get(trial.state);
    const isCrowd = points.length > 500 && style.colour !== "front";
    const marker = { color: colour(isChosen ? style.colour : "faint"), symbol: arrow || style.symbol, size: isCrowd ? 4 : 7 };
    if (rim && !style.symbol.endsWith("open")) marker.line = { color: rim, width: isCrowd ? 0.3 : 0.8 };
    return markers(kept, marker, { name: isChosen ? trial.state : "not selected", ...(!isChosen && { hoverinfo: "skip" }) });
  });
  const star = points.find((point) => point.trial === starred());
  return star ? [...traces, starMark(star)] : traces;
}

// Puts a line over the dots, but under the star.
const overDots = (traces, trace) => traces.toSpliced(traces.at(-1)?.name === "star" ? -1 : traces.length, 0, trace);

function markers(points, marker, more) {
  return {
    x: points.map((point) => point.x),
    y: points.map((point) => point.y),
    customdata: points.map((point) => point.trial.number),
    hovertext: points.map((point) => hoverText(point.trial)),
    hoverinfo: "text",
    mode: "markers",
    cliponaxis: false,
    marker,
    ...more,
  };
}

const starMark = (point) =>
  markers([point], { symbol: "star", size: 15, color: colour("star"), line: { color: "#222", width: 1 } }, { name: "star" });

// The star's number has a ground of its own, so that it can be read in a crowd.
function starLabel(star, x, y) {
  const side = share(x, star.x[0]) > 0.75 ? { xanchor: "right", xshift: -6 } : { xanchor: "left", xshift: 6 };
  const style = { showarrow: false, yanchor: "bottom", yshift: 6, bgcolor: colour("card"), opacity: 0.85, font: { color: colour("ink") } };
  return { x: stretch(x, star.x[0]), y: stretch(y, star.y[0]), text: `trial ${star.customdata[0]}`, ...side, ...style };
}

const line = (x, y, style, more) => ({ x, y, mode: "lines", hoverinfo: "skip", line: style, ...more });

// A line across the whole picture, at a value on the "x" or the "y" axis.
function rule(along, value, dash) {
  const other = along === "x" ? "y" : "x";
  const place = { [`${along}0`]: value, [`${along}1`]: value, [`${other}ref`]: "paper", [`${other}0`]: 0, [`${other}1`]: 1 };
  return { type: "line", line: { color: colour("quiet"), width: 1, dash }, ...place };
}

const rules = (along, { limits, target }) =>
  [...limits.map((limit) => rule(along, limit, "dash")), ...(target === null ? [] : [rule(along, target, "dot")])];
