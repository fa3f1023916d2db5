// Building the page. Text only ever becomes a text node, since edges choose much of it.

export const $ = (selector) => document.querySelector(selector);

/** An element from "tag.class.class", its properties if any, and its children. False and null children are left out. */
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (rest[0]?.constructor === Object) Object.assign(element, rest.shift());
  element.append(...rest.flat(2).filter((child) => child || child === 0));
  return element;
}

const drawnFrom = new WeakMap();

/** Show `items`, drawing again only those that changed, so that pictures and the focus stay put. */
export function list(container, items, draw) {
  const old = new Map([...container.children].map((child) => [drawnFrom.get(child), child]));
  const wanted = items.map((item) => {
    const key = JSON.stringify(item);
    const element = old.get(key) ?? draw(item);
    old.delete(key);
    drawnFrom.set(element, key);
    return element;
  });
  for (const element of old.values()) element.remove();
  wanted.forEach((element, index) => {
    if (container.children[index] !== element) container.insertBefore(element, container.children[index] ?? null);
  });
}

/** Fill a menu with the sites, after an entry for all of them. */
export function siteMenu(menu, sites, all) {
  list(menu, [["", all], ...sites.map(({ name }) => [name, name])], ([value, label]) => h("option", { value }, label));
}

const TONES = {
  good: ["online", "live", "passed"],
  info: ["running", "canary", "pinned", "rain"],
  warn: ["offline", "refused", "stalled"],
  bad: ["failed", "halted", "revoked"],
};

export function badge(state) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(state));
  return h(tone ? `span.badge.${tone}` : "span.badge", state);
}

export const notice = (tone, text) => text && h(`p.notice.${tone}`, text);
export const facts = (...parts) => h("p.muted", parts.filter(Boolean).join(" · "));
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const date = (time) => new Date(time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${(size / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}
