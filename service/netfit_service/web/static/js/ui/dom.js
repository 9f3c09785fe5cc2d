// Builds elements. Strings become text nodes, so users' text is never read as markup.

const present = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style")
      for (const rule of Object.entries(value)) element.style.setProperty(...rule);
    else if (value != null && value !== false)
      element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/**
 * @template Selector
 * @typedef {Selector extends `${infer Tag}.${string}` ? Made<Tag>
 *   : Selector extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Selector]
 *   : any} Made
 */

/**
 * `h("a.button", { href }, "Open")`. Attributes are optional, and children may be nested lists.
 * @type {<Selector extends string>(selector: Selector, ...children: any[]) => Made<Selector>}
 */
export const h = (selector, ...children) =>
  build((tag) => document.createElement(tag), selector, children);

export const svg = (selector, ...children) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, children);

/** @type {<Parent extends Element>(element: Parent, ...children: any[]) => Parent} */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}
