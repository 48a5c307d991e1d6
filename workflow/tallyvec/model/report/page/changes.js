// This shows which words' use differs most between the two chosen sides, and where any word stands among them.
const changesOf = (pair) => slices.changes[keyOf(pair)] ?? slices.changes[keyOf(pair.toReversed())];
const rankingOf = (found) => [...found.rows, ...found.further_rows];
const probabilityText = (value) => (value < 0.001 ? "< 0.001" : value.toFixed(3));

// The data has each pair once, with the earlier side first.
function changeOf([word, excess, q, distance, p, ...documents], pair) {
  return { word, excess, q, distance, p, documents: pair[0] < pair[1] ? documents : documents.toReversed() };
}

function showChanges(rankings, notes, pair) {
  const found = changesOf(pair);
  const changes = (found?.rows ?? []).map((row) => changeOf(row, pair));
  const rows = changes.map(({ word, excess, q }) => [word, excess.toFixed(2), probabilityText(q)]);
  const column = addRanking(rankings, "changes", "Changed most in use", ["excess", "q"], rows);
  if (!found) {
    addNote(column, "This pair was not tested, to keep the report quick. This tests it:");
    return addCommand(column, "changes", namesOf(pair));
  }
  if (found.refusal) return void addNote(column, found.refusal);

  const { highest_q: highest } = slices;
  const held = rankingOf(found).length;
  column.querySelectorAll("li").forEach((item, rank) => item.classList.toggle("doubtful", changes[rank].q > highest));
  const label = held < found.tested ? `Download the first ${whole(held)}` : `Download all ${whole(held)}`;
  addDownload(column, `changes ${namesOf(pair).join(" vs ")}`, () => changeTable(found, pair), label);
  addTerm(notes, "Excess", `is how far apart a word's contexts are in the two ${SIDE_KIND}s: their cosine distance, less the part that ` +
    "chance could explain. 0 is no change, and 1 or more is contexts with nothing in common.");
  addTerm(notes, "q", `is the p-value, adjusted for the ${whole(found.tested)} words tested. Of the words with a q of ${highest} or less ` +
    `(here ${whole(found.significant)}), at most about ${percent(highest)} are expected to be there by chance. A grey word has a higher q.`);
}

function changeTable(found, pair) {
  const rows = rankingOf(found).map((row) => {
    const { word, excess, distance, p, q, documents } = changeOf(row, pair);
    return [lexicon.words[word], excess, distance, p, q, ...documents];
  });
  return [["word", "excess", "distance", "p", "q", ...namesOf(pair).map((name) => `documents in ${name}`)], ...rows];
}

function showWordChange(parent, word, pair) {
  const found = changesOf(pair);
  const box = add(parent, "div", "", { id: "word-change" });
  if (!found?.rows) return void add(box, "p", `Not tested for a change, as no word of this pair of ${SIDE_KIND}s was.`);
  const ranking = rankingOf(found);
  const rank = ranking.findIndex(([other]) => other === word);
  if (rank < 0) return explainUnranked(box, word, pair, found);

  const { excess, q, distance, p, documents } = changeOf(ranking[rank], pair);
  const verdict = q <= slices.highest_q ? "Its use differs by more than chance." : "The difference in its use may be chance.";
  add(box, "p", `Rank ${whole(rank + 1)} of ${whole(found.tested)} by change. ${verdict}`);
  addNote(box, `Excess ${excess.toFixed(2)}, q ${probabilityText(q)} (distance ${distance.toFixed(2)}, p ${probabilityText(p)}), ` +
    `from ${documents.map(whole).join(" and ")} documents.`);
}

function explainUnranked(box, word, pair, found) {
  const { min_documents: least, tested } = found;
  const held = rankingOf(found).length;
  const place = slices.counts.words.indexOf(word);
  const documentsIn = (slice) => parseInt(slices.counts.documents[slice][place], 16);
  const scarce = place < 0 ? [] : pair.filter((slice) => documentsIn(slice) < least);
  if (scarce.length) {
    const places = scarce.map((slice) => `${counted(documentsIn(slice), "document")} of ${slices.names[slice]}`);
    add(box, "p", `Not tested for a change: it is in ${places.join(" and ")}, and a test needs ${least} on each side.`);
  } else if (held < tested) {
    add(box, "p", `Not among the ${whole(held)} most changed words, which are all that this page holds of the ${whole(tested)} tested.`);
    addNote(box, "This gives its figures, or says why it cannot be tested:");
    addCommand(box, "changes", namesOf(pair), [`--words=${quoted(lexicon.words[word])}`]);
  } else {
    const rarity = place < 0 ? `it is in fewer than ${least} documents, or ` : "";
    add(box, "p", `Not tested for a change: on one side ${rarity}its documents are copies of each other or all in one unit, ` +
      "so they do not show how its use varies by chance.");
  }
}
