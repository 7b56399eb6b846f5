// Starts everything. The body is marked ready once every table can be searched.

const explorers = new Map();

function openRow(table, names) {
  const explorer = explorers.get(table), row = explorer?.rows.withNames(names);
  if (row !== undefined) explorer.open(row);
}

const menu = document.querySelector(".menu");
menu.addEventListener("click", ({ target }) => {
  if (target.matches("a")) menu.open = false;
});
document.querySelector("dialog").addEventListener("click", ({ target }) => {
  if (target.matches("dialog")) target.close();
});

if (document.documentElement.classList.contains("scripted")) {
  document.head.prepend(element("style", await shipped("datatables-style")));
  await runLibrary("datatables", "module");
  for (const holder of document.querySelectorAll(".table:has(> script)")) {
    explorers.set(holder.dataset.name, new Explorer(holder, await Rows.unpack(await packedIn(holder))));
  }
  document.querySelectorAll("figure").forEach((figure) => setUpFigure(figure, openRow));
  document.body.dataset.ready = "";
  performance.mark("ready");
  setTimeout(startPlotly); // while the summary is read, so that it never holds up a search
}
