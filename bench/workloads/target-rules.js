// The rules archive, rollUp, cascade and evict, beside what a user of mongod sends instead. Half of a collection goes.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { atLeast, row } from '../table.js';

const BATCH = 1000;
const HOUR_S = 3600;
const PAGES = 100;
const CHILDREN = 3;
const NOTE = 'n'.repeat(150);
const GROUP = { _id: '$page', n: { $sum: 1 }, ms: { $sum: '$ms' }, slowest: { $max: '$ms' } };
const ADD_GROUPS = { n: { $add: ['$n', '$$new.n'] }, ms: { $add: ['$ms', '$$new.ms'] }, slowest: { $max: ['$slowest', '$$new.slowest'] } };

async function fill(collection, count, document) {
  for (let first = 0; first < count; first += BATCH) {
    await collection.insertMany(Array.from({ length: BATCH }, (_, i) => ({ _id: first + i, ...document(first + i), note: NOTE })));
  }
}

/** `byHand(events, target, due)` comes before mongod's deleteMany; `reached(target)` counts what has been dealt with. */
const KINDS = {
  archive: {
    instead: '$merge and deleteMany',
    rule: { archive: 'at_1', into: 'target' },
    byHand: (events, _, due) => events.aggregate([{ $match: due }, { $merge: 'target' }]).toArray(),
    reached: (target) => target.countDocuments(),
  },
  rollUp: {
    instead: '$group, $merge and deleteMany',
    rule: { rollUp: 'at_1', into: 'target', group: GROUP },
    byHand: (events, _, due) =>
      events.aggregate([{ $match: due }, { $group: GROUP }, { $merge: { into: 'target', whenMatched: [{ $set: ADD_GROUPS }] } }]).toArray(),
    reached: async (target) => (await target.find().toArray()).reduce((sum, { n }) => sum + n, 0),
  },
  cascade: {
    instead: `deleteMany of it and its ${CHILDREN} children`,
    rule: { cascade: 'at_1', to: 'target', foreignField: 'event' },
    async prepare(target, count) {
      await target.createIndex({ event: 1 });
      await fill(target, count * CHILDREN, (i) => ({ event: Math.floor(i / CHILDREN) }));
    },
    async byHand(events, target, due) {
      const ids = await events.find(due, { projection: { _id: 1 } }).map(({ _id }) => _id).toArray();
      for (let first = 0; first < ids.length; first += BATCH) {
        await target.deleteMany({ event: { $in: ids.slice(first, first + BATCH) } });
      }
    },
    reached: async (target, count) => count - (await target.countDocuments()) / CHILDREN,
  },
  evict: { instead: 'deleteMany' },
};

async function applyRule(db, { rule }, count) {
  const budget = { evict: 'at_1', maxDocuments: Math.floor(count / 2 / 0.95) };
  await db.command({ collMod: 'events', expiryRules: [{ name: 'r', ...(rule ?? budget) }] });
  if (rule) {
    await db.command({ collMod: 'events', index: { name: 'at_1', expireAfterSeconds: HOUR_S } });
  }
  for (let isDone = false; !isDone; ) {
    await sleep(100);
    const { indexes, rules } = await db.command({ expiryReport: 'events', maxEntries: 1 });
    isDone = indexes[0].backlog === 0 && !rules[0].pending && !rules[0].overBudget;
  }
}

async function measure(peer, kind, count) {
  await peer.start();
  const [events, target] = ['events', 'target'].map((name) => peer.db.collection(name));
  const cutMs = Date.now() - HOUR_S * 1000;
  await events.createIndex({ at: 1 }, { expireAfterSeconds: 24 * HOUR_S });
  await fill(events, count, (i) => ({
    at: new Date(cutMs + i + (i < count / 2 ? -1 : 1) * HOUR_S * 1000),
    page: `/page/${i % PAGES}`,
    ms: i % 977,
  }));
  await kind.prepare?.(target, count);
  await peer.settle();
  const before = peer.fineCpuSeconds();
  if (peer.kind === 'ebb') {
    await applyRule(peer.db, kind, count);
  } else {
    const due = { at: { $lte: new Date(cutMs) } };
    await kind.byHand?.(events, target, due);
    await events.deleteMany(due);
  }
  await peer.settle();
  const cpuSeconds = peer.fineCpuSeconds() - before;
  const gone = count - (await events.countDocuments());
  assert.ok(gone > 0.45 * count && gone < 0.51 * count);
  assert.equal((await kind.reached?.(target, count)) ?? gone, gone);
  return { us: (cpuSeconds * 1e6) / gone };
}

export default function workloads({ quick }) {
  const count = quick ? 100_000 : 1_000_000;
  return Object.entries(KINDS).map(([name, kind]) => ({
    name: `rule-${name}`,
    measure: (peer) => measure(peer, kind, count),
    rows: [row(`Rule ${name}, or ${kind.instead}: server CPU for a document (µs)`, 'us', { target: atLeast(3) })],
  }));
}
