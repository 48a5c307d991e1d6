// This shows two slices side by side: what changed, what is typical of each, and the selected word in both.
const slices = data.slices;
const SIDES = ["a", "b"];
const SIDE_KIND = slices?.has_groups ? "group" : "slice";

const chosenPair = () => selection.pair ?? slices.first_pair;
const namesOf = (pair) => pair.map((slice) => slices.names[slice]);
const keyOf = (pair) => pair.join(",");
const revealSliceWord = () => byId("slice-word").scrollIntoView({ block: "nearest" });

// Leads from another section to a word's card, which may be taller than the window.
function goToSliceWord(word) {
  select({ ...(word === selection.word ? {} : { word, text: lexicon.words[word] }), section: "slices" }, "choice");
  byId("slice-word").scrollIntoView();
  byId("slice-selected").focus({ preventScroll: true });
}

// Returns a word's entry for each slice, from a table that holds only some words.
function entriesOf({ words, by_slice: bySlice }, word, wanted) {
  const place = words.indexOf(word);
  return place < 0 ? null : wanted.map((slice) => bySlice[slice][place]);
}

function showSlices() {
  const filled = slices.tokens.filter(Boolean).length;
  const isComparable = slices.compared.length > 1;
  byId("slices").hidden = false;
  if (slices.has_groups) byId("slices").querySelector("h2").textContent = "Groups";
  byId("pair").hidden = !isComparable;
  byId("slices-note").textContent = slices.has_groups ? `${counted(slices.names.length, "group")} of documents, chosen by their fields.`
    : `${counted(slices.names.length, "slice")}, by ${data.config.slices.by}. ` + (
    !isComparable ? "It takes two that hold text to compare."
      : slices.compared.length < filled ? `This page compares ${slices.compared.length} of them; tallyvec report --slice chooses others.` : "");
  SIDES.forEach(connectSliceMenu);
  connectSearch(byId("slice-search"));
  onSelection((cause) => {
    keepingFocus(byId("slices"), byId("slice-selected"), () => {
      if (isComparable) showPair();
      showSliceWord(isComparable);
    });
    if (selection.section === "slices" && ["typing", "choice"].includes(cause)) revealSliceWord();
  });
}

function connectSliceMenu(letter, side) {
  const menu = byId(`slice-${letter}`);
  for (const slice of slices.compared) add(menu, "option", slices.names[slice], { value: slice });
  menu.onchange = () => {
    const slice = Number(menu.value);
    const before = chosenPair();
    select({ pair: slice === before[1 - side] ? before.toReversed() : before.with(side, slice), section: "slices" }, "menu");
  };
}

function showPair() {
  const pair = chosenPair();
  const [rankings, note] = [byId("rankings"), byId("rankings-note")];
  SIDES.forEach((letter, side) => (byId(`slice-${letter}`).value = pair[side]));
  byId("pair-note").replaceChildren();
  for (const slice of pair) {
    const range = slices.ranges[slice] && `(${slices.ranges[slice]}) `;
    const size = `${counted(slices.tokens[slice], "token")} in ${counted(slices.documents[slice], "document")}`;
    addTerm(byId("pair-note"), slices.names[slice], `${range}holds ${size}.`);
  }
  rankings.replaceChildren();
  note.replaceChildren();
  showChanges(rankings, note, pair);
  showKeywords(rankings, note, pair);
}

// A row is a word and its figures, which stand under `headings`.
function addRanking(parent, id, title, headings, rows) {
  const column = addWordList(parent, id, title, rows.map(([word]) => [word]));
  const addFigures = (line, figures) => figures.forEach((figure) => add(line, "span", figure, { class: "muted" }));
  column.className = "ranking";
  column.querySelectorAll("li").forEach((item, rank) => addFigures(item, rows[rank].slice(1)));
  if (rows.length) addFigures(column.insertBefore(add(column, "div", "", { class: "headings" }), byId(id)), ["word", ...headings]);
  return column;
}

function showSliceWord(isComparable) {
  const { word, text } = selection;
  const details = byId("slice-details");
  byId("slice-selected").textContent = text || "Choose a word";
  details.replaceChildren();
  if (!text) return void add(details, "p", "Click one in a list, or search for it.", { class: "muted" });
  if (word === null) return explainMiss(details);

  const counts = entriesOf(slices.counts, word, [...slices.names.keys()]);
  const neighbors = isComparable && entriesOf(slices.neighbors, word, chosenPair());
  if (isComparable) {
    showWordChange(details, word, chosenPair());
    showWordKeyness(details, word, chosenPair());
  }
  if (neighbors) showSliceNeighbors(details, neighbors, counts);
  if (counts) addRates(details, counts, chosenPair());
  if (!counts) addNote(details, "This page lacks this rare word's rates and neighbours.");
  else if (isComparable && !neighbors) addNote(details, "This page lacks this rare word's neighbours.");
  if (!slices.has_documents || slices.has_groups) return;
  addNote(details, neighbors ? "For the rates' 95% intervals:" : "For its neighbours in each slice, and its rates with 95% intervals:");
  addCommand(details, "trend", [text]);
}

function showSliceNeighbors(parent, neighbors, counts) {
  const columns = add(parent, "div", "", { class: "sides" });
  chosenPair().forEach((slice, side) => {
    const rows = neighbors[side].map((word) => [word]);
    const column = addWordList(columns, `near-${SIDES[side]}`, `Neighbours in ${slices.names[slice]}`, rows);
    column.querySelectorAll("button").forEach((button, rank) => {
      if (slices.neighbors.words.includes(neighbors[side][rank])) return;
      button.classList.add("off-map");
      button.title = "This page lacks its neighbours";
    });
    const count = counts[slice];
    const reason = count < data.config.vocab.min_count ? "too rare to have neighbours" : "but with no neighbours";
    addNote(column, !count ? "Absent here." : `${counted(count, "use")}${rows.length ? "" : `, ${reason}`}.`);
  });
  if (columns.querySelector(".off-map")) addNote(parent, "° A rare word, whose own neighbours this page lacks.");
  if (neighbors.flat().length) addDownload(parent, `neighbours of ${selection.text}`, () => neighborTable(neighbors), "Download neighbours");
}

function neighborTable(neighbors) {
  const rows = namesOf(chosenPair()).flatMap((name, side) => neighbors[side].map((word, rank) => [selection.text, name, rank + 1, lexicon.words[word]]));
  return [["word", SIDE_KIND, "rank", "neighbour"], ...rows];
}
