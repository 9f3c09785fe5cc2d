// The usual figures of a step response.

const SETTLED = 0.02;

/** `response` starts at the step, from the rest level `before`. Null if it does not settle. */
export function stepFigures(response, before) {
  const change = response.at(-1) - before;
  const shares = response.map((value) => (value - before) / change);
  const settling = shares.findLastIndex((share) => Math.abs(share - 1) > SETTLED) + 1;
  if (!change || settling > response.length / 2) return null;
  const reaches = (level) => shares.findIndex((share) => share >= level);
  return {
    change,
    settling,
    rise: reaches(0.9) - reaches(0.1),
    overshoot: Math.max(...shares) - 1,
  };
}
