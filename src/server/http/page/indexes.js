// The list of TTL indexes: which are shown, and the card of each of those.
/* global Plot, about, bytes, count, duration, pastBacklog, setList, setText, shellWord, visible */
/* exported IndexList, isLate, neverWords */

const CARDS_AT_ONCE = 25;
const LATE_MS = 5000;

/**
 * `collection`, `index` and the index's `rules` are as status.json gives them.
 * @typedef {{collection: object, index: object, rules: object[], card?: Card}} Entry
 */

const HOLDS = {
  brake: 'Stopped by the brake',
  secondary: 'The primary removes',
  period: 'Waits for the next pass',
};

/** @type {(index: object) => boolean} */
const isLate = (index) => index.overdueMillis >= LATE_MS;

/** @type {(documents: number, isEstimate: boolean) => string} */
const neverWords = (documents, isEstimate) =>
  `${about(documents, isEstimate)} document${documents === 1 ? '' : 's'} will never expire`;

/**
 * The index of a rule holds only dates, so all that is known of other values is that they were written.
 * @type {(index: object) => number}
 */
const ruleMisses = (index) => (index.trims ? index.wrongTypeWrites : 0);

/** @type {(index: object) => [string, string][]} */
function badges(index) {
  const { hours } = index;
  const misses = ruleMisses(index);
  const all = [
    isLate(index) && ['bad', `Late by ${duration(index.overdueMillis)}`],
    index.neverExpire > 0 && ['warn', neverWords(index.neverExpire, index.neverExpireEstimated)],
    misses > 0 && ['warn', `${count(misses)} non-date write${misses === 1 ? '' : 's'}`],
    index.heldBy in HOLDS && ['held', HOLDS[index.heldBy]],
    index.paused && [index.backlog > 0 ? 'warn' : 'held', 'Removal paused'],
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

/**
 * The worst kind of problem that it has, and within a kind the longer lag. `ebb top` ranks them alike.
 * @type {(entry: Entry) => number}
 */
function concern({ index, rules }) {
  const lagMs = index.lagMillis - index.keepMillis;
  const lags = lagMs >= LATE_MS;
  const kinds = [
    lags,
    index.neverExpire > 0 || ruleMisses(index) > 0 || rules.some((rule) => rule.overBudget),
    lags && (index.paused || index.heldBy === 'brake'),
    isLate(index) || rules.some((rule) => rule.failing),
  ];
  return kinds.lastIndexOf(true) + (lags ? lagMs / (lagMs + 86_400_000) : 0);
}

/** @type {Record<string, (entry: Entry) => number>} The greatest come first; the server has sorted them by name. */
const ORDERS = {
  attention: concern,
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

  /** @type {(entry: Entry, status: object) => void} */
  show({ collection, index, rules }, status) {
    const texts = {
      db: visible(collection.db),
      collection: visible(collection.name),
      index: visible(index.name),
      lifetime: index.lifetimeSeconds > 0 ? `after ${duration(index.lifetimeSeconds * 1000)}` : 'at the date',
      totals: `${count(collection.documents)} stored · ${count(index.removedDocuments)} removed`,
    };
    Object.entries(texts).forEach(([name, text]) => setText(this.element.querySelector(`.facts .${name}`), text));
    setList(this.element.querySelector('.badges'), 'li', [...badges(index), ...rules.map(ruleBadge)]);

    const names = { db: collection.db, collection: collection.name, index: index.name };
    const flags = Object.entries(names).map(([flag, name]) => `--${flag}=${shellWord(name)}`);
    const address = shellWord(`${location.hostname}:${status.port}`);
    this.element.querySelector('.mend').hidden = !(index.neverExpire > 0);
    const words = [`ebb report ${address}`, ...flags]; // A line breaks between them, and not after a hyphen.
    setList(this.element.querySelector('.mend code'), 'span', words.map((word) => ['', `${word} `]));
    this.#showPlots(collection, index, status);
  }

  /** @type {(collection: object, index: object, status: object) => void} */
  #showPlots(collection, index, status) {
    const { forecast, stepMillis, nextDeadlineMillis, past } = index;
    const documents = (value) => about(value, index.estimated);
    const total = forecast.reduce((sum, step) => sum + step, 0);
    const next = nextDeadlineMillis ? ` · next in ${duration(nextDeadlineMillis - collection.nowMillis)}` : '';
    const within = `within ${duration(forecast.length * stepMillis)}${next}`;
    this.#coming.showBars([documents(total), within], forecast, stepMillis, documents);

    const stepMs = status.past.stepSeconds * 1000;
    const lag = index.backlog > 0 ? `lag ${duration(index.lagMillis)}` : 'no lag';
    const backlog = { values: [...past.backlog, index.backlog], stepMs };
    this.#backlog.showLine([documents(index.backlog), lag], backlog, pastBacklog(status));

    const { diskBytes, dataBytes } = collection;
    const disk = { values: [...past.diskBytes, diskBytes], beside: [...past.dataBytes, dataBytes], stepMs };
    const size = (value) => about(value, true, bytes);
    this.#disk.showLine([size(diskBytes), `${bytes(dataBytes)} as BSON`], disk, size);
  }
}

class IndexList {
  /** @type {Map<string, Entry>} */
  #entries = new Map();
  #shownMax = CARDS_AT_ONCE;
  #status;

  constructor() {
    const showUpTo = (shownMax) => {
      this.#shownMax = shownMax;
      this.#show();
    };
    document.querySelector('#filter').addEventListener('input', () => showUpTo(CARDS_AT_ONCE));
    document.querySelector('#order').addEventListener('change', () => showUpTo(CARDS_AT_ONCE));
    document.querySelector('#more').addEventListener('click', () => showUpTo(this.#shownMax + CARDS_AT_ONCE));
  }

  /** @param {{collections: object[], rules: object[]}} status */
  update(status) {
    const { collections, rules } = (this.#status = status);
    const rulesOf = Map.groupBy(rules, (rule) => JSON.stringify([rule.db, rule.collection, rule.index]));
    const earlier = this.#entries;
    this.#entries = new Map();
    for (const collection of collections) {
      for (const index of collection.indexes) {
        const key = JSON.stringify([collection.db, collection.name, index.name]);
        this.#entries.set(key, { card: earlier.get(key)?.card, collection, index, rules: rulesOf.get(key) ?? [] });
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
      entry.card.show(entry, this.#status);
      return entry.card.element;
    });
    const cards = document.querySelector('#cards');
    if (elements.length !== cards.children.length || elements.some((element, i) => element !== cards.children[i])) {
      const focused = document.activeElement;
      cards.replaceChildren(...elements);
      focused.focus({ preventScroll: true });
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
