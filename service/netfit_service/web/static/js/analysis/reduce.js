// Long series reduced for drawing, with every peak kept.

const orNull = (value) => (Number.isFinite(value) ? value : null);

/** The number of ascending values that are below `limit`. */
function countBelow(values, limit) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A plot's `read` over columns in memory. `band` is a lower and an upper column. */
export const reader =
  (x, columns, band = []) =>
  (min, max, points) => {
    const start = Math.max(countBelow(x, min) - 1, 0);
    const stop = Math.min(countBelow(x, max) + 1, x.length);
    if (stop - start <= points) {
      return [x, ...band, ...columns].map((column) =>
        Array.from(column.slice(start, stop), orNull),
      );
    }
    const stretches = points >> 1;
    const edges = Array.from(
      { length: stretches + 1 },
      (_, i) => start + Math.floor((i * (stop - start)) / stretches),
    );
    const reduced = (column, pick) =>
      edges.slice(1).flatMap((end, i) => pick(...extremes(column, edges[i], end)).map(orNull));
    const data = [
      edges.slice(1).flatMap((end, i) => [x[edges[i]], x[end - 1]]),
      ...band.map((column, isUpper) =>
        reduced(column, (low, high) => (isUpper ? [high, high] : [low, low])),
      ),
      ...columns.map((column) =>
        reduced(column, (low, high, falls) => (falls ? [high, low] : [low, high])),
      ),
    ];
    return Object.assign(data, { isReduced: true });
  };

function extremes(values, start, stop) {
  let low = Infinity;
  let high = -Infinity;
  for (let i = start; i < stop; i++) {
    const value = values[i];
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high, values[start] > values[stop - 1]];
}
