// Numbers and names, as people read them. The page's scripts are joined into one module, in the order of page.c.
/* exported count, about, pastBacklog, bytes, shellWord, duration, visible, setText, setList */

/** @type {(value: number, units: string[]) => string} */
function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) {
    value /= 1000;
  }
  return `${unit === 0 ? Math.round(value) : Number(value.toPrecision(3))}${units[unit]}`;
}

/** @type {(value: number) => string} */
function count(value) {
  return value < 1e6 ? Math.round(value).toLocaleString('en') : scaled(value, ['', ' k', ' M', ' bn']);
}

/** @type {(value: number, isEstimate: boolean, format?: (value: number) => string) => string} */
function about(value, isEstimate, format = count) {
  return `${isEstimate && value > 0 ? '≈' : ''}${format(value)}`;
}

/**
 * Gives the format for the plot of a backlog. The server's history has estimates above a size.
 * @type {(status: object) => (value: number) => string}
 */
function pastBacklog({ exactBacklogMax }) {
  return (value) => about(value, value > exactBacklogMax);
}

/** @type {(value: number) => string} */
function bytes(value) {
  return scaled(
    value,
    ['B', 'kB', 'MB', 'GB', 'TB', 'PB'].map((unit) => `\u00a0${unit}`),
  );
}

/**
 * In its two largest units, as in "1 h 30 min".
 * @type {(ms: number) => string}
 */
function duration(ms) {
  if (ms > 0 && ms < 950) {
    return `${Math.max(0.1, Math.round(ms / 100) / 10)} s`;
  }
  const s = Math.round(ms / 1000);
  const amounts = [s / 86400, (s / 3600) % 24, (s / 60) % 60, s % 60].map(Math.floor);
  const first = amounts.findIndex((amount) => amount > 0);
  const parts = ['d', 'h', 'min', 's'].map((unit, i) => amounts[i] > 0 && `${count(amounts[i])} ${unit}`);
  return first < 0
    ? '0 s'
    : parts
        .slice(first, first + 2)
        .filter(Boolean)
        .join(' ');
}

/**
 * Spells out the characters that would hide, or would reorder their neighbours.
 * @type {(name: string) => string}
 */
function visible(name) {
  return name.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);
}

/**
 * One word of a command line for bash.
 * @type {(text: string) => string}
 */
function shellWord(text) {
  if (/^[\w.,:/-]*$/.test(text)) {
    return text;
  }
  if (!text.includes("'") && visible(text) === text) {
    return `'${text}'`;
  }
  const spell = (byte) => String.fromCharCode(byte).replace(/\W/, () => `\\x${byte.toString(16).padStart(2, '0')}`);
  return `$'${Array.from(new TextEncoder().encode(text), spell).join('')}'`;
}

/**
 * Leaves text that is right alone, so that a selection lasts.
 * @type {(element: Element, text: string) => void}
 */
function setText(element, text) {
  if (element.textContent !== text) {
    element.textContent = text;
  }
}

/**
 * Makes the children of `parent` these pairs of a class and a text.
 * @type {(parent: Element, tag: string, items: [string, string][]) => void}
 */
function setList(parent, tag, items) {
  while (parent.children.length > items.length) {
    parent.lastElementChild.remove();
  }
  items.forEach(([className, text], i) => {
    const child = parent.children[i] ?? parent.appendChild(document.createElement(tag));
    child.className = className;
    setText(child, text);
  });
}
