// Work whose cost must follow the live documents and not their history: a queue, sliding sessions, a mass delete.
import assert from 'node:assert/strict';
import { atMost, row } from '../table.js';

const SAMPLES = 4000;
const SESSIONS = 1000;
const BATCH = 10_000;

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

const CASES = {
  'take the first job': (peer, history) => queue(peer, history, 1),
  'take the last job': (peer, history) => queue(peer, history, -1),
  'count 1,000 sliding sessions': sessions,
  'find the oldest after a deleteMany': oldest,
};

async function measure(peer, history) {
  await peer.start();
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

export default function workloads({ quick }) {
  const history = quick ? 50_000 : 500_000;
  const rows = Object.keys(CASES).flatMap((name) => [
    row(`After ${history.toLocaleString('en')} changes, ${name}: server CPU (µs)`, name),
    row('The same, over its cost before them', `${name} growth`, { target: atMost(2) }),
  ]);
  return [{ name: 'churn', measure: (peer) => measure(peer, history), rows }];
}
