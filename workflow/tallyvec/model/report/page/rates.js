// This shows a word's rate in every slice.
const MILLION = 1e6;
const MOST_RATE_ROWS = 12; // more become columns if they have an order, and are else ranked
const RATE_CHART = { width: 366, height: 150, left: 40, top: 8, base: 128 };
const PALE = 0.3; // opacity
const LONGEST_AXIS_NAME = 22; // characters

const rateText = (rate) => rate.toLocaleString("en", { maximumFractionDigits: rate < 100 ? 1 : 0 });

function addRates(parent, counts, pair) {
  const { names, tokens, documents, fewest_units: fewest } = data.slices;
  const rows = counts.map((count, slice) => {
    const rate = tokens[slice] ? (MILLION * count) / tokens[slice] : 0;
    const isUncertain = count > 0 && Math.min(count, documents[slice]) < fewest;
    return [names[slice], rate, tokens[slice] ? rateText(rate) : "no text", isUncertain ? PALE : 1];
  });
  const table = rows.map(([name, rate], slice) => [selection.text, name, counts[slice], tokens[slice], tokens[slice] ? rate : null]);
  add(parent, "h4", "Uses per million tokens", { class: "muted" });
  if (data.slices.are_ordered && rows.length > MOST_RATE_ROWS) addRateColumns(parent, rows, pair);
  else addRateRows(parent, rows);
  if (rows.some((row) => row.at(-1) === PALE)) addNote(parent, `A pale bar rests on fewer than ${fewest} uses or documents.`);
  if (data.config.slices?.edges && !slices.has_groups) addNote(parent, "A range holds its first edge, and not its second.");
  addDownload(parent, `rates of ${selection.text}`, () => [["word", SIDE_KIND, "count", "tokens", "per_million"], ...table], "Download rates");
}

function addRateRows(parent, rows) {
  if (rows.length > MOST_RATE_ROWS) rows.sort(([, rate], [, other]) => other - rate);
  const table = add(add(parent, "div", "", { id: "rates", class: "small" }), "table");
  addBars(table, rows);
  table.querySelectorAll("div").forEach((bar, row) => (bar.style.opacity = rows[row].at(-1)));
}

function addRateColumns(parent, rows, pair) {
  const { width, height, left, top, base } = RATE_CHART;
  const svg = add(parent, "svg", "", { id: "rates", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The rate in each slice" });
  const readout = addNote(parent, "The two chosen slices are orange. Point at a column for its rate.");
  const highest = Math.max(...rows.map(([, rate]) => rate)) || 1;
  const step = (width - left) / rows.length;
  for (const [value, y] of [[0, base], [highest, top]]) {
    add(svg, "line", "", { x1: left, x2: width, y1: y, y2: y, stroke: "#e5e7eb" });
    add(svg, "text", compact(value), { x: left - 6, y: y + 4, "text-anchor": "end" });
  }
  rows.forEach(([name, rate, shown, opacity], slice) => {
    const x = left + slice * step;
    const length = ((base - top) * rate) / highest;
    add(svg, "rect", "", { x, y: base - length, width: 0.85 * step, height: length, opacity, fill: pair.includes(slice) ? "#e69f00" : "#2563eb" });
    const target = add(svg, "rect", "", { x, y: top, width: step, height: base - top, fill: "transparent" });
    target.onpointerenter = () => (readout.textContent = `${name}: ${shown}`);
  });
  add(svg, "text", shortened(rows[0][0], LONGEST_AXIS_NAME), { x: left, y: height - 6 });
  add(svg, "text", shortened(rows.at(-1)[0], LONGEST_AXIS_NAME), { x: width, y: height - 6, "text-anchor": "end" });
}
