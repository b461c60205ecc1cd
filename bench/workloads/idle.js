// Many collections with TTL indexes and nothing due: what a start and a quiet server cost.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { atMost, row } from '../table.js';

const AT_ONCE = 8;
const MONGOD_FILES_A_COLLECTION = 3; // The documents and two indexes. It aborts when it cannot open one.

const openFilesLimit = () => Number(/Max open files\s+\S+\s+(\d+)/.exec(readFileSync('/proc/self/limits', 'utf8'))[1]);

async function measure(peer, collections, seconds) {
  const files = collections * MONGOD_FILES_A_COLLECTION;
  if (peer.kind === 'mongod' && openFilesLimit() <= files) {
    return { skipped: `it needs more than ${files} open files, and the limit is ${openFilesLimit()}` };
  }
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

function workload(collections, seconds) {
  const among = `${collections.toLocaleString('en')} TTL collections:`;
  return {
    name: 'idle',
    measure: (peer) => measure(peer, collections, seconds),
    rows: [
      row(`${among} idle CPU (% of a core)`, 'percent', { target: atMost(0.1) }),
      row(`${among} start-up (s)`, 'startSeconds', { target: atMost(2) }),
      row(`${among} memory (MB)`, 'peakMegabytes'),
    ],
    report: ({ mongod }) => mongod?.skipped && `${among} mongod was not run, as ${mongod.skipped}.`,
  };
}

export default function workloads({ quick }) {
  return [quick ? workload(500, 10) : workload(10_000, 30)];
}
