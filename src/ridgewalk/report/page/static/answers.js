// The first screen: which settings to use, whether to go on, and what is running or failing.

const MOST_LISTED = 4;
const MOST_ON_FRONT = 50;

function showAnswers() {
  fill($("answer"), objectives().length > 1 ? frontAnswer() : singleAnswer());
  fill($("advice"), el("h2", null, "Go on?"), adviceAnswer());
  fill($("activity"), el("h2", null, "Running and failing"), runningAnswer(), failingAnswer());
}

function noAnswer() {
  const some = study.trials.some((trial) => ["complete", "outside limits"].includes(trial.state));
  const why = some ? "No complete trial is within the limits and the present space." : "No trial is complete.";
  return [el("h2", null, "Settings to use"), el("p", { class: "figure" }, "None yet"), el("p", null, why)];
}

function settingsList(cellOf) {
  const pairs = columnsOf("setting").map((column) => [column.name, cellValue(cellOf(column))]);
  const constants = study.summary.constants.filter(([name]) => !pairs.some(([other]) => other === name));
  return [
    facts(pairs.filter(([, value]) => value != null).map(([name, value]) => [name, String(value)])),
    constants.length > 0 && el("details", null,
      el("summary", { class: "quiet" }, counted(constants.length, "constant")),
      facts(constants.map(([name, cell]) => [name, String(cellValue(cell))])),
    ),
  ];
}

function singleAnswer() {
  const best = study.trials[study.summary.leaders[0]];
  if (!best) return noAnswer();
  const [pick, star, column] = [study.verdict?.pick, starred(), columnOf(objectives()[0].column)];
  const isTried = !pick || study.verdict.star !== null;
  const scored = (trial) => brief(valueOf(trial, column));
  const [figure, range] = pick ? interval(pick.interval) : [scored(best)];
  const unsure = study.verdict || study.fault ? "There is no model to say how sure that is." : "Fitting the model…";
  return [
    el("h2", null, "Settings to use", isTried && [": those of ★ ", trialLink(star.number)]),
    el("p", null, el("span", { class: "figure" }, figure), ` ${column.name} ${pick ? "expected, " : "measured"}`, el("span", { class: "whole" }, range)),
    el("div", { class: "list" }, settingsList((one) => (pick ? pick.settings[one.id] : best.cells[one.index]))),
    !pick && quiet(unsure),
    pick && isTried && star === best && quiet(`It also has the best single result, ${scored(best)}.`),
    pick && !isTried && quiet("They are the nearest allowed ones to those of a trial that has run."),
    pick && (star !== best || !isTried) && quiet(
      `The best single result is ${scored(best)}, from `, trialLink(best.number),
      study.isBehind ? ". The model is catching up." : ". The model allows for noise, and prefers these.",
    ),
  ];
}

function frontAnswer() {
  const front = study.summary.leaders.map((number) => study.trials[number]);
  if (!front.length) return noAnswer();
  const columns = [...study.summary.outcomes.map((outcome) => columnOf(outcome.column)), ...columnsOf("setting")];
  const row = (trial) => el("tr", { "data-trial": trial.number },
    el("td", null, trialLink(trial.number, trial.number)),
    columns.map((column) => el("td", null, brief(valueOf(trial, column), 4))),
  );
  return [
    el("h2", null, "Settings to use: choose from the front"),
    el("p", null, el("span", { class: "figure" }, counted(front.length, "trial")), " that no other beats in every objective"),
    el("div", { class: "list" }, el("table", { id: "leaders" },
      el("thead", null, el("tr", null, ["trial", ...columns.map((one) => one.name)].map((name) => el("th", null, name)))),
      el("tbody", null, spread(front, MOST_ON_FRONT).map(row)),
    )),
    quiet(front.length > MOST_ON_FRONT && `These are ${MOST_ON_FRONT}, from end to end. `, "Each figure is one measurement."),
  ];
}

// Up to `count` of some items, evenly spaced from the first to the last.
function spread(items, count) {
  if (items.length <= count) return items;
  return Array.from({ length: count }, (_, index) => items[Math.round((index * (items.length - 1)) / (count - 1))]);
}

function adviceAnswer() {
  const { verdict, fault } = study;
  if (fault) return el("p", { class: "alarm" }, `The model failed: ${fault}`);
  if (!verdict) return quiet("Fitting the model…");
  return [
    el("p", { class: "figure" }, verdict.keepGoing ? "Yes" : "No"),
    el("p", { class: "advice" }, verdict.advice),
    study.isBehind && quiet(`As of ${counted(verdict.results, "result")}. The model is catching up.`),
  ];
}

function runningAnswer() {
  const running = study.trials.filter((trial) => trial.state === "running");
  if (!running.length) return el("p", null, "Nothing is running.");
  const item = ({ number, started, curve }) => el("li", null,
    trialLink(number),
    started && el("time", { datetime: started }, runningFor(started)),
    curve && `, ${brief(curve[1].at(-1), 4)} at step ${brief(curve[0].at(-1))}`,
  );
  return [
    el("p", null, el("b", null, `${whole(running.length)} running`)),
    el("ul", null, running.slice(0, MOST_LISTED).map(item), andMore(running.length)),
  ];
}

const runningFor = (started) => ` for ${duration((study.now - Date.parse(started)) / 1000)}`;
const andMore = (count) => count > MOST_LISTED && el("li", { class: "quiet" }, `and ${whole(count - MOST_LISTED)} more`);

function showTimes() {
  for (const time of $("activity").querySelectorAll("time")) fill(time, runningFor(time.dateTime));
}

function failingAnswer() {
  const failed = study.trials.filter((trial) => ["failed", "lost"].includes(trial.state));
  if (!failed.length) return el("p", null, "Nothing has failed.");
  const [column] = columnsOf("error");
  const error = (trial) => (valueOf(trial, column) ?? "No error was recorded.").slice(0, 300);
  // Errors that differ only in their numbers have one cause.
  const causes = [...grouped(failed, (trial) => error(trial).replace(/0x[\da-f]+|\d[\d.]*/g, "")).values()];
  const item = (trials) => el("li", null,
    trials.length > 1 && `${whole(trials.length)} times, last in `,
    trialLink(trials.at(-1).number),
    el("code", null, error(trials.at(-1))),
  );
  const lost = failed.some((trial) => trial.state === "lost") ? " or lost" : "";
  return [
    el("p", null, el("b", null, `${whole(failed.length)} failed${lost}`), ` of ${whole(study.trials.length)}`),
    el("ul", null, causes.sort((a, b) => b.length - a.length).slice(0, MOST_LISTED).map(item), andMore(causes.length)),
  ];
}
