// Which columns are inputs, which are targets, and which are unused.

/** Sends `change` after each one. */
export class Roles extends EventTarget {
  /** `guess` is the target that nobody chose, if there is one. */
  constructor({ inputs, targets, guess }, columns) {
    super();
    const roleOf = (name) =>
      targets.includes(name) ? "target" : inputs.includes(name) ? "input" : "unused";
    // Those that were given keep their order, which is that of a prediction's rows.
    const present = new Set(columns.map(({ name }) => name));
    const names = [...inputs, ...targets, ...present].filter((name) => present.has(name));
    this.byName = new Map(names.map((name) => [name, roleOf(name)]));
    this.guess = guess;
  }

  /** The last usable column is predicted from the others. */
  static guessed({ columns, rows }) {
    const usable = columns
      .filter(({ type, is_index, missing }) => type !== "time" && !is_index && missing < rows)
      .map(({ name }) => name);
    const choice = { inputs: usable.slice(0, -1), targets: usable.slice(-1), guess: usable.at(-1) };
    return new Roles(choice, columns);
  }

  of(name) {
    return this.byName.get(name) ?? "unused";
  }

  named(role) {
    return [...this.byName.keys()].filter((name) => this.of(name) === role);
  }

  /** The first target that the user marks takes the place of the guess. */
  set(names, role) {
    if (role === "target" && this.guess) this.byName.set(this.guess, "input");
    if (role === "target" || names.includes(this.guess)) this.guess = null;
    for (const name of names) this.byName.set(name, role);
    this.dispatchEvent(new Event("change"));
  }

  toJSON() {
    return { inputs: this.named("input"), targets: this.named("target"), guess: this.guess };
  }
}
