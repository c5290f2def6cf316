// Showing the whole page, and following a live study.

const POLL_MILLISECONDS = 800;

// Pictures that are out of view wait to be seen if a run has moved on, but not if the reader has acted.
function showAll({ isNews } = {}) {
  const { name, aims, outcomes } = study.summary;
  if (name) fill($("name"), name);
  document.title = `${name && `${name} · `}Ridgewalk ${saved ? "report" : "dashboard"}`;
  fill($("aims"), `Goal: ${aims}`);
  document.querySelector("main").hidden = false;
  $("explore").hidden = !study.trials.length;
  $("outcome-label").hidden = outcomes.length < 2;
  offer($("outcome"), named(outcomes.map((outcome) => columnOf(outcome.column))));
  reselect();
  showAnswers();
  if (!study.trials.length) return;
  for (const show of [showSelection, showPictures, showModel, showTable, showTrial]) show();
  painter.drawsUnseen ||= !isNews;
  drawCharts();
}

function showStatus(text, kind) {
  fill($("status"), text);
  if ($("status").className !== kind) $("status").className = kind;
}

function showStudies({ studies, study: present }) {
  const key = JSON.stringify(studies);
  if ($("studies").dataset.key === key) return;
  $("studies").dataset.key = key;
  $("studies").hidden = studies.length < 2;
  $("name").classList.toggle("unseen", studies.length > 1);
  offer($("studies"), studies.map((name) => [name, name]), present);
}

function take(news) {
  study.now = Date.parse(news.now);
  if (["summary", "verdict", "model", "fault"].some((part) => part in news) || news.isBehind !== study.isBehind) {
    absorb(news);
    showAll({ isNews: true });
  } else showTimes();
}

async function follow() {
  for (let since = ""; ; ) {
    // A server that is held up by its storage neither answers nor fails.
    const late = setTimeout(() => showStatus("Waiting for the study…", since && "alarm"), 3000);
    try {
      const news = await ask("news", { since });
      since = news.version;
      showStudies(news);
      take(news);
      showStatus("Live", "live");
    } catch (error) {
      showStatus(`${error.message} Trying again…`, "alarm");
    }
    clearTimeout(late);
    const isFitting = study.summary && !study.model && !study.fault;
    await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS / (isFitting ? 4 : 1)));
    if (document.hidden) await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
  }
}

$("studies").onchange = (event) => {
  event.stopPropagation();
  const query = new URLSearchParams(location.search);
  query.set("study", event.target.value);
  location.search = query;
};

$("explore").addEventListener("change", ({ target }) => {
  if (target.closest("#filters, #predict")) return;
  if (target.tagName === "SELECT") target.dataset.chosen = target.value;
  showAll();
});

document.addEventListener("click", ({ target }) => {
  const number = target.closest("[data-trial]")?.dataset.trial;
  // A click that ends the marking of some text opens nothing.
  if (number && (target.tagName === "BUTTON" || getSelection().isCollapsed)) openTrial(Number(number));
});

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => study.summary && showAll());

addEventListener("beforeprint", () => {
  for (const one of charts.values()) if (painter.isReady && one.isStale && one.plot.clientWidth) draw(one);
});

// The answers and the table do not wait for the charting library, which is large.
addEventListener("load", () => {
  painter.isReady = true;
  drawCharts();
});

if (saved) {
  showStatus(`Written ${new Date(saved.now).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`, "");
  take(saved);
} else follow();
