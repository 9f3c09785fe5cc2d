// Statistics of columns in which NaN is a missing value.

const NORMAL_99 = 2.576;

export const range = (length, first = 0) => new Float64Array(length).map((_, i) => first + i);

export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return low <= high ? [low, high] : [];
}

/** Centred and of length 1, over the rows in which `other` is present too, and 0 elsewhere. */
function standardised(values, other) {
  const result = new Float64Array(values.length);
  let [rows, mean, squares] = [0, 0, 0];
  for (let i = 0; i < values.length; i++) {
    if (!Number.isNaN(values[i] + other[i])) mean += (values[i] - mean) / ++rows;
  }
  for (let i = 0; i < values.length; i++) {
    if (!Number.isNaN(values[i] + other[i])) squares += (result[i] = values[i] - mean) ** 2;
  }
  const length = Math.sqrt(squares) || 1;
  for (let i = 0; i < values.length; i++) result[i] /= length;
  return { values: result, rows };
}

/** Σ a[t] · b[t − lag] */
function laggedProduct(a, b, lag) {
  let sum = 0;
  for (let t = Math.max(lag, 0), end = a.length + Math.min(lag, 0); t < end; t++)
    sum += a[t] * b[t - lag];
  return sum;
}

/** At lags 1 to `most`. White noise stays within ±`bound` 99 times in 100. */
export function autocorrelation(series, most) {
  const { values, rows } = standardised(series, series);
  const lags = range(most, 1);
  return {
    lags,
    values: lags.map((lag) => laggedProduct(values, values, lag)),
    bound: NORMAL_99 / Math.sqrt(rows),
  };
}

/**
 * Of `a` with `b` that many steps earlier, at lags −`most` to `most`. Unrelated series stay within
 * ±`bound` 99 times in 100: by Bartlett's formula, the variance is Σ ρa(k) ρb(k) / rows.
 */
export function crossCorrelation(a, b, most) {
  const [first, second] = [standardised(a, b), standardised(b, a)];
  const lags = range(2 * most + 1, -most);
  const shared = (lag) =>
    laggedProduct(first.values, first.values, lag) *
    laggedProduct(second.values, second.values, lag);
  const variance = range(most, 1).reduce((sum, lag) => sum + 2 * shared(lag), 1) / first.rows;
  return {
    lags,
    values: lags.map((lag) => laggedProduct(first.values, second.values, lag)),
    bound: NORMAL_99 * Math.sqrt(Math.max(variance, 0)),
  };
}
