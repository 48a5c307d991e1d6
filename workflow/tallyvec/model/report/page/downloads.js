// This saves the page's tables as CSV files, in the form of the command line's: with a byte-order mark, so that Excel
// reads them as UTF-8, and with an apostrophe before text that a spreadsheet would take for a formula.
const FORMULA_START = /^(?=[-=+@\t\r＝＋－＠])/;
const LONGEST_FILE_NAME = 60; // characters, of up to 4 bytes each
const DOWNLOAD_STARTS_WITHIN = 60_000; // milliseconds

const csvCell = (cell) => (typeof cell === "string" ? `"${cell.replace(FORMULA_START, "'").replaceAll('"', '""')}"` : cell ?? "");

function saveTable(name, rows) {
  const lines = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv;charset=utf-8" }));
  link.download = `${[...name.replace(/[^\p{L}\p{M}\p{N}]+/gu, "-")].slice(0, LONGEST_FILE_NAME).join("")}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_STARTS_WITHIN);
}

// `table` returns the header and the rows. It is called only when the reader asks for the file.
function addDownload(parent, name, table, label = "Download CSV") {
  const button = add(parent, "button", label, { class: "download", "aria-label": `${label}: ${name}` });
  button.onclick = () => saveTable(name, table());
}

function showRunDownloads() {
  const { heat, map, summary, singular_values: values } = data;
  const matrix = (rows) => () => [["word", ...heat.words], ...rows.map((row, at) => [heat.words[at], ...row])];
  const lists = (header, bySpot) => () => [
    header,
    ...bySpot.flatMap((list, spot) => list.map(([other, score]) => [lexicon.words[map.words[spot]], lexicon.words[other], score])),
  ];
  addDownload(byId("map-downloads"), "map", mapTable, "Download the map");
  addDownload(byId("map-downloads"), "neighbours", lists(["word", "neighbour", "cosine"], map.neighbors), "Download all its neighbours");
  addDownload(byId("map-downloads"), "collocates", lists(["word", "collocate", "logdice"], map.collocates), "Download all its collocates");
  addDownload(byId("counts-download"), "counts", matrix(heat.counts));
  addDownload(byId("ppmi-download"), isRoot ? "roots" : "ppmi", matrix(heat.ppmi));
  addDownload(byId("spectrum-download"), "singular values", () => [["rank", "value"], ...values.map((value, at) => [at + 1, value])]);
  addDownload(byId("stages-download"), "stages", () => [["stage", "seconds"], ...Object.entries(summary.seconds)]);
}

function mapTable() {
  const { words, points, clusters } = data.map;
  const clusterOf = new Map(clusters.flatMap((spots, cluster) => spots.map((spot) => [spot, cluster + 1])));
  const rows = words.map((word, spot) => [lexicon.words[word], lexicon.counts?.[word], clusterOf.get(spot), ...points[spot]]);
  return [["word", "count", "cluster", "x", "y"], ...rows];
}
