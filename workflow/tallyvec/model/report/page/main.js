checkFonts();
showFigures();
showExplorer();
if (slices) showSlices();
if (slices) showExamples();
if (axis) showAxis();
showHeatMaps();
showSpectrum();
showStages();
showMethods();
showRunDownloads();

addEventListener("hashchange", openAddress);
openAddress();
