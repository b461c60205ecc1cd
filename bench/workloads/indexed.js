// Questions that an index can answer without most of the documents, in a collection that expires.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { atLeast, row } from '../table.js';

const BATCH = 1000;
const ORDERS_PER_SHOP = 100;
const STATES = ['new', 'paid', 'sent', 'returned'];
const NOTE = 'n'.repeat(400);
const WINDOW_MS = 1500;

/** Orders of about 500 bytes, with random strings for ids. */
async function fill(orders, count) {
  await orders.createIndex({ placed: 1 }, { expireAfterSeconds: 86_400 });
  await orders.createIndex({ shop: 1, placed: -1 });
  await orders.createIndex({ state: 1 });
  const start = Date.now();
  const order = (i) => ({
    _id: createHash('sha1').update(`${i}`).digest('base64url'),
    placed: new Date(start + i),
    shop: `shop ${i % (count / ORDERS_PER_SHOP)}`,
    state: STATES[i % STATES.length],
    number: i,
    note: NOTE,
  });
  for (let first = 0; first < count; first += BATCH) {
    await orders.insertMany(Array.from({ length: BATCH }, (_, i) => order(first + i)));
  }
}

/** Each question has a title, and gives its answer and the right one. */
function questions(count) {
  const shops = count / ORDERS_PER_SHOP;
  const rowsOf = async (orders, ...pipeline) => (await orders.aggregate(pipeline).toArray()).length;
  const perShop = (pick) => ({ $group: { _id: '$shop', picked: pick } });
  return [
    ['count all', (orders) => orders.countDocuments(), count],
    ['count by state', (orders) => orders.countDocuments({ state: 'paid' }), count / STATES.length],
    ["count a shop's", (orders) => orders.countDocuments({ shop: 'shop 7' }), ORDERS_PER_SHOP],
    [
      'a page from the middle',
      async (orders) => (await orders.findOne({}, { sort: { placed: 1 }, skip: count / 2 })).number,
      count / 2,
    ],
    [
      "each shop's latest, by $first",
      (orders) => rowsOf(orders, { $sort: { shop: 1, placed: -1 } }, perShop({ $first: '$number' })),
      shops,
    ],
    [
      "each shop's latest, by $top",
      (orders) => rowsOf(orders, perShop({ $top: { sortBy: { placed: -1 }, output: '$number' } })),
      shops,
    ],
    ['a sample of 10', (orders) => rowsOf(orders, { $sample: { size: 10 } }), 10],
  ];
}

async function measure(peer, count) {
  await peer.start();
  const orders = peer.db.collection('orders');
  await fill(orders, count);
  const figures = {};
  for (const [title, ask, answer] of questions(count)) {
    assert.equal(await ask(orders), answer);
    const { times, cpuSeconds } = await peer.metered(async () => {
      let asked = 0;
      for (const end = Date.now() + WINDOW_MS; Date.now() < end; asked++) {
        await ask(orders);
      }
      return { times: asked };
    });
    figures[title] = (1000 * cpuSeconds) / times;
  }
  return figures;
}

export default function workloads({ quick }) {
  const count = quick ? 100_000 : 1_000_000;
  const on = `On ${count.toLocaleString('en')} orders:`;
  return [
    {
      name: 'indexed',
      measure: (peer) => measure(peer, count),
      rows: questions(count).map(([title]) => row(`${on} ${title} (server CPU, ms)`, title, { target: atLeast(1.2) })),
    },
  ];
}
