// Building and updating elements. A string always becomes a text node, and never markup.

const SVG_TAGS = new Set(["svg", "path", "line", "polyline"]);
const HANDLERS = ["onclick", "oninput", "onchange", "onkeydown", "onsubmit", "onwheel",
  "onpointerdown", "onpointermove", "onpointerleave"];

/** `h("a.quiet", { href }, "text")`. Children and attributes that are null or false are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.filter(Boolean).join(" "));
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value == null || value === false) continue;
    if (HANDLERS.includes(name)) element[name] = value;
    else setAttribute(element, name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** Makes `old` like `fresh` in place, so that focus, selection and scrolling outlast an update. */
export function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  for (const name of HANDLERS) if (old[name] !== fresh[name]) old[name] = fresh[name];
  if (old.localName.includes("-")) return; // a custom element draws its own inside
  const value = fresh.matches("input, select") && old !== document.activeElement ? fresh.value : null;
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, index) => (olds[index] ? morph(olds[index], child) : old.append(child)));
  for (const extra of olds.slice(freshes.length)) extra.remove();
  if (value !== null) old.value = value;
}

function setAttribute(element, name, value) {
  // The content security policy refuses a style attribute, but not the same through the CSSOM.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}
