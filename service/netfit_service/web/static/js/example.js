// A simulated record to try netfit on: a DC motor that drives a fan against a brake.

const ROWS = 1200;
const STEP_SECONDS = 0.05;
const SUBSTEPS = 10;
const SETTLING_ROWS = 50;

/** Park and Miller's generator, so that the same file, and so the same dataset, results each time. */
function uniform(seed) {
  return (low, high) => {
    seed = (seed * 48271) % 2147483647;
    return low + ((high - low) * seed) / 2147483647;
  };
}

export function exampleFile() {
  const random = uniform(20240);
  const lines = ["time,voltage,brake,speed", "s,V,N·m,rad/s"];
  let [voltage, brake, current, speed] = [12, 0.05, 2, 120];
  for (let row = -SETTLING_ROWS; row < ROWS; row++) {
    if (random(0, 1) < 0.06) voltage = random(4, 24);
    if (random(0, 1) < 0.03) brake = random(0, 0.15);
    const noise = random(-1, 1) + random(-1, 1) + random(-1, 1);
    if (row >= 0)
      lines.push(
        [row * STEP_SECONDS, voltage, brake, speed + 1.5 * noise]
          .map((value) => value.toFixed(3))
          .join(),
      );
    for (let substep = 0; substep < SUBSTEPS; substep++) {
      const seconds = STEP_SECONDS / SUBSTEPS;
      current += (seconds * (voltage - 1.2 * current - 0.05 * speed)) / 0.25;
      speed += (seconds * (0.05 * current - brake - 1.2e-5 * speed * Math.abs(speed))) / 0.002;
    }
  }
  return new File([lines.join("\n")], "motor.csv");
}
