// The pictures of the trials themselves: progress, learning curves, the front and parallel coordinates.

const MOST_LINES = 200;
const MOST_PARALLEL = 12;
const NOT_SET = -0.07;

function showPictures() {
  const [outcome, outcomes] = [shownOutcome(), study.summary.outcomes];
  chart($("progress"), () => progress(outcome, "trial", columnAxis(study.columns[0], { isWhole: true })), [
    outcome.records?.trial.length > 0 && "The line is the best so far. ",
    study.trials.some((trial) => trial.state === "stopped") && "Stopped trials are at their last score. ",
    "Trials with no result, or off the scale, are on the edge. ",
    isTouch ? "Tap a trial to open it." : "Drag to select; click to open.",
    study.trials.length > MOST_DOTS && " In a crowd, one dot stands for those near it.",
  ]);
  const cost = columnOf(offer($("cost-unit"), named(columnsOf("cost").filter(isUsed))));
  chart($("cost"), cost && (() => progress(outcome, "cost", costAxis(cost))));
  const curved = selection.trials.filter((trial) => trial.curve).length;
  chart($("curves"), study.summary.scores && curves, ["A dot marks where a trial ended, or has got to.", sampleNote(curved)]);
  const options = named(outcomes.map((one) => columnOf(one.column)));
  const pair = [offer($("front-x"), options), offer($("front-y"), options, outcomes[1]?.column)];
  chart($("front"), outcomes.length > 1 && (() => front(...pair.map((id) => outcomes.find((one) => one.column === id)))));
  chart($("parallel"), () => parallel(outcome), [
    "Each line is a trial.",
    study.summary.leaders.length > 0 && " The strong ones are the best tenth.",
    starred() && ` The boldest is trial ${starred().number}.`,
    !isTouch && " Drag over an axis to select along it.",
    sampleNote(selection.trials.length),
  ]);
}

const sampleNote = (count) => count > MOST_LINES && ` Of ${whole(count)}, the best and an even sample are drawn.`;

function costAxis(column) {
  let total = 0;
  const [{ ended }, spent] = [study.summary, []];
  for (const number of ended) spent[number] = total += valueOf(study.trials[number], column) ?? 0;
  const select = (low, high) => setFilter(study.columns[0], {
    among: new Set(ended.filter((number) => spent[number] >= (low ?? -Infinity) && spent[number] <= (high ?? Infinity))),
  });
  return axisOf({ title: `${column.name} spent`, ends: [0], at: (trial) => spent[trial.number], select });
}

function progress(outcome, by, x) {
  const [column, [partial]] = [columnOf(outcome.column), columnsOf("partial")];
  const hasScores = outcome.objective && objectives().length === 1;
  const at = (trial) => valueOf(trial, hasScores && trial.state === "stopped" ? partial : column);
  const y = outcomeAxis(outcome, { at, ...(!outcome.view && { layout: { showticklabels: false, showgrid: false } }) });
  const records = (outcome.records?.[by] ?? []).map((number) => study.trials[number]);
  const ends = records.length ? [extent(study.trials.map(x.at))[1], at(records.at(-1))] : [[], []];
  const style = { color: colour("accent"), width: 2, shape: "hv" };
  const best = line(records.map(x.at).concat(ends[0]), records.map(at).concat(ends[1]), style, { name: "best so far" });
  return { x, y, traces: overDots(dots(x, y), best), shapes: rules("y", outcome) };
}

// Few enough trials to draw as lines: the best, the latest that run, and an even sample.
function sample(trials, outcome) {
  if (trials.length <= MOST_LINES) return trials;
  const running = trials.filter((trial) => trial.state === "running").slice(-MOST_LINES / 4);
  return [...new Set([...spread(trials, MOST_LINES / 2), ...ranked(trials, outcome).slice(0, MOST_LINES / 4), ...running])];
}

