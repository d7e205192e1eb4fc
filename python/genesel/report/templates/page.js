"use strict";

for (const section of document.querySelectorAll("main > section")) {
  const link = document.createElement("a");
  link.href = "#" + section.id;
  link.textContent = section.querySelector("h2").firstChild.textContent.trim();
  document.querySelector("nav").append(link);
}

const collator = new Intl.Collator("en", { numeric: true });

function sortTable(table, heading) {
  const columnIndex = heading.cellIndex;
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const cell of heading.parentNode.cells) cell.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const entries = Array.from(table.tBodies[0].rows, (row) => {
    const cell = row.cells[columnIndex];
    const text = cell.dataset.key ?? cell.textContent.trim();
    return { row, text, number: cell.matches(".numeric, .meter") ? parseFloat(text) || 0 : null };
  });
  entries.sort((a, b) => sign * (a.number === null ? collator.compare(a.text, b.text) : a.number - b.number));
  table.tBodies[0].append(...entries.map((entry) => entry.row));
}

for (const table of document.querySelectorAll("table.sortable")) {
  for (const heading of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortTable(table, heading));
    heading.append(button);
  }
}
