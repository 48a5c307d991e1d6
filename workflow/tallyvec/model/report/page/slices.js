// This shows two slices side by side: what changed, what is typical of each, and the selected word in both.
const slices = data.slices;
const SIDES = ["a", "b"];
const HIGHEST_Q = 0.05;
const SIDE_KIND = slices?.has_groups ? "group" : "slice";

const chosenPair = () => selection.pair ?? slices.first_pair;
const namesOf = (pair) => pair.map((slice) => slices.names[slice]);
const keyOf = (pair) => pair.join(",");
const revealSliceWord = () => byId("slice-word").scrollIntoView({ block: "nearest" });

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
  const size = (slice) => `${counted(slices.tokens[slice], "token")} in ${counted(slices.documents[slice], "document")}`;
  SIDES.forEach((letter, side) => (byId(`slice-${letter}`).value = pair[side]));
  byId("pair-note").textContent = `${size(pair[0])}, against ${size(pair[1])}.`;
  rankings.replaceChildren();
  note.replaceChildren();
  showChanges(rankings, note, pair);
  [pair, pair.toReversed()].forEach((sides, side) => {
    const rows = slices.keywords[keyOf(sides)].map(([word, score]) => [word, rateText(score)]);
    addWordList(rankings, `keywords-${SIDES[side]}`, `Keywords of ${slices.names[sides[0]]}`, rows);
  });
  addNote(note, `A keyword is more frequent in one ${SIDE_KIND} than in the other. The figure is its log-likelihood.`);
}

function showChanges(rankings, note, pair) {
  const found = slices.changes[keyOf(pair)] ?? slices.changes[keyOf(pair.toReversed())];
  const rows = (found?.rows ?? []).map(([word, excess, q]) => [word, `${excess.toFixed(2)}, q ${q ? q.toFixed(3) : "< 0.001"}`]);
  const column = addWordList(rankings, "changes", "Changed most in use", rows);
  column.querySelectorAll("li").forEach((item, rank) => item.classList.toggle("doubtful", found.rows[rank][2] > HIGHEST_Q));
  if (!found) {
    addNote(column, "This pair was not tested, to keep the report quick. This tests it:");
    addCommand(column, "changes", namesOf(pair));
  } else if (found.refusal) {
    addNote(column, found.refusal);
  } else {
    addNote(note, `Of ${whole(found.tested)} words tested. The first figure is the excess: the cosine distance between a word's uses in ` +
      `the two ${SIDE_KIND}s, less the part that chance could explain. A grey word has a q above ${HIGHEST_Q}: its change may be chance.`);
  }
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
  if (neighbors) showSliceNeighbors(add(details, "div", "", { class: "sides" }), neighbors, counts);
  if (counts) addRates(details, counts, chosenPair());
  if (!slices.has_documents || slices.has_groups) return void (counts || addNote(details, "This page lacks this rare word's rates and neighbours."));
  const lacking = !counts ? "This page lacks this rare word's rates and neighbours. For them:"
    : !neighbors ? "For its neighbours in each slice, and the rates' 95% intervals:" : "For the rates' 95% intervals:";
  addNote(details, lacking);
  addCommand(details, "trend", [text]);
}

function showSliceNeighbors(parent, neighbors, counts) {
  chosenPair().forEach((slice, side) => {
    const rows = neighbors[side].map((word) => [word]);
    const column = addWordList(parent, `near-${SIDES[side]}`, `Neighbours in ${slices.names[slice]}`, rows);
    const count = counts[slice];
    const reason = count < data.config.vocab.min_count ? "too rare to have neighbours" : "but with no neighbours";
    addNote(column, !count ? "Absent here." : `${counted(count, "use")}${rows.length ? "" : `, ${reason}`}.`);
  });
}
