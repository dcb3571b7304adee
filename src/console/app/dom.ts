export type Child = Node | string | false | null | undefined;
type Attributes = Record<string, string | number | boolean | undefined>;

const present = (children: Child[]): (Node | string)[] => children.filter((child) => !!child) as (Node | string)[];

/** The only way that content enters the page. Strings become text nodes, so trace text is never read as markup. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined) element.setAttribute(name, String(value));
  element.append(...present(children));
  return element;
}

export const fill = (element: Element, ...children: Child[]): void => element.replaceChildren(...present(children));

export function button(label: string, onClick: () => void, attributes: Attributes = {}): HTMLButtonElement {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", onClick);
  return element;
}

/** A button that shows only a symbol, and so needs a label. */
export const symbolButton = (symbol: string, name: string, onClick: () => void): HTMLButtonElement =>
  button(symbol, onClick, { class: "sign", title: name, "aria-label": name });

/** Pairs with no value are left out. */
export function facts(className: string, pairs: [string, Child][]): HTMLElement {
  const items = pairs.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", { class: className }, ...items);
}

export function table(label: string, headings: string[], body: HTMLTableSectionElement): HTMLElement {
  const head = h("thead", {}, h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading))));
  return h("div", { class: "card scrolls" }, h("table", { "aria-label": label }, head, body));
}

export const tableRow = (...cells: Child[]): HTMLTableRowElement =>
  h("tr", {}, ...cells.map((cell) => h("td", {}, cell)));

export const notice = (tone: "info" | "warn" | "good", ...children: Child[]): HTMLElement =>
  h("div", { class: `notice ${tone}`, role: "status" }, ...children);

/** Styles are set through the object model, since the content security policy forbids style attributes. */
export function styled<T extends HTMLElement>(element: T, properties: Record<string, string | number>): T {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, String(value));
  return element;
}

export const percent = (fraction: number): string => `${100 * fraction}%`;
