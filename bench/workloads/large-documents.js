// Documents of 1 to 15 MB that are stored, read and expire: the memory that they take, and what is kept afterwards.
import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { atMost, row } from '../table.js';

const CONNECTIONS = 4;
const CACHE_MB = 256;
const RULE_MB = CACHE_MB + 200;

async function measure(peer, count) {
  await peer.start([peer.kind === 'mongod' ? '--wiredTigerCacheSizeGB' : '--cacheSizeGB', String(CACHE_MB / 1024)]);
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

export default function workloads({ quick }) {
  const title = `Documents of 1-15 MB, a cache of ${CACHE_MB} MB:`;
  return [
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
