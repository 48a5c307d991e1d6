// This shows the words that are typical of each of the two chosen sides.
const COUNT_FOR_NO_USE = 0.5; // in the log ratio, which would otherwise be infinite

const holdsAllCounts = () => slices.counts.words.length === data.summary.words;

// Ranks the words whose counts the page holds, as `tallyvec keywords` does. Storing every pair's ranking would be too large.
function keywordsOf(pair) {
  const [tokensA, tokensB] = pair.map((slice) => slices.tokens[slice]);
  const [countsA, countsB] = pair.map((slice) => slices.counts.by_slice[slice]);
  const found = slices.counts.words.flatMap((word, place) => {
    const [a, b] = [countsA[place], countsB[place]];
    if (a / tokensA <= b / tokensB) return [];
    const rate = (a + b) / (tokensA + tokensB);
    const score = Math.max(0, 2 * (a * Math.log(a / (rate * tokensA)) + b * Math.log(Math.max(b, 1) / (rate * tokensB))));
    return { word, score, counts: [a, b], logRatio: Math.log2(a / tokensA / (Math.max(b, COUNT_FOR_NO_USE) / tokensB)) };
  });
  return found.sort((one, other) => other.score - one.score);
}

function showKeywords(rankings, notes, pair) {
  [pair, pair.toReversed()].forEach((sides, side) => {
    const rows = slices.keywords[keyOf(sides)].map(([word, score]) => [word, rateText(score)]);
    const column = addRanking(rankings, `keywords-${SIDES[side]}`, `Keywords of ${slices.names[sides[0]]}`, ["G²"], rows);
    if (!rows.length) return void addNote(column, "No word has a higher rate here.");
    addDownload(column, `keywords ${namesOf(sides).join(" vs ")}`, () => keywordTable(sides), holdsAllCounts() ? "Download all" : "Download");
  });
  const limit = holdsAllCounts() ? "" : ` The downloads cover the ${whole(slices.counts.words.length)} words whose counts this page holds.`;
  addTerm(notes, "G²", `is the log-likelihood, which ranks keywords: the words with a higher rate in one ${SIDE_KIND} than in the other. ` +
    `It grows with the gap and with the word's count, and is not a test.${limit}`);
}

function keywordTable(pair) {
  const rows = keywordsOf(pair).map(({ word, score, counts, logRatio }) => [lexicon.words[word], score, ...counts, logRatio]);
  return [["word", "log_likelihood", ...namesOf(pair).map((name) => `count in ${name}`), "log_ratio"], ...rows];
}

function showWordKeyness(parent, word, pair) {
  for (const sides of [pair, pair.toReversed()]) {
    const ranking = keywordsOf(sides);
    const rank = ranking.findIndex((each) => each.word === word);
    if (rank < 0) continue;
    const among = holdsAllCounts() ? "the" : "this page's";
    const text = `Rank ${whole(rank + 1)} among ${among} keywords of ${slices.names[sides[0]]}, with a G² of ${rateText(ranking[rank].score)}.`;
    addNote(parent, text).id = "word-keyness";
  }
}
