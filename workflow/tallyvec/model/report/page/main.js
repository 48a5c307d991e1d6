checkFonts();
showFigures();
showExplorer();
if (slices) showSlices();
showHeatMaps();
showSpectrum();
showStages();
showRunDownloads();

function openAddress() {
  readAddress();
  if (history.state === OWN_STEP) return; // the browser puts the scroll back
  if (selection.section === "slices") {
    byId("comparison").scrollIntoView();
    if (selection.text) revealSliceWord(); // on a phone it lies below the tables
  } else if (selection.text) {
    revealExplorer();
  }
}
addEventListener("hashchange", openAddress);
openAddress();
