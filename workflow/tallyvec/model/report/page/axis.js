// This plots words' scores on the user's axis through the slices or groups, each with its 95% interval.
const axis = data.axis;
const AXIS_PLOT = { width: 366, left: 44, top: 18, height: 120, row: 14 };
const MOVERS = 6; // words that are plotted if the user named none
const MOST_NAMED_TICKS = 4;
const MOST_NAMED_UNSCORED = 3;
const MOST_LARGE_POINTS = 40;
const AXIS_COLOR = "#2563eb";

const poleName = (words) => shortened(words.join(", "), LONGEST_AXIS_NAME);
const scoreText = ([score, low, high]) =>
  score === null ? "no score" : score.toFixed(2) + (low === null ? ", no interval" : ` (${low.toFixed(2)} to ${high.toFixed(2)})`);

function showAxis() {
  const section = add(document.body, "section", "", { id: "axis" });
  byId("slices").after(section);
  add(section, "h2", "Axis");
  add(section, "p", `A word's score is its cosine with the axis from “${axis.negative.join(", ")}” (below 0) to “${axis.positive.join(", ")}” ` +
    `(above 0), both in that ${SIDE_KIND}. A bar is a 95% interval, and a hollow point has too little text for one. ` +
    "With few uses a score is too near 0. A word has no score where it is too rare.", { class: "muted" });
  const scored = [...slices.names.keys()].filter((slice) => Object.values(axis.scores).some((rows) => rows[slice][0] !== null));
  explainUnscored(section, scored);
  if (!scored.length) return;
  const pair = scoredPair(scored);
  const words = axis.named.length ? axis.named : movers(pair);
  if (!axis.named.length) {
    addNote(section, `${words.length ? `Of ${whole(Object.keys(axis.scores).length)} words, these differ most between ` +
      `${namesOf(pair).join(" and ")}. Among so many, some will by chance. ` : ""}tallyvec report --words names the words to plot.`);
  }
  const plots = add(section, "div", "", { id: "axis-plots" });
  const reach = reachOf(words);
  for (const word of words) {
    const plot = add(plots, "div");
    add(add(plot, "h3"), "button", lexicon.words[word], { class: "word" }).onclick = () => goToSliceWord(word);
    addAxisPlot(plot, word, reach);
  }
  addDownload(section, "axis", () => [
    ["word", SIDE_KIND, "score", "low", "high"],
    ...Object.entries(axis.scores).flatMap(([word, rows]) => rows.map((row, slice) => [lexicon.words[word], slices.names[slice], ...row])),
  ], "Download all the scores");

  const card = add(byId("slice-word"), "div", "", { id: "word-on-axis" });
  onSelection(() => showWordOnAxis(card, selection.word));
}

function explainUnscored(section, scored) {
  const names = slices.names.filter((_, slice) => !scored.includes(slice));
  if (!names.length) return;
  const where = names.length > MOST_NAMED_UNSCORED ? `${whole(names.length)} of the ${counted(slices.names.length, SIDE_KIND)}` : names.join(" or ");
  add(section, "p", `No word has a score in ${where}. A score needs every word of the axis to be frequent enough there.`, { class: "notice" });
}

function showWordOnAxis(card, word) {
  card.replaceChildren();
  if (word === null) return;
  add(card, "h4", "On the axis", { class: "muted" });
  if (word in axis.scores) return addAxisPlot(card, word, reachOf([word]));
  addNote(card, "This page lacks its scores. For them:");
  const operands = [axis.positive.join(","), axis.negative.join(","), lexicon.words[word]];
  for (const flag of slices.has_groups ? chosenPair().map(sliceFlag) : ["--trend"]) addCommand(card, "axis", operands, [flag]);
}

// Returns the page's first pair, or else the first and the last side that have scores. A side may lack a word of the axis.
function scoredPair(scored) {
  const first = slices.first_pair.filter((slice) => scored.includes(slice));
  return first.length === 2 ? first : scored.length > 1 ? [scored[0], scored.at(-1)] : [];
}

// Returns the words whose intervals in a pair lie furthest apart. Those without intervals come last, by their scores.
function movers(pair) {
  const poles = [...axis.positive, ...axis.negative];
  const found = Object.entries(axis.scores).flatMap(([word, rows]) => {
    const ends = pair.map((slice) => rows[slice]).filter(([score]) => score !== null);
    if (ends.length < 2 || poles.includes(lexicon.words[word])) return [];
    const [[a, lowA, highA], [b, lowB, highB]] = ends;
    const isRough = lowA === null || lowB === null;
    return [{ word: Number(word), isRough, gap: isRough ? Math.abs(a - b) : Math.max(lowA - highB, lowB - highA) }];
  });
  return found.sort((one, other) => one.isRough - other.isRough || other.gap - one.gap).slice(0, MOVERS).map(({ word }) => word);
}

