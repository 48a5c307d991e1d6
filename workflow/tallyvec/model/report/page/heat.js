// This draws the heat maps of counts and of PPMI.
const DEEPEST_SHADE = 0.58; // dark text keeps a contrast of 7 to 1 on it
const LIGHTEST_SHADE = 0.04;
const WEIGHTINGS = {
  flat: "Each time counts 1, however far apart they are.",
  harmonic: "Counts are fractions because a context at a distance of d words counts 1/d.",
  linear: "Counts are fractions because a context counts less the farther away it is, in equal steps down from 1.",
};

function showHeatMaps() {
  const { words, counts, ppmi } = data.heat;
  const origin = isImported ? "They were imported, and are fractions if their source weighted them." : WEIGHTINGS[data.config.count.weighting];
  byId("counts-note").textContent = `How often the context was in the word's window. ${origin} ` +
    "Common words have high counts with everything. The shade follows the logarithm.";
  byId("ppmi-note").textContent = isRoot
    ? "The square root of each count, scaled down by how common the two words are. The vectors are made from these."
    : "Positive pointwise mutual information: how many times more often two words meet than chance would have it, in doublings, " +
      "so 1 is twice as often and 3 is eight times. Chance or less is zero. These values include any downsampling, smoothing and shift, and the vectors are made from them.";
  if (isRoot) {
    byId("heat-title").textContent = "Counts beside roots";
    byId("ppmi-title").textContent = "Roots";
  }
  showHeat(byId("counts"), words, counts, Math.log1p, "37, 99, 235");
  showHeat(byId("ppmi"), words, ppmi, (value) => value, "213, 94, 0");
}

function showHeat(table, words, rows, scale, colour) {
  const highest = scale(Math.max(...rows.map((values) => Math.max(...values)))) || 1;
  const readout = add(table.closest("section"), "p", "Choose a cell for its words and value.", { class: "muted small readout", role: "status" });
  table.parentElement.after(readout);
  table.onclick = ({ target }) => target.matches("td") && (readout.textContent = target.title); // a finger sees no tooltip
  table.style.setProperty("--columns", words.length);
  const head = add(table, "tr");
  for (const word of ["", ...words]) add(add(head, "th", "", { title: word }), "span", word);
  rows.forEach((values, i) => {
    const row = add(table, "tr");
    add(row, "th", words[i], { title: words[i] });
    values.forEach((value, j) => {
      const cell = add(row, "td", value ? compact(value) : "·", { title: `${words[i]}, ${words[j]}: ${rounded(value)}` });
      const shade = LIGHTEST_SHADE + ((DEEPEST_SHADE - LIGHTEST_SHADE) * scale(value)) / highest;
      cell.style.background = `rgba(${colour}, ${shade})`;
    });
  });
}
