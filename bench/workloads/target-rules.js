// The rules archive, rollUp, cascade and evict, beside what a user of mongod sends instead: as half of a collection goes
// at once, and as documents expire at a steady rate.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { atLeast, row } from '../table.js';

const BATCH = 1000;
const HOUR_S = 3600;
const PAGES = 100;
const CHILDREN = 3;
const STEADY_RATES = [1000, 10_000];
const STEADY_S = 5;
const STEADY_LEAD_MS = 6000;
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

const event = (i, dateMs) => ({ at: new Date(dateMs), page: `/page/${i % PAGES}`, ms: i % 977 });

async function removeByHand(events, target, kind, cutMs) {
  const due = { at: { $lte: new Date(cutMs) } };
  await kind.byHand?.(events, target, due);
  await events.deleteMany(due);
}

async function measure(peer, kind, count) {
  await peer.start();
  const [events, target] = ['events', 'target'].map((name) => peer.db.collection(name));
  const cutMs = Date.now() - HOUR_S * 1000;
  await events.createIndex({ at: 1 }, { expireAfterSeconds: 24 * HOUR_S });
  await fill(events, count, (i) => event(i, cutMs + i + (i < count / 2 ? -1 : 1) * HOUR_S * 1000));
  await kind.prepare?.(target, count);
  await peer.settle();
  const before = peer.fineCpuSeconds();
  await (peer.kind === 'ebb' ? applyRule(peer.db, kind, count) : removeByHand(events, target, kind, cutMs));
  await peer.settle();
  const cpuSeconds = peer.fineCpuSeconds() - before;
  const gone = count - (await events.countDocuments());
  assert.ok(gone > 0.45 * count && gone < 0.51 * count);
  assert.equal((await kind.reached?.(target, count)) ?? gone, gone);
  return { us: (cpuSeconds * 1e6) / gone };
}

/** mongod's user does it each second, which is as late as a rule may be. */
async function steadyUs(peer, kind, rate) {
  const db = peer.client.db(`steady${rate}`);
  const [events, target] = ['events', 'target'].map((name) => db.collection(name));
  const count = rate * STEADY_S;
  await kind.prepare?.(target, count);
  await events.createIndex({ at: 1 }, peer.kind === 'ebb' ? { expireAfterSeconds: 0 } : {});
  if (peer.kind === 'ebb') {
    await db.command({ collMod: 'events', expiryRules: [{ name: 'r', ...kind.rule }] });
  }
  const startMs = Date.now() + STEADY_LEAD_MS;
  await fill(events, count, (i) => event(i, startMs + (i * 1000) / rate));
  assert.ok(Date.now() < startMs, 'the load was too slow');
  await sleep(startMs - Date.now());
  const before = peer.fineCpuSeconds();
  for (let second = 1; second <= STEADY_S; second++) {
    await sleep(Math.max(startMs + second * 1000 - Date.now(), 0));
    await (peer.kind === 'mongod' && removeByHand(events, target, kind, startMs + second * 1000));
  }
  await (peer.kind === 'ebb' && db.command({ expiryPurge: 'events' }));
  const cpuSeconds = peer.fineCpuSeconds() - before;
  assert.equal(await kind.reached(target, count), count);
  return (cpuSeconds * 1e6) / count;
}

async function measureSteady(peer, kind) {
  await peer.start();
  const figures = {};
  for (const rate of STEADY_RATES) {
    figures[`us${rate}`] = await steadyUs(peer, kind, rate);
  }
  return figures;
}

export default function workloads({ quick }) {
  const count = quick ? 100_000 : 1_000_000;
  const atOnce = Object.entries(KINDS).map(([name, kind]) => ({
    name: `rule-${name}`,
    measure: (peer) => measure(peer, kind, count),
    rows: [row(`Rule ${name}, or ${kind.instead}: server CPU for a document (µs)`, 'us', { target: atLeast(3) })],
  }));
  const steady = ['archive', 'rollUp', 'cascade'].map((name) => ({
    name: `rule-steady-${name}`,
    measure: (peer) => measureSteady(peer, KINDS[name]),
    rows: STEADY_RATES.map((rate) => row(`Rule ${name} on ${rate} a second: server CPU for a document (µs)`, `us${rate}`)),
  }));
  return [...atOnce, ...steady];
}
