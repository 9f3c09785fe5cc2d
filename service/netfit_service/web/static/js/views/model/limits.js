// A table of controls, with a row for each of a model's columns, that fills fields of a request.

import { h } from "../../ui/dom.js";
import { valueControl } from "../../ui/fields.js";
import { number } from "../../ui/format.js";
import { table } from "../../ui/parts.js";
import { pointerTo } from "../../ui/refusals.js";
import { columnLabel } from "../../ui/wording.js";

/** The two ends of the field's range. Left empty, an input's are those of its training data. */
export const ends = (field, isOpen) =>
  [
    ["Lowest", "min"],
    ["Highest", "max"],
  ].map(([title, side], end) => ({
    title,
    field,
    end,
    hint: (coding) => (isOpen || coding[side] == null ? "None" : number(coding[side])),
  }));

export const FIXED = {
  title: "Fixed at",
  field: "fixed",
  hint: () => "Free",
  takesCategories: true,
};

/**
 * Each of `columns` has a `title`, its `field` in the request and perhaps the `end` of a range;
 * and for a coding, `first(coding)` or else a `hint(coding)` for when it is empty.
 * The element's `read()` gives the fields, each by the codings' names.
 */
export function limitsTable(noun, codings, columns) {
  const readers = [];
  const cell =
    ({ title, field, end, first, hint, takesCategories }) =>
    (coding) => {
      if (coding.categories && !takesCategories) return null;
      const control = valueControl(coding, first?.(coding), hint?.(coding));
      control.name = pointerTo(field, coding.name, ...(end === undefined ? [] : [end]));
      control.ariaLabel = `${title}: ${coding.name}`;
      readers.push({ field, end, name: coding.name, control });
      return control;
    };
  function read() {
    /** @type {Record<string, any>} */
    const fields = {};
    for (const { field, end, name, control } of readers) {
      if (control.read() === null) continue;
      fields[field] ??= Object.create(null);
      const range = fields[field][name] ?? [null, null];
      fields[field][name] = end === undefined ? control.read() : range.with(end, control.read());
    }
    return fields;
  }
  const all = [
    [noun, columnLabel, "name"],
    ...columns.map((column) => [column.title, cell(column)]),
  ];
  return Object.assign(h("div.limits", table(noun, all, codings)), { read });
}
