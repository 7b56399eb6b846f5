// Draws panels with Plotly, each when it comes into view.

let plotly;
const startPlotly = () => (plotly ??= runLibrary("plotly", ""));

async function draw(holder, panel) {
  await startPlotly();
  const axis = { automargin: true, showgrid: false, zeroline: false, showline: true, ticks: "outside", ticklen: 3 };
  const styled = (own) => ({ ...axis, nticks: 6, ...own, title: { standoff: 6, font: { size: 12 }, ...own.title } });
  const layout = {
    ...panel.layout,
    xaxis: styled(panel.layout.xaxis),
    yaxis: styled(panel.layout.yaxis),
    font: { family: getComputedStyle(holder).fontFamily, size: 12, color: "#202124" },
    margin: { l: 40, r: 12, t: 6, b: 42 },
    barmode: "overlay",
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", align: "left", font: { color: "#202124" } },
    // A finger has to scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  };
  await Plotly.newPlot(holder, panel.data, layout, { displayModeBar: false, responsive: true, showTips: false });
}

function setUpFigure(figure, openRow) {
  const plots = [...figure.querySelectorAll(".plot")];
  let panels;
  const watcher = new IntersectionObserver(async (changes) => {
    for (const { target } of changes.filter((change) => change.isIntersecting)) {
      watcher.unobserve(target);
      await draw(target, (await (panels ??= packedIn(figure)))[plots.indexOf(target)]);
      // Plotly looks for a point at most every 50 ms, so a click soon after the least move found none. This resets that.
      target.addEventListener("mouseup", () => Plotly.Fx.unhover(target), { capture: true });
      target.on("plotly_click", ({ points: [point] }) => {
        if (point.data.meta) openRow(`${figure.closest("section").id}.${point.data.meta.table}`, point.customdata);
      });
    }
  }, { rootMargin: "600px" });
  plots.forEach((plot) => watcher.observe(plot));
  figure.querySelector(".save").onclick = () => save(`${figure.dataset.name}.svg`, figure.querySelector("img").src);
}
