// Shows rows with DataTables, which is handed one page of them at a time.

const asHtml = (text) => element("span", text).innerHTML;
const number = (count) => count.toLocaleString("en");
const forTsv = (text) => (/["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
const forShell = (text) => (/^[\w.:+][\w.:+-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

class Explorer {
  constructor(holder, rows) {
    Object.assign(this, { holder, rows, input: holder.querySelector("[type=search]") });
    const significant = rows.column("significant");
    const table = new $.fn.dataTable(holder.querySelector("table.explore"), {
      serverSide: true,
      ajax: (request, answer) => answer(this.page(request)),
      columns: rows.columns.map((column) => ({
        title: asHtml(column.heading),
        data: (item) => asHtml(rows.text(column, item.row)),
        // Names stay in view, so long ones must leave room for the numbers.
        render: (html) => (rows.names.includes(column.name) ? `<div class="name">${html}</div>` : html),
        visible: column.shown,
        className: rows.names.includes(column.name) ? "held" : column.texts.some((text) => text.length > 32) ? "long" : "",
        type: column.kind === "number" ? "num" : "string",
      })),
      createdRow: (line, { row }) => {
        line.classList.toggle("hit", significant !== undefined && rows.text(significant, row) === "yes");
        line.tabIndex = 0;
        line.onclick = () => this.open(row);
        line.onkeydown = (event) => {
          if (event.key !== "Enter") return;
          event.preventDefault(); // or the same stroke would press the dialog's Close
          this.open(row);
        };
      },
      order: [],
      autoWidth: false, // which would never let a long name wrap
      paging: rows.rows > 15,
      lengthMenu: [15, 50, 200, 1000],
      layout: { topStart: null, topEnd: null, bottomStart: ["info", "pageLength"], bottomEnd: { paging: { buttons: 3 } } },
      language: {
        info: "_START_ to _END_ of _TOTAL_ rows", infoEmpty: "No rows", infoFiltered: "(filtered from _MAX_)",
        lengthMenu: "_MENU_ a page", zeroRecords: "No row matches.", emptyTable: "No rows.",
      },
    });
    rows.columns.forEach((column, at) => (table.column(at).header().title = column.help));
    const first = table.column(0).header();
    new ResizeObserver(() => holder.style.setProperty("--first", `${first.getBoundingClientRect().width}px`)).observe(first);
    this.input.oninput = () => table.draw();
    holder.querySelector(".download").onclick = () => this.download();
    holder.querySelector(".every")?.addEventListener("change", ({ target }) => {
      table.columns((at) => !rows.columns[at].shown).visible(target.checked).draw(false);
    });
  }

  page({ draw, start, length, order: [order] }) {
    const { rows, remarks } = this.rows.search(this.input.value);
    this.found = order?.dir ? this.rows.sorted(rows, this.rows.columns[order.column], order.dir === "desc") : rows;
    this.holder.querySelector(".remark").textContent = remarks.join(" ");
    const label = this.filtered() ? `Download these ${number(rows.length)} (filtered)` : `Download all ${number(rows.length)}`;
    this.holder.querySelector(".download").textContent = label;
    const shown = this.found.subarray(start, length < 0 ? undefined : start + length);
    return { draw, recordsTotal: this.rows.rows, recordsFiltered: rows.length, data: Array.from(shown, (row) => ({ row })) };
  }

  filtered() {
    return this.found.length < this.rows.rows;
  }

  // The file's name says what it holds, which leaves its contents a plain table.
  download() {
    const columns = this.rows.columns, values = columns.map((column) => column.values.map(forTsv));
    const lines = Array.from(this.found, (row) => columns.map((column, at) => values[at][column.codes[row]]).join("\t"));
    const text = [columns.map((column) => forTsv(column.header)).join("\t"), ...lines, ""].join("\n");
    const query = this.input.value.trim().replace(/[^\p{L}\p{N}_]+/gu, "-").slice(0, 60);
    const name = [this.holder.dataset.name, this.filtered() ? `filtered-by-${query}` : "unfiltered"];
    if (this.rows.lacks) name.push("strongest-only");
    save(`${name.join(".")}.tsv`, URL.createObjectURL(new Blob([text], { type: "text/tab-separated-values" })));
  }

  open(row) {
    const dialog = document.querySelector("dialog"), names = this.rows.namesOf(row);
    dialog.querySelector("h3").textContent = names.join(" · ");
    dialog.querySelector("dl").replaceChildren(
      ...this.rows.columns
        .filter((column) => this.rows.text(column, row) !== "")
        .flatMap((column) => [element("dt", column.heading, { title: column.help }), element("dd", this.rows.text(column, row))]),
    );
    const cells = dialog.querySelector(".cells");
    cells.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
    cells.replaceChildren();
    dialog.showModal();
    if (this.rows.rowChart) this.drawRow(cells, names);
  }

  drawRow(cells, names) {
    const { panel, heights, otherwise, command } = this.rows.rowChart;
    const own = heights.find(([key]) => key.every((name, at) => name === names[at]))?.[1];
    if (own) {
      cells.append(this.holder.querySelector("template").content.cloneNode(true));
      const data = panel.data.map((trace, at) => ({ ...trace, x: trace.x.slice(0, own[at].length), y: own[at] }));
      draw(cells.querySelector(".plot"), structuredClone({ ...panel, data }));
    } else {
      cells.append(element("p", otherwise), element("pre", [...command, ...names].map(forShell).join(" ")));
    }
  }
}
