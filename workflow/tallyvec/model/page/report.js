"use strict";
// Words come from the corpus, so they reach the page only as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const whole = (value) => value.toLocaleString("en");
const compact = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: value < 100 ? 2 : 3 });
const percent = (share) => `${Number((100 * share).toPrecision(3))}%`;
const isRoot = data.config.ppmi.transform === "root";
const FONT = getComputedStyle(document.body).fontFamily;

function add(parent, tag, text = "", attributes = {}) {
  const element = document.createElementNS(parent.namespaceURI, tag);
  element.textContent = text;
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

function showFigures({ summary, config }) {
  byId("source").textContent = `${config.corpus.dataset ?? config.corpus.paths.map((entry) => entry.path ?? entry).join(", ")} → ${config.output}`;
  const figures = {
    Files: whole(summary.files), Documents: whole(summary.documents), Tokens: whole(summary.tokens),
    "Distinct tokens": whole(summary.distinct_tokens), "Skipped records": whole(summary.skipped_records),
    Vocabulary: whole(summary.words), "Tokens covered": percent(summary.coverage),
    "Non-zero counts": whole(summary.counts_nnz), [isRoot ? "Non-zero roots" : "Non-zero PPMI"]: whole(summary.ppmi_nnz), Dimensions: whole(summary.dims),
  };
  for (const [name, value] of Object.entries(figures)) {
    const card = add(byId("figures"), "div");
    add(card, "dt", name);
    add(card, "dd", value);
  }
  byId("settings").textContent = JSON.stringify({ ...config, versions: summary.versions }, null, 2);
}

function showStages(seconds) {
  const times = Object.values(seconds);
  byId("total-time").textContent = `${times.reduce((a, b) => a + b).toFixed(1)} s in all, when each stage was last computed.`;
  for (const [name, time] of Object.entries(seconds)) {
    const row = add(byId("stages"), "tr");
    add(row, "td", name);
    add(row, "td", `${time.toFixed(2)} s`);
    add(add(row, "td"), "div").style.width = `${(100 * time) / Math.max(...times)}%`;
  }
}

function showSpectrum(values, accuracy) {
  byId("accuracy").textContent = `Accuracy reached: each is within ${percent(accuracy)} of a true singular value.`;
  const svg = byId("spectrum"), power = 10 ** Math.floor(Math.log10(values[0]));
  const step = power * (values[0] / power > 5 ? 2 : values[0] / power > 2 ? 1 : 0.5), top = Math.ceil(values[0] / step) * step;
  const x = (rank) => 50 + (455 * rank) / Math.max(1, values.length - 1), y = (value) => 185 - (175 * value) / top;
  for (let tick = 0; tick < top + step / 2; tick += step) {
    add(svg, "line", "", { x1: 50, x2: 505, y1: y(tick), y2: y(tick), stroke: "#e5e7eb" });
    add(svg, "text", compact(tick), { x: 42, y: y(tick) + 4, "text-anchor": "end" });
  }
  for (const rank of new Set([0, 1, 2, 3, 4].map((n) => Math.max(1, Math.round((n * values.length) / 4))))) {
    add(svg, "text", rank, { x: x(rank - 1), y: 202, "text-anchor": "middle" });
  }
  add(svg, "text", "rank", { x: 277, y: 218, "text-anchor": "middle" });
  const points = values.map((value, rank) => `${x(rank)},${y(value)}`).join(" ");
  add(svg, "polyline", "", { points, fill: "none", stroke: "#2563eb", "stroke-width": 2 });
  values.slice(0, 10).forEach((value, rank) => add(svg, "circle", "", { cx: x(rank), cy: y(value), r: 2.5, fill: "#2563eb" }));
}

function showHeat(table, words, rows, scale, colour) {
  const highest = scale(Math.max(...rows.flat())) || 1, head = add(table, "tr");
  for (const word of ["", ...words]) add(add(head, "th"), "span", word);
  rows.forEach((values, i) => {
    const row = add(table, "tr");
    add(row, "th", words[i]);
    values.forEach((value, j) => {
      const shade = scale(value) / highest;
      const cell = add(row, "td", value ? compact(value) : "·", { title: `${words[i]}, ${words[j]}: ${value}` });
      cell.style.background = `rgba(${colour}, ${0.04 + 0.96 * shade})`;
      cell.style.color = shade > 0.65 ? "#fff" : "inherit";
    });
  });
}

function showMap({ words, counts, points, neighbors, method }) {
  const canvas = byId("map"), pen = canvas.getContext("2d"), indexOf = new Map(words.map((word, i) => [word, i]));
  const view = { x: 0, y: 0, zoom: 1 };
  let selected = -1, drag = null, labels = [];
  byId("map-note").textContent = `${whole(words.length)} frequent words, laid out by ${method}. Scroll to zoom and drag to move. ` +
    "Neighbours are by cosine in all dimensions, over the whole vocabulary.";
  for (const word of words) add(byId("map-words"), "option", "", { value: word });

  const scale = () => [0.44 * canvas.clientWidth * view.zoom, 0.46 * canvas.clientHeight * view.zoom];
  function place(i) {
    const [sx, sy] = scale();
    return [canvas.clientWidth / 2 + (points[i][0] - view.x) * sx, canvas.clientHeight / 2 - (points[i][1] - view.y) * sy];
  }

  function draw() {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    canvas.dataset.zoom = view.zoom;
    const near = selected < 0 ? [] : neighbors[selected].map(([word]) => indexOf.get(word)).filter((i) => i !== undefined);
    const marked = selected < 0 ? [] : [selected, ...near];
    pen.strokeStyle = "#fdba74";
    for (const i of near) { pen.beginPath(); pen.moveTo(...place(selected)); pen.lineTo(...place(i)); pen.stroke(); }
    const visible = [...new Set([...marked, ...words.keys()])].map((i) => [i, ...place(i)])
      .filter(([, x, y]) => x > 0 && y > 0 && x < width && y < height);
    for (const [i, x, y] of visible.toReversed()) {
      pen.fillStyle = marked.includes(i) ? "#c2410c" : "#a9c3f5";
      pen.beginPath(); pen.arc(x, y, marked.includes(i) ? 3.5 : 2, 0, 2 * Math.PI); pen.fill();
    }
    labels = [];
    for (const [i, x, y] of visible) {  // more frequent words get the room first
      pen.font = `${marked.includes(i) ? "bold 14px" : "12px"} ${FONT}`;
      const text = words[i].slice(0, 40), length = pen.measureText(text).width;
      const isFree = (box) => box.right < width && !labels.some((other) =>
        box.left < other.right + 4 && other.left < box.right + 4 && Math.abs(box.y - other.y) < 15);
      const offsets = marked.includes(i) || visible.length < 300 ? [[5, 0], [-5 - length, 0], [5, 15], [5, -15]] : [[5, 0]];
      const box = offsets.map(([dx, dy]) => ({ i, left: x + dx, right: x + dx + length, y: y + dy })).find(isFree);
      if (!box) continue;
      labels.push(box);
      pen.fillStyle = marked.includes(i) ? "#9a3412" : "#374151";
      pen.fillText(text, box.left, box.y + 4);
    }
  }

  function select(i, centre) {
    selected = i;
    byId("selected").textContent = i < 0 ? "Neighbours" : words[i];
    byId("selected-note").textContent = i < 0 ? "Click a word, or search for one." : `Occurrences: ${whole(counts[i])}`;
    byId("neighbors").replaceChildren();
    for (const [word, cosine] of neighbors[i] ?? []) {
      const item = add(byId("neighbors"), "li"), isShown = indexOf.has(word);
      const name = add(item, isShown ? "button" : "span", word);
      if (isShown) name.onclick = () => select(indexOf.get(word), true);
      add(item, "span", cosine.toFixed(2), { class: "muted" });
    }
    if (centre && words.length > 50) Object.assign(view, { x: points[i][0], y: points[i][1], zoom: Math.max(view.zoom, 6) });
    draw();
  }

  function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const before = scale();
    view.zoom = Math.min(500, Math.max(0.5, view.zoom * factor));
    view.x += (x - canvas.clientWidth / 2) * (1 / before[0] - 1 / scale()[0]);
    view.y -= (y - canvas.clientHeight / 2) * (1 / before[1] - 1 / scale()[1]);
    draw();
  }

  function wordAt(x, y) {
    const label = labels.find((box) => box.left <= x && x <= box.right && Math.abs(y - box.y) < 8);
    const distances = words.map((_, i) => Math.hypot(place(i)[0] - x, place(i)[1] - y)), least = Math.min(...distances);
    return label ? label.i : least < 12 ? distances.indexOf(least) : -1;
  }

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
  }, { passive: false });
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { x: event.offsetX, y: event.offsetY, from: { ...view } };
  };
  canvas.onpointermove = (event) => {
    if (!drag) return;
    view.x = drag.from.x - (event.offsetX - drag.x) / scale()[0];
    view.y = drag.from.y + (event.offsetY - drag.y) / scale()[1];
    draw();
  };
  canvas.onpointerup = (event) => {
    if (drag && Math.hypot(event.offsetX - drag.x, event.offsetY - drag.y) < 4) select(wordAt(event.offsetX, event.offsetY));
    drag = null;
  };
  byId("search").oninput = ({ target }) => {
    const { normalize = "nfc", lowercase } = data.config.tokenize;
    const typed = target.value.normalize(normalize.toUpperCase()).trim();
    const lowered = lowercase === "turkish" ? typed.toLocaleLowerCase("tr") : typed.toLowerCase();
    const found = indexOf.get(typed) ?? indexOf.get(lowered) ?? -1;
    select(found, found >= 0);
    if (typed && found < 0) byId("selected-note").textContent = "Not on this map. tallyvec neighbors knows every word.";
  };
  byId("zoom-in").onclick = () => zoom(1.6);
  byId("zoom-out").onclick = () => zoom(1 / 1.6);
  byId("reset").onclick = () => { Object.assign(view, { x: 0, y: 0, zoom: 1 }); byId("search").value = ""; select(-1); };
  addEventListener("resize", draw);
  draw();
}

