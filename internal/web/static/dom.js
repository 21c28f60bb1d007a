export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

// patch makes a node like another, in place, so that focus, scrolling and typing are kept.
// An open dialog stays as the reviewer has read it.
export function patch(node, model) {
  if (node.isEqualNode(model) || node.matches?.("dialog[open]")) return;
  if (node.nodeName !== model.nodeName || !node.attributes) return node.replaceWith(model.cloneNode(true));
  for (const { name } of [...node.attributes]) if (!model.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  for (const { name, value } of model.attributes) if (node.getAttribute(name) !== value && name !== "open") node.setAttribute(name, value);
  const children = [...node.childNodes];
  model.childNodes.forEach((child, i) => (children[i] ? patch(children[i], child) : node.append(child.cloneNode(true))));
  for (const spare of children.slice(model.childNodes.length)) spare.remove();
}

// reveal scrolls a pane, and nothing around it, until an element is in its view.
export function reveal(element, pane) {
  if (!element) return;
  const [inner, outer] = [element.getBoundingClientRect(), pane.getBoundingClientRect()];
  const margin = outer.height / 5;
  if (inner.top < outer.top + margin || inner.bottom > outer.bottom - margin) pane.scrollTop += inner.top - outer.top - outer.height / 3;
  if (inner.left < outer.left || inner.right > outer.right) pane.scrollLeft += inner.left - outer.left - 12;
}
