// Draws the panels that panels.py describes. Plotly is unpacked once the table is there, and a plot is drawn
// when it comes near the screen.
let plotly;

function loadPlotly() {
  plotly ??= inflate(byId("plotly").textContent).then((code) => {
    document.head.append(make("script", { textContent: code }));
    return window.Plotly;
  });
  return plotly;
}

const waiting = new WeakMap();
let drawing = Promise.resolve();

const nearScreen = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    nearScreen.unobserve(target);
    // One plot at a time, with a pause between them in which the page can answer the reader.
    drawing = drawing.then(() => draw(target)).then(() => new Promise((resume) => setTimeout(resume)));
  }
});

async function draw(canvas) {
  const Plotly = await loadPlotly();
  if (!canvas.isConnected || !canvas.offsetWidth) return;
  const { traces, xaxis, yaxis } = waiting.get(canvas);
  const layout = { ...structuredClone(data.layout), xaxis, yaxis };
  await Plotly.newPlot(canvas, traces, layout, { displayModeBar: false, responsive: true });
}

function figures(panels) {
  return panels
    .filter((panel) => panel.needs !== null)
    .map((panel) => {
      const canvas = make("div", { className: "plot", role: "img", ariaLabel: panel.title });
      waiting.set(canvas, panel);
      nearScreen.observe(canvas);
      return make("figure", {}, make("h3", {}, panel.title), canvas, make("figcaption", {}, panel.caption));
    });
}

function discardPlots(parent) {
  for (const canvas of parent.querySelectorAll(".plot")) {
    nearScreen.unobserve(canvas);
    window.Plotly?.purge(canvas);
  }
}
