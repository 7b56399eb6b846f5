"use strict";

const FIRST_ROWS = 12;
const PRINTED_WIDTH = 1250; // a table this wide on screen just fits a page at the print size

function save(name, url) {
  const link = document.createElement("a");
  link.href = url;
  link.download = name;
  link.click();
}

function valueOf(cell) {
  return cell.dataset.v ?? cell.textContent;
}

function numberOf(cell) {
  return parseFloat(valueOf(cell).replace("inf", "Infinity"));
}

function tsvLine(row) {
  const quoted = (text) => (/["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return Array.from(row.cells, (cell) => quoted(valueOf(cell))).join("\t") + "\n";
}

function enliven(box) {
  const table = box.querySelector("table");
  const filter = box.querySelector("input");
  const more = box.querySelector(".more");
  const headers = Array.from(table.tHead.rows[0].cells);
  const rows = Array.from(table.tBodies[0].rows);
  const collator = new Intl.Collator("en", { numeric: true });
  let matching = rows;
  let limit = FIRST_ROWS;

  function show() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const textOf = (row) => Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase();
    matching = rows.filter((row) => words.every((word) => textOf(row).includes(word)));
    const shown = matching.slice(0, limit);
    shown.forEach((row) => (row.hidden = false));
    table.tBodies[0].replaceChildren(...shown);
    box.querySelector(".count").textContent = `${shown.length} of ${matching.length} rows`;
    more.hidden = shown.length === matching.length;
  }

  function sortBy(header, column) {
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    rows.sort((first, second) => {
      const [a, b] = [first.cells[column], second.cells[column]];
      if (!header.classList.contains("n")) return sign * collator.compare(a.textContent, b.textContent);
      const [x, y] = [numberOf(a), numberOf(b)];
      // Empty cells go last, in either direction.
      return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * ((x > y) - (x < y));
    });
    show();
  }

  headers.forEach((header, column) => header.addEventListener("click", () => sortBy(header, column)));
  filter.addEventListener("input", show);
  more.addEventListener("click", () => {
    limit *= 5;
    show();
  });
  box.querySelector(".download").addEventListener("click", () => {
    const lines = [table.tHead.rows[0], ...matching].map(tsvLine);
    save(`${box.dataset.name}.tsv`, URL.createObjectURL(new Blob(lines, { type: "text/tab-separated-values" })));
  });
  show();
  table.style.setProperty("--print-zoom", Math.min(1, PRINTED_WIDTH / table.offsetWidth));
}

for (const box of document.querySelectorAll(".table")) {
  if (box.querySelector("table")) enliven(box);
}
for (const figure of document.querySelectorAll("figure")) {
  figure.querySelector(".save").addEventListener("click", () => {
    save(`${figure.dataset.name}.svg`, figure.querySelector("img").src);
  });
}
