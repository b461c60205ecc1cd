// Log ingest under a 10 s TTL, and the disk that is left a minute after the last document expired.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readSamples, watch } from '../samples.js';
import { atLeast, atMost, row } from '../table.js';

const TTL_MS = 10_000;
const BATCH_DOCUMENTS = 1000;

async function measure(peer, seconds) {
  await peer.start();
  await peer.db.collection('events').createIndex({ at: 1 }, { expireAfterSeconds: TTL_MS / 1000 });
  const path = join(peer.folder, 'samples');
  const [ingest, seen] = await watch(peer.load('ingest', ['-s', seconds, '-w', path]), 500, async () => ({
    removed: await peer.removedCount(),
    atMs: Date.now(),
    megabytes: peer.diskMegabytes(),
  }));
  const batches = readSamples(path);
  await sleep(batches.at(-1).atMs + TTL_MS + 60_000 - Date.now());

  // Documents go oldest first, so the number removed tells which batch holds the oldest one left.
  const overdueMs = ({ removed, atMs }) => atMs - TTL_MS - batches[Math.floor(removed / BATCH_DOCUMENTS)].atMs;
  const peak = (part) => Math.max(...part.map(({ megabytes }) => megabytes));
  const half = Math.floor(seen.length / 2);
  return {
    rate: ingest.documents / ingest.seconds,
    overdueS: Math.max(0, ...seen.map(overdueMs)) / 1000,
    firstPeak: peak(seen.slice(0, half)),
    secondPeak: peak(seen.slice(half)),
    leftMegabytes: peer.diskMegabytes(),
    peakMegabytes: peer.peakMegabytes(),
  };
}

export default function workloads({ quick }) {
  const seconds = quick ? 30 : 600;
  const during = `Ingest for ${seconds} s:`;
  const level = atMost((results) => 1.2 * results.ingest.ebb.firstPeak, 'the first half and a fifth');
  return [
    {
      name: 'ingest',
      measure: (peer) => measure(peer, seconds),
      rows: [
        row(`${during} inserts a second`, 'rate', { more: true, target: atLeast(3) }),
        row(`${during} most overdue (s)`, 'overdueS', { target: atMost(1) }),
        row(`${during} peak disk, first half (MB)`, 'firstPeak'),
        row(`${during} peak disk, second half (MB)`, 'secondPeak', { target: quick ? undefined : level }),
        row(`${during} peak memory (MB)`, 'peakMegabytes'),
        row('Disk a minute after the last expired (MB)', 'leftMegabytes', { target: atMost(32) }),
      ],
    },
  ];
}
