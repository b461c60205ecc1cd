// The cost of expiryReport on a large collection, and that its dry run gives the count that collMod then removes.
import assert from 'node:assert/strict';
import { WORK } from '../peer.js';
import { CUT_RULE, checkRoom, expireOld, loadRequests, millions, proveRemoved } from '../requests.js';
import { timed } from '../samples.js';
import { row } from '../table.js';

const ENTRIES_MAX = 10_000;

async function measure(peer, shape) {
  await peer.start();
  await loadRequests(peer, shape);
  const ask = (options) => timed(() => peer.db.command({ expiryReport: 'requests', ...options }));
  const forecast = { stepSeconds: 30 * 24 * 3600, steps: 13 };
  const exact = await ask({ forecast });
  const bounded = await ask({ forecast, maxEntries: ENTRIES_MAX });
  const [counts, estimates] = [exact, bounded].map(({ result }) => result.indexes[0].forecast);
  const dryRun = await ask(CUT_RULE);

  const { wouldExpireNow, bytes } = dryRun.result;
  await expireOld(peer, wouldExpireNow);
  await peer.settle();
  const { removed } = (await ask({})).result.indexes[0];
  assert.deepEqual(removed, { documents: wouldExpireNow, bytes });
  await proveRemoved(peer, shape);
  return {
    wouldExpireNow,
    removed: removed.documents,
    dryRunSeconds: dryRun.seconds,
    exactSeconds: exact.seconds,
    boundedMs: bounded.seconds * 1000,
    worstError: (100 * Math.max(...counts.map((count, i) => Math.abs(estimates[i] - count)))) / shape.count,
  };
}

export default function workloads({ quick }) {
  const shape = quick ? { count: 600_000, old: 300_000 } : { count: 1e7, old: 1_500_000 };
  const on = `Report on ${millions(shape.count)}:`;
  const rows = [
    row(`${on} the dry run's count`, 'wouldExpireNow'),
    row(`${on} what collMod then removed`, 'removed'),
    row(`${on} the dry run (s)`, 'dryRunSeconds'),
    row(`${on} an exact forecast (s)`, 'exactSeconds'),
    row(`${on} a forecast from ${ENTRIES_MAX} entries (ms)`, 'boundedMs'),
    row(`${on} its worst error (% of the documents)`, 'worstError'),
  ];
  const check = () => checkRoom(WORK, shape.count);
  return [{ name: 'report', peers: ['ebb'], check, measure: (peer) => measure(peer, shape), rows }];
}
