// The collection of requests that several workloads share: loading it, expiring its old part, proving that gone.
import assert from 'node:assert/strict';
import { statSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { progress, timed, watch } from './samples.js';

const DAY_S = 24 * 3600;
const DISK_BYTES_A_DOCUMENT = 200; // Generous for either server, with its log and its compactions.
const SAMPLE_BYTES_A_THOUSAND = 16;

/** It expires the old requests, and no others. */
export const CUT_RULE = { keyPattern: { createtime: 1 }, expireAfterSeconds: 20 * DAY_S };

export const millions = (count) => `${Number((count / 1e6).toFixed(2))} M`;

/** The flags that describe the collection to ebb_load. */
export function requestFlags({ count, old = 0, random = false, endMs }) {
  return ['-n', count, '-o', old, ...(random ? ['-r'] : []), ...(endMs ? ['-e', endMs] : [])];
}

export function checkRoom(folder, count) {
  const { bavail, bsize } = statfsSync(folder);
  const gigabytes = (bytes) => (bytes / 2 ** 30).toFixed(1);
  assert.ok(
    bavail * bsize >= count * DISK_BYTES_A_DOCUMENT,
    `${millions(count)} documents need ${gigabytes(count * DISK_BYTES_A_DOCUMENT)} GB in ${folder}, ` +
      `which has ${gigabytes(bavail * bsize)} GB free`,
  );
}

/** Loads them under a TTL of a year, and lets the server settle. Its CPU time counts the settling. */
export async function loadRequests(peer, shape) {
  const requests = peer.db.collection('requests');
  await requests.createIndex({ createtime: 1 }, { expireAfterSeconds: 365 * DAY_S });
  for (const field of shape.indexed ?? []) {
    await requests.createIndex({ [field]: 1 });
  }
  const samples = join(peer.folder, 'fill');
  return peer.metered(async () => {
    const [filled] = await watch(peer.load('fill', [...requestFlags(shape), '-w', samples]), 30_000, () => {
      const done = ((statSync(samples, { throwIfNoEntry: false })?.size ?? 0) / SAMPLE_BYTES_A_THOUSAND) * 1000;
      progress(`${peer.name}: loaded ${millions(done)} of ${millions(shape.count)}`);
    });
    await peer.settle();
    return filled;
  });
}

/** Cuts the TTL to 20 days, and waits until `old` are removed or `limitS` has passed. */
export async function expireOld(peer, old, limitS = 3600) {
  const { result: removed, seconds } = await timed(async () => {
    const startedMs = Date.now();
    await peer.db.command({ collMod: 'requests', index: CUT_RULE });
    for (;;) {
      const count = await peer.removedCount();
      const waitedMs = Date.now() - startedMs;
      if (count >= old || waitedMs >= limitS * 1000) {
        return count;
      }
      await sleep(Math.max(5, waitedMs / 100)); // Asking costs the server a little, so only as often as 1% needs.
    }
  });
  return { removed, seconds };
}

/** With the brake on nothing is hidden, so a count shows what is really stored. */
export async function proveRemoved(peer, { count, old }) {
  await peer.stop();
  await peer.start(['--setParameter', 'ttlMonitorEnabled=false']);
  assert.equal(await peer.db.collection('requests').countDocuments(), count - old, 'documents left after the expiry');
}
