checkFonts();
showFigures();
showExplorer();
if (slices) showSlices();
showHeatMaps();
showSpectrum();
showStages();

function openAddress() {
  readAddress();
  if (history.state === OWN_STEP) return; // the browser puts the scroll back
  if (selection.pair) revealComparison();
  else if (selection.text) revealExplorer();
}
addEventListener("hashchange", openAddress);
openAddress();
