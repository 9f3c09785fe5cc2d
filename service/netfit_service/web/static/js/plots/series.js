// Columns in which NaN is a missing value, and their reduction for drawing, with every peak kept.

export const range = (length, first = 0) => new Float64Array(length).map((_, i) => first + i);

export function extent(values) {
  const [low, high] = extremes(values, 0, values.length);
  return low <= high ? [low, high] : [];
}

const orNull = (value) => (Number.isFinite(value) ? value : null);

/** The number of ascending values that are below `limit`. */
export function countBelow(values, limit) {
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
    // Stretches are equal in x, so that a gap that can be seen has some to itself.
    const width = (x[stop - 1] - x[start]) / (points >> 1);
    const firsts = range(points >> 1).map((i) => countBelow(x, x[start] + i * width));
    const edges = [...new Set(firsts), stop];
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
