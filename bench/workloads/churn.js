// Work whose cost must follow the live documents and not their history: a queue, sliding sessions, a mass delete.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { SMALL_CACHE_MB } from '../peer.js';
import { atMost, row } from '../table.js';

const SAMPLES = 4000;
const SESSIONS = 1000;
const BATCH = 10_000;
const TURN_JOBS = 20;
const PERIODS = 10;
const TURN_MS = 50; // So that every server gathers the same history.

/** The server's CPU for one call, in microseconds. */
async function cost(peer, work) {
  const { cpuSeconds } = await peer.metered(async () => {
    for (let i = 0; i < SAMPLES; i++) {
      await work();
    }
  });
  return (cpuSeconds * 1e6) / SAMPLES;
}

async function fill(collection, count, documentAt) {
  for (let done = 0; done < count; done += BATCH) {
    await collection.insertMany(Array.from({ length: Math.min(BATCH, count - done) }, (_, i) => documentAt(done + i)));
  }
}

async function queue(peer, history, direction) {
  const jobs = peer.db.collection(`jobs${direction}`);
  await jobs.createIndex({ state: 1, rank: 1 });
  await fill(jobs, history + SAMPLES, (i) => ({ state: 'ready', rank: i * direction }));
  const finish = { $set: { state: 'done' } };
  return {
    work: async () => assert.ok(await jobs.findOneAndUpdate({ state: 'ready' }, finish, { sort: { rank: direction } })),
    age: () => jobs.updateMany({ state: 'ready', rank: { $gt: -history, $lt: history } }, finish),
  };
}

async function sessions(peer, history) {
  const collection = peer.db.collection('sessions');
  await collection.createIndex({ seen: 1 }, { expireAfterSeconds: 3600 });
  const since = new Date();
  await fill(collection, SESSIONS, () => ({ seen: since }));
  return {
    work: async () => assert.equal(await collection.countDocuments({ seen: { $gte: since } }), SESSIONS),
    async age() {
      for (let round = 1; round <= history / SESSIONS; round++) {
        await collection.updateMany({}, { $set: { seen: new Date(since.getTime() + round) } });
      }
    },
  };
}

async function oldest(peer, history) {
  const events = peer.db.collection('events');
  await fill(events, history + 1, (_id) => ({ _id }));
  return {
    work: async () => assert.ok(await events.findOne({}, { sort: { _id: 1 } })),
    age: () => events.deleteMany({ _id: { $lt: history } }),
  };
}

/** Sweeps remove such a run by range, which a scan meets in another way than single deletes. */
async function survivor(peer, history, direction) {
  const events = peer.db.collection(`expiring${direction}`);
  await events.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  await events.insertOne({ _id: direction * history });
  return {
    work: async () => assert.ok(await events.findOne({}, { sort: { _id: direction } })),
    async age() {
      const removed = (await peer.removedCount()) + history;
      await fill(events, history, (i) => ({ _id: direction * i, until: new Date() }));
      while ((await peer.removedCount()) < removed) {
        await sleep(100);
      }
    },
  };
}

const CASES = {
  'take the first job': (peer, history) => queue(peer, history, 1),
  'take the last job': (peer, history) => queue(peer, history, -1),
  'count 1,000 sliding sessions': sessions,
  'find the oldest after a deleteMany': oldest,
  'find the first after an expiry': (peer, history) => survivor(peer, history, 1),
  'find the last after an expiry': (peer, history) => survivor(peer, history, -1),
};

async function measure(peer, history, flags) {
  await peer.start(flags);
  const figures = {};
  for (const [name, prepare] of Object.entries(CASES)) {
    const { work, age } = await prepare(peer, history);
    const fresh = await cost(peer, work);
    await age();
    figures[name] = await cost(peer, work);
    figures[`${name} growth`] = figures[name] / fresh;
  }
  return figures;
}

/** Each turn keeps the amount of live data as it is, while other documents expire. */
async function steadyTurns(peer) {
  const [jobs, active] = ['jobs', 'sessions'].map((name) => peer.db.collection(name));
  await jobs.createIndexes([{ key: { state: 1, rank: 1 } }, { key: { done: 1 }, expireAfterSeconds: 1 }]);
  await active.createIndex({ seen: 1 }, { expireAfterSeconds: 3600 });
  const job = (rank) => ({ state: 'ready', rank });
  await fill(jobs, TURN_JOBS, job);
  await fill(active, SESSIONS, (_id) => ({ _id, seen: new Date() }));
  let next = TURN_JOBS;
  return async () => {
    await jobs.insertMany(Array.from({ length: TURN_JOBS }, () => job(next++)));
    const finish = { $set: { state: 'done', done: new Date() } };
    for (const rank of [1, -1]) {
      assert.ok(await jobs.findOneAndUpdate({ state: 'ready' }, finish, { sort: { rank } }));
      assert.ok(await active.findOne({}, { sort: { seen: rank } }));
    }
    await jobs.updateMany({ state: 'ready', rank: { $lt: next - TURN_JOBS } }, finish);
    const first = next % SESSIONS;
    await active.updateMany({ _id: { $gte: first, $lt: first + TURN_JOBS } }, { $currentDate: { seen: true } });
    assert.equal(await active.countDocuments({ seen: { $gt: new Date(0) } }), SESSIONS);
  };
}

async function measureSteady(peer, seconds) {
  await peer.start();
  const turn = await steadyTurns(peer);
  const costs = [];
  while (costs.length < PERIODS) {
    let turns = 0;
    const { cpuSeconds } = await peer.metered(async () => {
      for (const endMs = performance.now() + (seconds * 1000) / PERIODS; performance.now() < endMs; turns++) {
        await Promise.all([turn(), sleep(TURN_MS)]);
      }
    });
    costs.push((cpuSeconds * 1e6) / turns);
  }
  return { worst: Math.max(...costs), growth: Math.max(...costs) / costs[0] };
}

function rowsFor(history) {
  return Object.keys(CASES).flatMap((name) => [
    row(`After ${history.toLocaleString('en')} changes, ${name}: server CPU (µs)`, name),
    row('The same, over its cost before them', `${name} growth`, { target: atMost(2) }),
  ]);
}

export default function workloads({ quick }) {
  const history = quick ? 50_000 : 500_000;
  const long = {
    name: 'churn-long',
    measure: (peer) => measure(peer, 10 * history, peer.cacheFlags(SMALL_CACHE_MB)),
    rows: rowsFor(10 * history),
  };
  const seconds = quick ? 15 : 600;
  const steady = [
    row(`A queue and sliding sessions for ${seconds} s: server CPU for a turn, in the worst tenth (µs)`, 'worst'),
    row('The same, over its cost in the first tenth', 'growth', { target: atMost(2) }),
  ];
  return [
    { name: 'churn', measure: (peer) => measure(peer, history), rows: rowsFor(history) },
    ...(quick ? [] : [long]),
    { name: 'churn-steady', measure: (peer) => measureSteady(peer, seconds), rows: steady },
  ];
}
