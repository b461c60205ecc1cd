// Ordinary work on a large collection: a range, a group and an index build.
import assert from 'node:assert/strict';
import { loadRequests, millions, requestFlags } from '../requests.js';
import { timed } from '../samples.js';
import { atLeast, row } from '../table.js';

const PATIENCE_S = 30;

/** The best of three, so that either server has had the chance to fill its cache; or the first, if that is long. */
async function best(work) {
  const first = await work();
  return first > PATIENCE_S ? first : Math.min(first, await work(), await work());
}

async function measure(peer, count) {
  const shape = { count, endMs: Date.now() };
  await peer.start();
  await loadRequests(peer, shape);
  const requests = peer.db.collection('requests');
  const fetch = await best(async () => {
    const { documents, seconds } = await peer.load('fetch', requestFlags(shape));
    assert.equal(documents, count / 10);
    return seconds;
  });
  const group = await best(async () => {
    const pipeline = [{ $group: { _id: '$status', count: { $sum: 1 } } }];
    const { result, seconds } = await timed(() => requests.aggregate(pipeline).toArray());
    assert.equal(
      result.reduce((sum, status) => sum + status.count, 0),
      count,
    );
    return seconds;
  });
  const build = await timed(() => requests.createIndex({ user: 1 }));
  assert.equal(await requests.countDocuments({ user: { $gte: '' } }, { hint: 'user_1' }), count);
  return { fetch, group, build: build.seconds };
}

export default function workloads({ quick }) {
  const count = quick ? 300_000 : 1e7;
  const on = `On ${millions(count)}:`;
  const target = atLeast(1);
  return [
    {
      name: 'queries',
      measure: (peer) => measure(peer, count),
      rows: [
        row(`${on} fetch a tenth by a range of createtime (s)`, 'fetch', { target }),
        row(`${on} count by status with $group (s)`, 'group', { target }),
        row(`${on} build an index on user (s)`, 'build', { target }),
      ],
    },
  ];
}
