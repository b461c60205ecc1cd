// Large documents: the memory that they take as they are stored, read and expire, and the cost of putting that off.
import assert from 'node:assert/strict';
import { randomBytes, randomInt, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { atLeast, atMost, row } from '../table.js';

const CONNECTIONS = 4;
const CACHE_MB = 256;
const RULE_MB = CACHE_MB + 200;

async function measure(peer, count) {
  await peer.start(peer.cacheFlags(CACHE_MB));
  const files = peer.db.collection('files');
  await files.createIndex({ at: 1 }, { expireAfterSeconds: 10 });
  const bytes = randomBytes(15 * 2 ** 20);
  let sent = 0;
  const send = async () => {
    while (sent < count) {
      const file = { _id: randomUUID(), at: new Date(), bytes: bytes.subarray(0, (1 + ((sent++ * 7) % 15)) * 2 ** 20) };
      await files.insertOne(file);
      assert.equal((await files.findOne({ _id: file._id })).bytes.length(), file.bytes.length);
    }
  };
  const { cpuSeconds } = await peer.metered(() => Promise.all(Array.from({ length: CONNECTIONS }, send)));
  while ((await peer.removedCount()) < count) {
    await sleep(500);
  }
  await peer.settle();
  return { cpu: (cpuSeconds * 1000) / count, peak: peer.peakMegabytes(), kept: peer.residentMegabytes() };
}

/** The CPU counts what the refreshes leave for the background. */
async function refresh(peer, name, { kilobytes, count }, seconds) {
  const pages = peer.db.collection(name);
  await pages.createIndex({ at: 1 }, { expireAfterSeconds: 3600 });
  for (let _id = 0; _id < count; _id++) {
    await pages.insertOne({ _id, at: new Date(), bytes: randomBytes(kilobytes * 1000) });
  }
  await peer.settle();
  let sent = 0;
  const { cpuSeconds } = await peer.metered(async () => {
    for (const endMs = performance.now() + seconds * 1000; performance.now() < endMs; sent++) {
      const { modifiedCount } = await pages.updateOne({ _id: randomInt(count) }, { $set: { at: new Date(Date.now() + sent) } });
      assert.equal(modifiedCount, 1);
    }
    await peer.settle();
  });
  return (cpuSeconds * 1e6) / sent;
}

async function measureRefreshes(peer, shapes, seconds) {
  await peer.start(peer.cacheFlags(CACHE_MB));
  const figures = {};
  for (const [at, shape] of shapes.entries()) {
    figures[at] = await refresh(peer, `pages${at}`, shape, seconds);
  }
  return figures;
}

export default function workloads({ quick }) {
  const title = `Documents of 1-15 MB, a cache of ${CACHE_MB} MB:`;
  const shapes = [
    { kilobytes: 20, count: 1000 },
    { kilobytes: 100, count: 200 },
    { kilobytes: 1000, count: 20 },
    { kilobytes: 3000, count: 8 },
    { kilobytes: 10_000, count: 4 },
    ...(quick ? [] : [{ kilobytes: 100, count: 10_000 }]),
  ];
  return [
    {
      name: 'documents-refresh',
      measure: (peer) => measureRefreshes(peer, shapes, quick ? 1 : 10),
      rows: shapes.map(({ kilobytes, count }, at) =>
        row(`Refresh one of ${count} documents of ${kilobytes} KB: server CPU (µs)`, at, { target: atLeast(1.2) }),
      ),
    },
    {
      name: 'documents-large',
      measure: (peer) => measure(peer, quick ? 60 : 600),
      rows: [
        row(`${title} server CPU to store and read one (ms)`, 'cpu'),
        row(`${title} peak memory (MB)`, 'peak', { target: atMost(RULE_MB) }),
        row(`${title} memory once they have expired (MB)`, 'kept'),
      ],
    },
  ];
}
