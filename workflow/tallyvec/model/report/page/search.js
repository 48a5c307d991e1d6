// Search boxes, and words that can be clicked.
function connectSearch(box, reveal) {
  box.addEventListener("input", () => {
    select(searchFor(box.value), "typing");
    reveal();
  });
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    if (matchMedia("(pointer: coarse)").matches) box.blur(); // the keyboard covers the result
    select(searchFor(box.value), "word");
    reveal();
  });
  onSelection((cause) => {
    if (cause !== "typing" || box !== document.activeElement) box.value = selection.text;
  });
}

function addWord(parent, word, { marksOffMap = false } = {}) {
  const button = add(parent, "button", lexicon.words[word], { class: "word" });
  if (marksOffMap && !spotOf.has(word)) {
    button.classList.add("off-map");
    button.title = "Not on the map";
  }
  if (word === selection.word) button.setAttribute("aria-current", "true");
  button.onclick = () => selectWord(word, "word");
}

// A row is a word, and perhaps a figure to show beside it.
function addWordList(parent, id, title, rows, options) {
  const column = add(parent, "div");
  add(column, "h4", title, { class: "muted" });
  const list = add(column, "ol", "", { id });
  for (const [word, figure] of rows) {
    const item = add(list, "li");
    addWord(item, word, options);
    if (figure) add(item, "span", figure, { class: "muted" });
  }
  return column;
}

function explainMiss(parent, options) {
  const { min_count: least, max_size: most } = data.config.vocab;
  const size = data.summary.words;
  if (lexicon.stopwords.includes(normalized(selection.text))) {
    add(parent, "p", "It is a stop word, which the run left out.");
  } else if (lexicon.listed < size) {
    add(parent, "p", `Not among the ${whole(lexicon.listed)} most frequent words, which this page lists. ` +
      `If it is spelt rightly, this looks among all ${whole(size)}:`);
    addCommand(parent, "neighbors", [selection.text]);
  } else {
    const rarity = size === most ? `is not among the ${whole(size)} most frequent words`
      : least > 1 ? `occurs fewer than ${least} times` : "is not in the corpus";
    add(parent, "p", `Not in the vocabulary: it is misspelt, or ${rarity}.`);
  }
  const near = nearSpellings(selection.text);
  if (!near.length) return;
  const suggestions = add(parent, "div", "Did you mean", { class: "suggestions" });
  for (const word of near) addWord(suggestions, word, options);
}