// Returns the round score at which the plots of some words end, on both sides of 0.
function reachOf(words) {
  const furthest = words.flatMap((word) => axis.scores[word].flat()).reduce((most, score) => Math.max(most, Math.abs(score)), 0);
  return Math.max(1, Math.ceil(10 * furthest)) / 10;
}

function addAxisPlot(parent, word, reach) {
  const rows = axis.scores[word];
  if (rows.every(([score]) => score === null)) return void addNote(parent, `It has no score in any ${SIDE_KIND}.`);
  const plot = add(parent, "div", "", { class: "axis-plot" });
  if (!slices.are_ordered) return addScoreRows(plot, rows, reach);
  const svg = add(plot, "svg", "", { role: "img", "aria-label": `The scores of ${lexicon.words[word]} on the axis` });
  drawScoreLine(svg, rows, reach, addNote(parent, `Point at or tap a ${SIDE_KIND} for its score.`));
}

// `place` turns a score into a point.
function drawScore(svg, [score, low, high], place, radius) {
  if (score === null) return;
  if (low !== null) add(svg, "polyline", "", { points: [place(low), place(high)].join(" "), stroke: AXIS_COLOR, "stroke-width": radius / 2, opacity: 0.55 });
  const [cx, cy] = place(score);
  add(svg, "circle", "", { cx, cy, r: radius, stroke: AXIS_COLOR, fill: low === null ? "#fff" : AXIS_COLOR });
}

// Ordered slices run from left to right.
function drawScoreLine(svg, rows, reach, readout) {
  const { width, left, top, height } = AXIS_PLOT;
  const step = (width - left) / rows.length;
  const x = (slice) => left + (slice + 0.5) * step;
  const y = (score) => top + (height * (reach - score)) / (2 * reach);
  const below = top + height + 32;
  svg.setAttribute("viewBox", `0 0 ${width} ${below + 6}`);
  for (const score of [-reach, 0, reach]) {
    add(svg, "line", "", { x1: left, x2: width, y1: y(score), y2: y(score), stroke: score ? "#e5e7eb" : "#9ca3af" });
    add(svg, "text", score, { x: left - 6, y: y(score) + 4, "text-anchor": "end" });
  }
  add(svg, "text", `↑ ${poleName(axis.positive)}`, { x: left + 2, y: top - 5 });
  add(svg, "text", `↓ ${poleName(axis.negative)}`, { x: left + 2, y: top + height + 14 });
  if (rows.length <= MOST_NAMED_TICKS) {
    slices.names.forEach((name, slice) => add(svg, "text", shortened(name, Math.floor(step / 7.5)), { x: x(slice), y: below, "text-anchor": "middle" }));
  } else {
    add(svg, "text", shortened(slices.names[0], LONGEST_AXIS_NAME), { x: left, y: below });
    add(svg, "text", shortened(slices.names.at(-1), LONGEST_AXIS_NAME), { x: width, y: below, "text-anchor": "end" });
  }
  const points = rows.flatMap(([score, low], slice) => (low === null ? [] : [[x(slice), y(score)]]));
  add(svg, "polyline", "", { points: points.join(" "), fill: "none", stroke: AXIS_COLOR });
  rows.forEach((row, slice) => drawScore(svg, row, (score) => [x(slice), y(score)], rows.length > MOST_LARGE_POINTS ? 1.5 : 4));
  rows.forEach((row, slice) => {
    const target = add(svg, "rect", "", { x: left + slice * step, y: top, width: step, height, fill: "transparent" });
    target.onpointerenter = () => (readout.textContent = `${slices.names[slice]}: ${scoreText(row)}`);
  });
}

// Groups, and slices without an order, have a row each.
function addScoreRows(parent, rows, reach) {
  const { width, row: height } = AXIS_PLOT;
  const place = (score) => [width / 2 + ((width / 2 - 6) * score) / reach, height / 2];
  const addCaption = (...texts) => {
    const caption = add(parent, "div", "", { class: "caption muted small" });
    for (const text of texts) add(caption, "span", text);
  };
  addCaption(`← ${poleName(axis.negative)}`, `${poleName(axis.positive)} →`);
  rows.forEach((row, slice) => {
    addCaption(slices.names[slice], scoreText(row));
    const svg = add(parent, "svg", "", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true });
    add(svg, "polyline", "", { points: [place(-reach), place(reach)].join(" "), stroke: "#e5e7eb" });
    add(svg, "line", "", { x1: width / 2, x2: width / 2, y1: 0, y2: height, stroke: "#9ca3af" });
    drawScore(svg, row, place, 4);
  });
}