// One trace for many trials' lines. `pathOf` gives a trial's xs and ys.
function lines(trials, pathOf, name, style, opacity) {
  const paths = trials.map(pathOf);
  const joined = (part) => paths.flatMap((path) => [...path[part], null]);
  const repeated = (valueFor) => trials.flatMap((trial, index) => Array(paths[index][0].length + 1).fill(valueFor(trial)));
  const hover = { customdata: repeated((trial) => trial.number), hovertext: repeated(hoverText), hoverinfo: "text" };
  return line(joined(0), joined(1), { width: 1, ...style }, { name, opacity, ...(name !== "not selected" && hover) });
}

// The trials as lines: the faint rest, then the selected ones by state, then the star.
function linesByState(trials, outcome, pathOf) {
  const chosen = sample(trials.filter((trial) => selection.chosen[trial.number]), outcome);
  const others = spread(trials.filter((trial) => !selection.chosen[trial.number]), MOST_LINES / 2);
  const groups = [...grouped(chosen, (trial) => trial.state)].sort(([a], [b]) => b.localeCompare(a));
  const opacity = chosen.length > 30 ? 0.5 : 0.9;
  const traces = [
    lines(others, pathOf, "not selected", { color: colour("faint") }, 0.6),
    ...groups.map(([state, group]) => lines(group, pathOf, state, { color: colour(STATES.get(state).colour) }, opacity)),
  ];
  const star = trials.includes(starred()) ? [lines([starred()], pathOf, "starred", { color: colour("ink"), width: 2.5 })] : [];
  return { chosen, traces, star };
}

function curves() {
  const trials = study.trials.filter((trial) => trial.curve);
  const { chosen, traces, star } = linesByState(trials, objectives()[0], (trial) => trial.curve);
  const zoomed = isZoomed() && chosen.length > 0;
  const ends = (part) => extent((zoomed ? chosen : trials).flatMap((trial) => extent(trial.curve[part])));
  const { log, range } = study.summary.scores;
  const x = { title: "step", range: padded(ends(0)), isWhole: trials.every((trial) => Number.isInteger(trial.curve[0].at(-1))) };
  const y = { title: "score", log, range: zoomed ? padded(ends(1), log) : range };
  const drawn = new Set([...chosen, starred()]);
  const last = (part) => (trial) => (trial.curve && drawn.has(trial) ? trial.curve[part].at(-1) : null);
  const select = (across, up) => {
    const inside = (value, [low, high]) => value >= (low ?? -Infinity) && value <= (high ?? Infinity);
    const crosses = ({ curve: [steps, scores] }) => steps.some((step, at) => inside(step, across) && inside(scores[at], up));
    setFilter(study.columns[0], { among: new Set(trials.filter(crosses).map((trial) => trial.number)) });
  };
  return { x, y, select, traces: [...traces, ...star, ...dots({ ...x, at: last(0) }, { ...y, at: last(1) })] };
}

function trialCurve({ curve: [steps, scores], state }) {
  const log = study.summary.scores.log;
  const x = { title: "step", range: padded(extent(steps)), isWhole: steps.every(Number.isInteger) };
  const y = { title: "score", log, range: padded(extent(scores), log) };
  const more = { hoverinfo: "x+y", mode: steps.length > 60 ? "lines" : "lines+markers" };
  return { x, y, traces: [line(steps, scores, { color: colour(STATES.get(state).colour) }, more)] };
}

function front(across, up) {
  const [x, y] = [across, up].map((outcome) => outcomeAxis(outcome, { range: null, poor: undefined, ends: outcome.limits }));
  // A front of more objectives, or one around a target, is no staircase.
  const isStairs = across !== up && objectives().length === 2 && [across, up].every((one) => one.objective && one.target === null);
  const steps = isStairs ? ranked(study.summary.leaders.map((number) => study.trials[number]), across) : [];
  const stairs = line(steps.map(x.at), steps.map(y.at), { color: colour("front"), width: 1, shape: "hv" }, { name: "front" });
  return { x, y, traces: [stairs, ...dots(x, y)], shapes: [...rules("x", across), ...rules("y", up)] };
}

