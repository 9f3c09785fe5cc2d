// For the type check only: index.html loads the vendored uPlot as a script.
declare const uPlot: typeof import("uplot");
