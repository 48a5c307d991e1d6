// This shows the run's own figures: its size, warnings, singular values and times.
const SPECTRUM = { left: 50, right: 505, top: 10, base: 185 };
const FINEST_ACCURACY = 1e-5; // a smaller error is rounding, and is shown as this
const DOTTED_VALUES = 10;

function showFigures() {
  const { summary, config, warnings } = data;
  const { dataset, counts, paths } = config.corpus;
  byId("source").textContent = `${dataset ?? counts ?? paths.map((entry) => entry.path ?? entry).join(", ")} → ${config.output}`;
  const ofText = {
    Files: whole(summary.files),
    Documents: whole(summary.documents),
    Tokens: whole(summary.tokens),
    "Distinct tokens": whole(summary.distinct_tokens),
    "Skipped records": whole(summary.skipped_records),
    "Tokens covered": percent(summary.coverage),
  };
  const figures = {
    ...(isImported ? {} : ofText),
    Vocabulary: whole(summary.words),
    "Non-zero counts": whole(summary.counts_nnz),
    [isRoot ? "Non-zero roots" : "Non-zero PPMI"]: whole(summary.ppmi_nnz),
    Dimensions: whole(summary.dims),
    "SVD accuracy": accuracyText(),
    Warnings: warnings.length || "none",
  };
  for (const [name, value] of Object.entries(figures)) {
    const card = add(byId("figures"), "div");
    add(card, "dt", name);
    add(card, "dd", value);
  }
  for (const warning of warnings) add(byId("warnings"), "li", warning);
  byId("warnings").hidden = !warnings.length;
  byId("settings").textContent = JSON.stringify({ ...config, versions: summary.versions }, null, 2);
}

function accuracyText() {
  return `within ${percent(Math.max(FINEST_ACCURACY, Number(data.summary.accuracy.toPrecision(2))))}`;
}

function showStages() {
  const stages = Object.entries(data.summary.seconds);
  const total = stages.reduce((sum, [, seconds]) => sum + seconds, 0);
  byId("total-time").textContent = `${total.toFixed(1)} s in all, when each stage was last computed.`;
  addBars(byId("stages"), stages.map(([name, seconds]) => [name, seconds, `${seconds.toFixed(2)} s`]));
}

// Returns a round step that cuts the axis into two to five parts.
function tickStep(highest) {
  const power = 10 ** Math.floor(Math.log10(highest));
  return power * (highest / power > 5 ? 2 : highest / power > 2 ? 1 : 0.5);
}

function showSpectrum() {
  const values = data.singular_values;
  const svg = byId("spectrum");
  const { left, right, top, base } = SPECTRUM;
  const step = tickStep(values[0]);
  const ceiling = Math.ceil(values[0] / step) * step;
  const x = (index) => left + ((right - left) * index) / Math.max(1, values.length - 1);
  const y = (value) => base - ((base - top) * value) / ceiling;
  byId("accuracy").textContent = `Accuracy reached: each is ${accuracyText()} of a true singular value.`;

  for (let tick = 0; tick < ceiling + step / 2; tick += step) {
    add(svg, "line", "", { x1: left, x2: right, y1: y(tick), y2: y(tick), stroke: "#e5e7eb" });
    add(svg, "text", compact(tick), { x: left - 8, y: y(tick) + 4, "text-anchor": "end" });
  }
  for (const rank of new Set([0, 0.25, 0.5, 0.75, 1].map((share) => Math.max(1, Math.round(share * values.length))))) {
    add(svg, "text", rank, { x: x(rank - 1), y: base + 17, "text-anchor": "middle" });
  }
  add(svg, "text", "rank", { x: (left + right) / 2, y: base + 33, "text-anchor": "middle" });
  const points = values.map((value, index) => `${x(index)},${y(value)}`).join(" ");
  add(svg, "polyline", "", { points, fill: "none", stroke: "#2563eb", "stroke-width": 2 });
  values.slice(0, DOTTED_VALUES).forEach((value, index) => add(svg, "circle", "", { cx: x(index), cy: y(value), r: 2.5, fill: "#2563eb" }));
}
