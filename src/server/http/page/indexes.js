// The list of TTL indexes: what is remembered of each, which are shown, and the card of each of those.
/* global Plot, bytes, count, duration, remember, setList, setText, visible */
/* exported IndexList */

const CARDS_AT_ONCE = 25;
const LATE_MS = 5000;

/**
 * `collection`, `index` and the index's `rules` are as status.json gives them.
 * @typedef {{collection: object, index: object, rules: object[], backlog: Sample[], disk: Sample[], card?: Card}} Entry
 */

const HOLDS = {
  brake: 'Stopped by the brake',
  secondary: 'The primary removes',
  period: 'Waits for the next pass',
};

/** @type {(index: object) => [string, string][]} */
function badges(index) {
  const { hours, wrongTypeWrites } = index;
  const all = [
    index.overdueMillis >= LATE_MS && ['bad', `Late by ${duration(index.overdueMillis)}`],
    wrongTypeWrites > 0 && ['warn', `${count(wrongTypeWrites)} non-date write${wrongTypeWrites === 1 ? '' : 's'}`],
    index.heldBy in HOLDS && ['held', HOLDS[index.heldBy]],
    index.paused && ['held', 'Removal paused'],
    index.maxPerSecond > 0 && ['held', `At most ${count(index.maxPerSecond)}/s`],
    hours && ['held', visible(`Removes ${hours.from}–${hours.to} ${hours.timezone ?? 'UTC'}`)],
    index.keepMillis > 0 && ['held', `Keeps ${duration(index.keepMillis)} longer`],
  ].filter(Boolean);
  return all.length > 0 ? all : [['good', 'On time']];
}

/** @type {(rule: object) => [string, string]} */
function ruleBadge({ name, kind, target, documents, failing, overBudget, scansTarget, misfits }) {
  const trouble = (overBudget && 'over budget') || (scansTarget && 'no index') || (misfits > 0 && `${count(misfits)} misfit`);
  const text = `${name}: ${kind}${target ? ` → ${target}` : ''} · ${trouble || count(documents)}`;
  return [failing ? 'bad' : trouble ? 'warn' : 'good', visible(text)];
}

/** @type {Record<string, (entry: Entry) => number>} The greatest come first; the server has sorted them by name. */
const ORDERS = {
  attention: ({ index }) => 2 * Number(index.overdueMillis >= LATE_MS) + Number(index.wrongTypeWrites > 0),
  name: () => 0,
  backlog: ({ index }) => index.backlog,
  due: ({ index }) => index.due.day,
  disk: ({ collection }) => collection.diskBytes,
};

class Card {
  element = document.querySelector('#card').content.firstElementChild.cloneNode(true);
  #coming = new Plot(this.element.querySelector('.coming'));
  #backlog = new Plot(this.element.querySelector('.backlog'));
  #disk = new Plot(this.element.querySelector('.disk'));

  /** @param {Entry} entry */
  show({ collection, index, rules, backlog, disk }) {
    const about = index.estimated ? '≈' : '';
    const texts = {
      db: visible(collection.db),
      collection: visible(collection.name),
      index: visible(index.name),
      lifetime: index.lifetimeSeconds > 0 ? `after ${duration(index.lifetimeSeconds * 1000)}` : 'at the date',
      totals: `${count(collection.documents)} stored · ${count(index.removedDocuments)} removed`,
    };
    Object.entries(texts).forEach(([name, text]) => setText(this.element.querySelector(`.facts .${name}`), text));
    setList(this.element.querySelector('.badges'), 'li', [...badges(index), ...rules.map(ruleBadge)]);

    const { forecast, stepMillis, nextDeadlineMillis } = index;
    const total = forecast.reduce((sum, step) => sum + step, 0);
    const next = nextDeadlineMillis ? ` · next in ${duration(nextDeadlineMillis - collection.nowMillis)}` : '';
    const within = `within ${duration(forecast.length * stepMillis)}${next}`;
    this.#coming.showBars([about + count(total), within], forecast, stepMillis);
    const lag = index.backlog > 0 ? `lag ${duration(index.lagMillis)}` : 'no lag';
    this.#backlog.showLine([(index.backlog > 0 ? about : '') + count(index.backlog), lag], backlog, count);
    this.#disk.showLine([bytes(collection.diskBytes), `${bytes(collection.dataBytes)} as BSON`], disk, bytes);
  }
}

class IndexList {
  /** @type {Map<string, Entry>} */
  #entries = new Map();
  #shownMax = CARDS_AT_ONCE;

  constructor() {
    const showUpTo = (shownMax) => {
      this.#shownMax = shownMax;
      this.#show();
    };
    document.querySelector('#filter').addEventListener('input', () => showUpTo(CARDS_AT_ONCE));
    document.querySelector('#order').addEventListener('change', () => showUpTo(CARDS_AT_ONCE));
    document.querySelector('#more').addEventListener('click', () => showUpTo(this.#shownMax + CARDS_AT_ONCE));
  }

  /** @type {(status: {collections: object[], rules: object[]}, moment: {at: number, afterGap: boolean}) => void} */
  update({ collections, rules }, moment) {
    const rulesOf = Map.groupBy(rules, (rule) => JSON.stringify([rule.db, rule.collection, rule.index]));
    const earlier = this.#entries;
    this.#entries = new Map();
    for (const collection of collections) {
      for (const index of collection.indexes) {
        const key = JSON.stringify([collection.db, collection.name, index.name]);
        const entry = { backlog: [], disk: [], ...earlier.get(key), collection, index, rules: rulesOf.get(key) ?? [] };
        remember(entry.backlog, { ...moment, value: index.backlog });
        remember(entry.disk, { ...moment, value: collection.diskBytes, beside: collection.dataBytes });
        this.#entries.set(key, entry);
      }
    }
    this.#show();
  }

  #show() {
    const all = [...this.#entries.values()];
    const wanted = document.querySelector('#filter').value.trim().toLowerCase();
    const rank = ORDERS[document.querySelector('#order').value];
    const matches = ({ collection, index }) =>
      visible(`${collection.db}.${collection.name} ${index.name}`).toLowerCase().includes(wanted);
    const found = all.filter(matches).sort((a, b) => rank(b) - rank(a));

    const elements = found.slice(0, this.#shownMax).map((entry) => {
      entry.card ??= new Card();
      entry.card.show(entry);
      return entry.card.element;
    });
    const cards = document.querySelector('#cards');
    if (elements.length !== cards.children.length || elements.some((element, i) => element !== cards.children[i])) {
      cards.replaceChildren(...elements);
    }

    const part = wanted ? `${count(found.length)} of ` : '';
    setText(document.querySelector('#count'), `${part}${count(all.length)} TTL index${all.length === 1 ? '' : 'es'}`);
    setText(document.querySelector('#more'), `Show more (${count(found.length - elements.length)} left)`);
    document.querySelector('#more').hidden = elements.length === found.length;
    document.querySelector('#no-match').hidden = found.length > 0;
    document.querySelector('#indexes').hidden = all.length === 0;
    document.querySelector('#none').hidden = all.length > 0;
  }
}
