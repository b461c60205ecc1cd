// Text, hashed and wildcard indexes: products with a short description, or with an address and two of 50 attributes.
import assert from 'node:assert/strict';
import { timed } from '../samples.js';
import { atLeast, row } from '../table.js';

const WORDS_A_PRODUCT = 6;
const ATTRIBUTES = 50;
const BATCH = 10_000;
const MS_A_QUERY = 500;
const ENDINGS = ['', 's', 'ing', 'ed'];
const SCORE = { $meta: 'textScore' };

/** In [0, 1), and the same in every run. */
const fraction = (n, salt) => Math.abs(Math.sin(n * 12.9898 + salt * 78.233) * 43758.5453) % 1;
const below = (limit, n, salt) => Math.floor(limit * fraction(n, salt));
const spelled = (rank) => `${rank}`.replace(/\d/g, (digit) => ['ba', 'ko', 'di', 'fu', 'go', 'ha', 'ji', 'lu', 'mo', 'nu'][digit]);
const vocabulary = [];
const word = (rank) => (vocabulary[rank] ??= `${spelled(rank)}rk`);
const url = (n) => `https://shop.example/products/${n}/details`;

/** Ranks are spread as in prose: one of r stands in about one product in 2r. */
function described(n) {
  const words = Array.from({ length: WORDS_A_PRODUCT }, (_, i) => word(Math.floor(1e5 ** fraction(n, i))) + ENDINGS[(n + i) % 4]);
  return { _id: n, about: `The ${words.join(' ')}` };
}

/** Each value of an attribute is in 20 products. */
function specified(n, count) {
  const value = (salt) => below(count / ATTRIBUTES / 20, n, salt);
  return {
    _id: n,
    url: url(n),
    specs: { [`size${below(ATTRIBUTES, n, 10)}`]: value(11), [`list${below(ATTRIBUTES, n, 12)}`]: [value(13)] },
  };
}

const find = (filter, more) => ({ find: 'products', filter, batchSize: 100_000, ...more });

/** Each is a title and a function that makes the nth command. */
function textQueries() {
  const text = ($search) => ({ $text: { $search } });
  const rare = (n, salt = 20) => word(5000 + below(1000, n, salt));
  const common = (n, salt = 20) => word(100 + below(20, n, salt));
  const best = { sort: { score: SCORE }, projection: { score: SCORE }, limit: 10 };
  return {
    word: ['$text, a rare word', (n) => find(text(rare(n)))],
    scored: ['$text, three rare words with scores', (n) => find(text(`${rare(n)} ${rare(n, 1)} ${rare(n, 2)}`), { projection: { score: SCORE } })],
    best: ['$text, the 10 best for a common word', (n) => find(text(common(n)), best)],
    bestOfTwo: ['$text, the 10 best for two common words', (n) => find(text(`${common(n)} ${common(n, 1)}`), best)],
    phrase: ['$text, a phrase and a negation', (n) => find(text(`"${rare(n)}s" -${word(3)}`))],
    counted: ['$text, count a common word', (n) => ({ count: 'products', query: text(common(n)) })],
  };
}

function valueQueries(count) {
  const path = (name, n) => `specs.${name}${n % ATTRIBUTES}`;
  const value = (n) => below(count / ATTRIBUTES / 20, n, 21);
  return {
    hashed: ['hashed, one value', (n) => find({ url: url(below(count, n, 22)) })],
    hashedIn: ['hashed, $in of 100', (n) => find({ url: { $in: Array.from({ length: 100 }, (_, i) => url(below(count, n, i))) } })],
    equal: ['wildcard, one value', (n) => find({ [path('size', n)]: value(n) })],
    element: ['wildcard, an element of an array', (n) => find({ [path('list', n)]: value(n) })],
    range: ['wildcard, a range', (n) => find({ [path('size', n)]: { $gte: value(n), $lt: value(n) + 10 } })],
    last: ['wildcard, the 10 highest', (n) => find({ [path('size', n)]: { $gte: 0 } }, { sort: { [path('size', n)]: -1 }, limit: 10 })],
  };
}

/** One client sends each server the same commands, as many as it has time for. */
async function ask(peer, command) {
  const startedMs = performance.now();
  let asked = 0;
  let found = 0;
  for (; performance.now() - startedMs < MS_A_QUERY; asked++) {
    const { n, cursor } = await peer.db.command(command(asked), { fieldsAsRaw: { firstBatch: true } });
    found += n ?? cursor.firstBatch.length;
  }
  assert.ok(found > 0);
  return { asked, us: ((performance.now() - startedMs) * 1000) / asked };
}

async function measure(peer, count, { product, indexes, queries }) {
  await peer.start();
  const products = peer.db.collection('products');
  for (let first = 0; first < count; first += BATCH) {
    await products.insertMany(Array.from({ length: Math.min(BATCH, count - first) }, (_, i) => product(first + i, count)));
  }
  const figures = {};
  for (const [kind, key] of Object.entries(indexes)) {
    figures[`${kind}Build`] = (await timed(() => products.createIndex(key))).seconds;
  }
  await peer.settle();
  for (const [key, [, command]] of Object.entries(queries)) {
    await ask(peer, command); // Fills the caches.
    const { asked, us, cpuSeconds } = await peer.metered(() => ask(peer, command));
    Object.assign(figures, { [key]: us, [`${key}Cpu`]: (cpuSeconds * 1e6) / asked });
  }
  return figures;
}

export default function workloads({ quick, documents }) {
  const count = documents ?? (quick ? 100_000 : 1e6);
  const on = `On ${count.toLocaleString('en')} products:`;
  const target = atLeast(1);
  const shapes = {
    'kinds-text': { product: described, indexes: { text: { about: 'text' } }, queries: textQueries() },
    'kinds-values': {
      product: specified,
      indexes: { hashed: { url: 'hashed' }, wildcard: { 'specs.$**': 1 } },
      queries: valueQueries(count),
    },
  };
  return Object.entries(shapes).map(([name, shape]) => ({
    name,
    measure: (peer) => measure(peer, count, shape),
    rows: [
      ...Object.entries(shape.queries).map(([key, [title]]) => row(`${on} ${title} (µs)`, key, { target })),
      ...Object.keys(shape.indexes).map((kind) => row(`${on} build a ${kind} index (s)`, `${kind}Build`, { target })),
    ],
  }));
}