// Where no font has a script, the browser draws the same box for every character of it.
function checkFonts(words, advice) {
  const pen = document.createElement("canvas").getContext("2d");
  const picture = (char) => { pen.clearRect(0, 0, 60, 60); pen.font = `32px ${FONT}`; pen.fillText(char, 5, 40); return pen.canvas.toDataURL(); };
  const samples = [[/\p{Script=Hangul}/u, "Hangul", "가", "한"], [/\p{Script=Han}/u, "Chinese characters", "中", "文"]];
  const lacking = samples.filter(([script, , one, other]) => words.some((word) => script.test(word)) && picture(one) === picture(other));
  byId("font-notice").hidden = !lacking.length;
  byId("font-notice").textContent = `No font on this computer has ${lacking.map((sample) => sample[1]).join(" or ")}. ${advice}.`;
}

if (isRoot) {
  byId("heat-title").textContent = "Counts beside roots";
  byId("heat-note").textContent = "the root transform scales that away";
  byId("ppmi").caption.textContent = "Roots";
}
showFigures(data);
showStages(data.summary.seconds);
showSpectrum(data.singular_values, data.summary.accuracy);
showHeat(byId("counts"), data.heat.words, data.heat.counts, Math.log1p, "37, 99, 235");
showHeat(byId("ppmi"), data.heat.words, data.heat.ppmi, (value) => value, "194, 65, 12");
showMap(data.map);
checkFonts(data.map.words, data.font_advice);
