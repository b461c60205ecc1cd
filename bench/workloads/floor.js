// What RocksDB alone needs for the mass expiry: the limit of what tuning Ebb can gain.
import { runTool } from '../peer.js';
import { millions } from '../requests.js';
import { row } from '../table.js';

export default function workloads({ quick }) {
  const [count, old] = quick ? [600_000, 300_000] : [3e6, 1_500_000];
  return ['sequential', 'random'].map((ids) => ({
    name: `floor-${ids}`,
    alone: true,
    measure: (peer) => runTool('ebb_floor', [peer.dbpath, count, old, ids]),
    rows: [row(`Limit: RocksDB alone expires ${millions(old)} of ${millions(count)}, ${ids} ids (s)`, 'seconds')],
  }));
}
