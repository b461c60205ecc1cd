// Log ingest under a 10 s TTL: its rate, how far expiry lags, and the disk during it and a minute after.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readSamples, watch } from '../samples.js';
import { atLeast, atMost, row } from '../table.js';

const TTL_MS = 10_000;
const BATCH_DOCUMENTS = 1000;

async function ingest(peer, seconds) {
  await peer.start();
  await peer.db.collection('events').createIndex({ at: 1 }, { expireAfterSeconds: TTL_MS / 1000 });
  const path = join(peer.folder, 'samples');
  const [sent, seen] = await watch(peer.load('ingest', ['-s', seconds, '-w', path]), 500, async () => ({
    removed: await peer.removedCount(),
    atMs: Date.now(),
    megabytes: peer.diskMegabytes(),
  }));
  const batches = readSamples(path);
  // Documents go oldest first, so the number removed tells which batch holds the oldest one left.
  const overdueMs = ({ removed, atMs }) => atMs - TTL_MS - batches[Math.floor(removed / BATCH_DOCUMENTS)].atMs;
  const peak = (part) => Math.max(...part.map(({ megabytes }) => megabytes));
  const half = Math.floor(seen.length / 2);
  return {
    rate: sent.documents / sent.seconds,
    overdueS: Math.max(0, ...seen.map(overdueMs)) / 1000,
    firstPeak: peak(seen.slice(0, half)),
    secondPeak: peak(seen.slice(half)),
    peakMegabytes: peer.peakMegabytes(),
    lastDeadlineMs: batches.at(-1).atMs + TTL_MS,
  };
}

async function ingestAndWait(peer, seconds) {
  const figures = await ingest(peer, seconds);
  await sleep(figures.lastDeadlineMs + 60_000 - Date.now());
  return { ...figures, leftMegabytes: peer.diskMegabytes() };
}

const overdue = (during) => row(`${during} most overdue (s)`, 'overdueS', { target: atMost(1) });

function tenMinutes() {
  const during = 'Ingest for 10 minutes:';
  const level = atMost((results) => 1.2 * results['long-ingest'].ebb.firstPeak, 'the first and a fifth');
  return {
    name: 'long-ingest',
    peers: ['ebb'],
    measure: (peer) => ingest(peer, 600),
    rows: [
      row(`${during} inserts a second`, 'rate'),
      overdue(during),
      row(`${during} peak disk, first half (MB)`, 'firstPeak'),
      row(`${during} peak disk, second half (MB)`, 'secondPeak', { target: level }),
      row(`${during} peak memory (MB)`, 'peakMegabytes'),
    ],
  };
}

export default function workloads({ quick }) {
  const seconds = quick ? 15 : 60;
  const during = `Ingest for ${seconds} s:`;
  const short = {
    name: 'ingest',
    measure: (peer) => ingestAndWait(peer, seconds),
    rows: [
      row(`${during} inserts a second`, 'rate', { more: true, target: atLeast(3) }),
      overdue(during),
      row(`${during} peak memory (MB)`, 'peakMegabytes'),
      row('Disk a minute after the last expired (MB)', 'leftMegabytes', { target: atMost(32) }),
    ],
  };
  return quick ? [short] : [short, tenMinutes()];
}
