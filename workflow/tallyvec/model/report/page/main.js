checkFonts();
showFigures();
showExplorer();
if (slices) showSlices();
showHeatMaps();
showSpectrum();
showStages();
showRunDownloads();

addEventListener("hashchange", openAddress);
openAddress();
