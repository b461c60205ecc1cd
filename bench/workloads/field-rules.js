// The rules unset, pull and slide, beside what a user of mongod sends instead.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { atLeast, atMost, row } from '../table.js';

const BATCH = 1000;
const HOUR_S = 3600;
const CONNECTIONS = 8;
const LOGINS = 1000;
const READS_A_LOGIN = 10;
const NOTE = 'n'.repeat(150);

const hoursFromNow = (hours, ms = 0) => new Date(Date.now() + hours * HOUR_S * 1000 + ms);
/** Half of the documents have a date that is two hours old. */
const dateOf = (i) => hoursFromNow(i % 2 ? 1 : -2, i);

const TRIMS = {
  unset: {
    rule: { unset: ['ip'], at: 'seen' },
    document: (i) => ({ ip: `10.0.${(i >> 8) % 256}.${i % 256}`, seen: dateOf(i) }),
    index: [{ seen: 1 }, { partialFilterExpression: { ip: { $exists: true } } }],
    due: (cut) => ({ seen: { $lte: cut }, ip: { $exists: true } }),
    update: () => ({ $unset: { ip: 1 } }),
  },
  pull: {
    rule: { pull: 'codes', at: 'until' },
    document: (i) => ({ codes: [dateOf(i), hoursFromNow(2, i), hoursFromNow(3, i)].map((until) => ({ i, until })) }),
    index: [{ 'codes.until': 1 }],
    due: (cut) => ({ 'codes.until': { $lte: cut } }),
    update: (cut) => ({ $pull: { codes: { until: { $lte: cut } } } }),
  },
};

async function fill(collection, count, document) {
  for (let first = 0; first < count; first += BATCH) {
    await collection.insertMany(Array.from({ length: BATCH }, (_, i) => ({ _id: first + i, ...document(first + i), note: NOTE })));
  }
}

async function cpuSecondsOf(peer, work) {
  const before = peer.fineCpuSeconds();
  await work();
  return peer.fineCpuSeconds() - before;
}

/** Each server has an index of the dates: Ebb the rule's own, and mongod one for the update's filter. */
async function measureTrim(peer, trim, count) {
  await peer.start();
  const users = await peer.db.createCollection('users');
  const setRule = (afterSeconds) => peer.db.command({ collMod: 'users', expiryRules: [{ name: 'r', ...trim.rule, afterSeconds }] });
  await (peer.kind === 'ebb' ? setRule(24 * HOUR_S) : users.createIndex(...trim.index));
  const filling = await cpuSecondsOf(peer, () => fill(users, count, trim.document).then(() => peer.settle()));
  const cut = hoursFromNow(-1);
  const trimming = await cpuSecondsOf(peer, async () => {
    if (peer.kind === 'ebb') {
      await setRule(HOUR_S);
      while ((await peer.db.command({ expiryReport: 'users', maxEntries: 1 })).indexes[0].removed.documents < count / 2) {
        await sleep(100);
      }
    } else {
      assert.equal((await users.updateMany(trim.due(cut), trim.update(cut))).modifiedCount, count / 2);
    }
    await peer.settle();
  });
  await peer.client.db('admin').command({ setParameter: 1, ttlMonitorEnabled: false }); // Now nothing is hidden.
  assert.equal(await users.countDocuments(trim.due(cut)), 0);
  assert.equal(await users.countDocuments(trim.due(hoursFromNow(1.5))), count / 2);
  return { insertUs: (filling * 1e6) / count, trimUs: (trimming * 1e6) / (count / 2) };
}

/** Reads each login `times` times, of which the first finds its date due to move. */
async function readUs(peer, { logins, read }, times) {
  await logins.updateMany({}, { $set: { at: hoursFromNow(-1) } });
  const reads = LOGINS * times;
  let sent = 0;
  const send = async () => {
    while (sent < reads) {
      assert.ok(await read({ _id: (sent++ * 7919) % LOGINS }));
    }
  };
  return ((await cpuSecondsOf(peer, () => Promise.all(Array.from({ length: CONNECTIONS }, send)))) * 1e6) / reads;
}

async function measureSlide(peer, rounds) {
  await peer.start();
  const [plain, sliding] = ['plain', 'sliding'].map((name) => {
    const logins = peer.db.collection(name);
    return { logins, read: (filter) => logins.findOne(filter), us: 0, firstUs: 0 };
  });
  for (const { logins } of [plain, sliding]) {
    await logins.createIndex({ at: 1 }, { expireAfterSeconds: 5 * HOUR_S });
    await fill(logins, LOGINS, () => ({}));
  }
  if (peer.kind === 'ebb') {
    await peer.db.command({ collMod: 'sliding', expiryRules: [{ name: 'idle', slide: 'at_1' }] });
  } else {
    sliding.read = (filter) => sliding.logins.findOneAndUpdate(filter, { $currentDate: { at: true } });
  }
  // A slow client makes each read cost the server more, so this one warms up first, and the two take turns to lead.
  await readUs(peer, plain, READS_A_LOGIN);
  for (let round = 0, ways = [plain, sliding]; round < rounds; round++, ways.reverse()) {
    for (const way of ways) {
      way.us += (await readUs(peer, way, READS_A_LOGIN)) / rounds;
      way.firstUs += (await readUs(peer, way, 1)) / rounds;
    }
    assert.equal(await sliding.logins.countDocuments({ at: { $gt: hoursFromNow(-0.5) } }), LOGINS);
  }
  return { slidingUs: sliding.us, overPlain: sliding.us / plain.us, movingOverPlain: sliding.firstUs / plain.firstUs };
}

export default function workloads({ quick }) {
  const count = quick ? 100_000 : 1_000_000;
  const trims = Object.entries(TRIMS).map(([name, trim]) => ({
    name: `rule-${name}`,
    measure: (peer) => measureTrim(peer, trim, count),
    rows: [
      row(`Rule ${name}, or updateMany: server CPU for a document (µs)`, 'trimUs', { target: atLeast(3) }),
      row(`Rule ${name}, or an index of the dates: server CPU for an insert (µs)`, 'insertUs'),
    ],
  }));
  const slide = {
    name: 'rule-slide',
    measure: (peer) => measureSlide(peer, quick ? 4 : 10),
    rows: [
      row('Rule slide, or findAndModify: server CPU for a read (µs)', 'slidingUs', { target: atLeast(3) }),
      row('Rule slide: the same over that for a plain read', 'overPlain', { target: atMost(1.3) }),
      row('Rule slide: the same if every read moves the date', 'movingOverPlain'),
    ],
  };
  return [...trims, slide];
}