function parallelAxes(outcome) {
  const varied = columnsOf("setting").filter((column) => column.ends && column.ends[0] < column.ends[1]);
  const important = (study.model?.[outcome.column]?.varying ?? varied.map(({ id }) => id)).slice(0, MOST_PARALLEL);
  const settings = varied.filter(({ id }) => important.includes(id)).map((column) => columnAxis(column));
  const outcomes = study.summary.outcomes.filter((one) => one.view);
  return [...settings, ...outcomes.map((one) => outcomeAxis(one, { title: columnOf(one.column).name }))];
}

const placeAt = (axis, part) => {
  const [low, high] = axis.range.map((end) => stretch(axis, end));
  return axis.log ? 10 ** (low + part * (high - low)) : low + part * (high - low);
};

// The places and labels along a parallel axis: its own, or else a few round numbers.
function parallelTicks(axis) {
  if (axis.ticks) return axis.ticks[0].map((place, index) => [place, cut(axis.ticks[1][index], 14)]);
  const [low, high] = axis.range.map((end) => stretch(axis, end));
  const isPowers = axis.log && high - low > 2;
  const [from, to] = isPowers ? [low, high] : axis.range;
  const least = Math.max((to - from) / 6, isPowers || axis.isWhole ? 1 : 0);
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(least))).find((one) => one >= least);
  const marks = Array.from({ length: 7 }, (_, index) => (Math.ceil(from / step) + index) * step);
  return marks.map((mark) => (isPowers ? 10 ** mark : mark)).map((place) => [place, brief(place, 13)]);
}

// Plotly's own parallel coordinates need WebGL and eval, and cannot show a trial that lacks a value.
function parallel(outcome) {
  const axes = parallelAxes(outcome);
  // A line passes under the axis of a parameter that was switched off, and ends where an outcome is missing.
  const isOff = axes.map((axis) => axis.poor === undefined && study.trials.some((trial) => axis.at(trial) === null));
  const missing = (axis) => (axis.poor === undefined ? NOT_SET : null);
  const height = (axis, place) => (place === null ? missing(axis) : Math.min(Math.max(share(axis, place), 0), 1));
  const pathOf = (trial) => [axes.map((_, index) => index), axes.map((axis) => height(axis, axis.at(trial)))];
  const { chosen, traces, star } = linesByState(study.trials, outcome, pathOf);
  const complete = ranked(selection.trials.filter((trial) => trial.state === "complete"), outcome);
  const tenth = new Set(complete.slice(0, Math.ceil(complete.length / 10)));
  const best = lines(chosen.filter((trial) => tenth.has(trial)), pathOf, "best tenth", { color: colour("accent"), width: 1.5 }, 0.8);
  const tag = { showarrow: false, xanchor: "right", xshift: -2, bgcolor: colour("card"), opacity: 0.9 };
  const annotations = axes.flatMap((axis, x) => [
    ...parallelTicks(axis).map(([place, text]) => ({ y: share(axis, place), text })).filter(({ y }) => y >= 0 && y <= 1),
    ...(isOff[x] ? [{ y: NOT_SET, text: "not set" }] : []),
  ].map(({ y, text }) => ({ ...tag, x, y, text: plain(text) })));
  const select = ([left, right], ends) => axes.forEach((axis, index) => {
    if (index >= (left ?? -1) && index <= (right ?? Infinity)) axis.select(...ends.map((end) => end && placeAt(axis, end)));
  });
  const ticks = [axes.map((_, index) => index), axes.map((axis) => cut(axis.title, 16))];
  return {
    label: `Parallel coordinates of ${axes.map((axis) => axis.title).join(", ")}`,
    x: { range: [-0.5, axes.length - 0.7], ticks, layout: { showgrid: false, showline: false, tickangle: 0 } },
    y: { range: [(isOff.includes(true) ? NOT_SET : 0) - 0.03, 1.02], layout: { visible: false } },
    traces: [...traces, best, ...star],
    shapes: axes.map((_, index) => rule("x", index, "solid")),
    select,
    layout: { annotations, margin: { l: 10, r: 10, t: 10, b: 30 }, width: Math.max($("parallel").clientWidth - 32, 105 * axes.length) },
  };
}
