// Where no font has a script, the browser draws the same box for every character of it.
const SCRIPT_SAMPLES = [
  { pattern: /\p{Script=Hangul}/u, name: "Hangul", characters: ["가", "한"] },
  { pattern: /\p{Script=Han}/u, name: "Chinese characters", characters: ["中", "文"] },
];

function checkFonts() {
  const pen = document.createElement("canvas").getContext("2d");
  function picture(character) {
    pen.clearRect(0, 0, pen.canvas.width, pen.canvas.height);
    pen.font = `32px ${FONT}`;
    pen.fillText(character, 5, 40);
    return pen.canvas.toDataURL();
  }
  const isUsed = ({ pattern }) => data.map.words.some((word) => pattern.test(lexicon.words[word]));
  const isBoxes = ({ characters }) => new Set(characters.map(picture)).size === 1;
  const lacking = SCRIPT_SAMPLES.filter(isUsed).filter(isBoxes).map(({ name }) => name);
  byId("font-notice").hidden = !lacking.length;
  byId("font-notice").textContent = `No font on this computer has ${lacking.join(" or ")}. ${data.font_advice}.`;
}
