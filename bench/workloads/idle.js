// Many collections with TTL indexes and nothing due: what a start and a quiet server cost.
import { setTimeout as sleep } from 'node:timers/promises';
import { atMost, row } from '../table.js';

const AT_ONCE = 8;

async function measure(peer, collections, seconds) {
  await peer.start();
  let next = 0;
  const create = async () => {
    while (next < collections) {
      const collection = peer.db.collection(`c${next++}`);
      await collection.createIndex({ at: 1 }, { expireAfterSeconds: 24 * 3600 });
      await collection.insertOne({ at: new Date() });
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, create));
  await peer.stop();
  const startSeconds = await peer.start();
  await peer.client.close(); // Its heartbeats would be counted.
  await sleep(5000);
  const idle = await peer.metered(() => sleep(seconds * 1000));
  return { startSeconds, percent: (idle.cpuSeconds * 100) / seconds, peakMegabytes: peer.peakMegabytes() };
}

export default function workloads({ quick }) {
  const collections = quick ? 1000 : 10_000;
  const among = `${collections.toLocaleString('en')} TTL collections:`;
  return [
    {
      name: 'idle',
      measure: (peer) => measure(peer, collections, quick ? 15 : 30),
      rows: [
        row(`${among} idle CPU (% of a core)`, 'percent', { target: atMost(0.1) }),
        row(`${among} start-up (s)`, 'startSeconds', { target: atMost(2) }),
        row(`${among} memory (MB)`, 'peakMegabytes'),
      ],
    },
  ];
}
