// Transactions of three writes: an amount leaves one account and reaches another, and a receipt with a TTL is stored.
import assert from 'node:assert/strict';
import { runTool } from '../peer.js';
import { withSet } from '../set.js';
import { atLeast, row } from '../table.js';

const ACCOUNTS = 100_000;
const HOT_ACCOUNTS = 10;
const SHAPES = [ACCOUNTS, HOT_ACCOUNTS].flatMap((accounts) =>
  [8, 32].map((connections) => ({ accounts, connections, key: `${accounts}-${connections}` })),
);

/** A server that lost or doubled work would look fast. */
async function verify(db, transfers) {
  const sum = (name, fields) =>
    db
      .collection(name)
      .aggregate([{ $group: { _id: null, ...fields } }])
      .next();
  const accounts = await sum('accounts', { balance: { $sum: '$balance' }, turnover: { $sum: '$turnover' } });
  const receipts = await sum('receipts', { count: { $sum: 1 }, amount: { $sum: '$amount' } });
  assert.deepEqual(
    { receipts: receipts.count, balance: accounts.balance, turnover: accounts.turnover },
    { receipts: transfers, balance: 0, turnover: 2 * receipts.amount },
  );
}

async function measure(peer, writeConcern, seconds) {
  await peer.db.collection('receipts').createIndex({ at: 1 }, { expireAfterSeconds: 3600 });
  const empty = (_, _id) => ({ _id, balance: 0, turnover: 0 });
  await peer.db.collection('accounts').insertMany(Array.from({ length: ACCOUNTS }, empty));
  await peer.settle();
  let transfers = 0;
  const send = async ({ accounts, connections }, length) => {
    const flags = ['-n', accounts, '-c', connections, '-s', length];
    const sent = await peer.metered(() => runTool('ebb_load', [...flags, 'transfers', `${peer.uri}&${writeConcern}`]));
    transfers += sent.requests;
    return sent;
  };
  await send(SHAPES[0], 2); // Warms the caches.
  const figures = {};
  for (const shape of SHAPES) {
    const { requests, cpuSeconds } = await send(shape, seconds);
    Object.assign(figures, { [shape.key]: requests / seconds, [`cpu-${shape.key}`]: (cpuSeconds * 1e6) / requests });
  }
  await verify(peer.db, transfers);
  return figures;
}

function rows(durability) {
  const title = ({ accounts, connections }) =>
    `Transactions, ${durability}, ${accounts === ACCOUNTS ? 'spread' : 'hot'} keys, ${connections} connections:`;
  return [
    ...SHAPES.map((shape) => row(`${title(shape)} commits a second`, shape.key, { more: true, target: atLeast(3) })),
    row(`${title(SHAPES[0])} server CPU for each (µs)`, `cpu-${SHAPES[0].key}`),
  ];
}

export default function workloads({ quick }) {
  const seconds = quick ? 4 : 15;
  const inSet = (peer, writeConcern) => withSet(peer, 1, () => measure(peer, writeConcern, seconds));
  // mongod has transactions only in a set. An Ebb set syncs every commit, so its like for w:1 is a single server.
  const unsynced = (peer) =>
    peer.kind === 'mongod' ? inSet(peer, 'w=1') : peer.start().then(() => measure(peer, 'w=1', seconds));
  return [
    { name: 'transactions-synced', measure: (peer) => inSet(peer, 'w=majority&journal=true'), rows: rows('synced') },
    { name: 'transactions-unsynced', measure: unsynced, rows: rows('w:1') },
  ];
}
