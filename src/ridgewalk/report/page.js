"use strict";

const collator = new Intl.Collator(undefined, { numeric: true });

// Numbers come first, then text, then empty cells, whichever way the column runs.
function sortKey(cell) {
  if (cell.title) return { kind: 0, value: Number(cell.title) };
  return { kind: cell.textContent ? 1 : 2, value: cell.textContent };
}

function show(table, rows) {
  const first = Number(table.dataset.first);
  const body = document.createElement("tbody");
  table.tBodies[0].replaceChildren();
  rows.forEach((row, index) => {
    row.hidden = index >= first;
    body.append(row);
  });
  table.tBodies[0].replaceWith(body);
}

function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = Array.from(table.tBodies[0].rows, (row) => ({ row, ...sortKey(row.cells[heading.cellIndex]) }));
  keyed.sort((a, b) => a.kind - b.kind || sign * (a.kind ? collator.compare(a.value, b.value) : a.value - b.value));
  show(table, keyed.map((entry) => entry.row));
}

for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => sortBy(heading.closest("table"), heading));
}

for (const button of document.querySelectorAll(".more button")) {
  button.addEventListener("click", () => {
    const table = document.getElementById(button.dataset.table);
    table.dataset.first = "Infinity";
    show(table, Array.from(table.tBodies[0].rows));
    button.parentElement.remove();
  });
}
