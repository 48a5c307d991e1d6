// The panel beside the map shows the selected word's count, neighbours and collocates, or why there are none.
const MARKING = { marksOffMap: true };

function showPanel() {
  const { word, text } = selection;
  const [note, lists] = [byId("selected-note"), byId("lists")];
  byId("selected").textContent = text || "Choose a word";
  note.replaceChildren();
  lists.replaceChildren();
  if (!text) add(note, "p", "Click one on the map, or search for it.", { class: "muted" });
  else if (word === null) explainMiss(note, MARKING);
  else if (spotOf.has(word)) showMapWord(note, lists, word);
  else showWordOffMap(note, lists, word);
  if (byId("explorer").querySelector(".off-map")) addNote(lists, "° Not on the map, which holds only frequent words.");
  if (word !== null && data.slices) {
    const button = add(add(lists, "p"), "button", `See it in the ${SIDE_KIND}s`, { id: "to-slices", class: "word" });
    button.onclick = () => goToSliceWord(word);
  }
}

const occurrences = (word) => (lexicon.counts ? `Occurs ${counted(lexicon.counts[word], "time")}.` : "");

function showMapWord(note, lists, word) {
  const spot = spotOf.get(word);
  const shown = (rows, decimals) => rows.map(([other, score]) => [other, score.toFixed(decimals)]);
  add(note, "p", occurrences(word), { class: "muted" });
  addWordList(lists, "neighbors", "Neighbours", shown(data.map.neighbors[spot], 2), MARKING);
  addWordList(lists, "collocates", "Collocates", shown(data.map.collocates[spot], 2), MARKING);
  if (!data.map.neighbors[spot].length) addNote(lists, "No word is near it: its best cosines are 0, as in a very small corpus.");
  addNote(lists, "Neighbours are used like it, by the cosine of their vectors. Collocates are used beside it, by logDice.");
}

function showWordOffMap(note, lists, word) {
  const landmarks = landmarksOf(word);
  const lacksVector = word < lexicon.listed && !landmarks.length;
  const reason = lacksVector ? "its contexts give it no vector" : "it is too rare";
  add(note, "p", `${occurrences(word)} In the vocabulary, but not on the map: ${reason}.`, { class: "muted" });
  if (!lacksVector) {
    if (landmarks.length) addWordList(lists, "neighbors", "Its nearest words on the map", landmarks.map((other) => [other]));
    addNote(lists, "Its neighbours among all words:");
    addCommand(lists, "neighbors", [lexicon.words[word]]);
  }
  addNote(lists, "Its collocates:");
  addCommand(lists, "collocates", [lexicon.words[word]]);
}
