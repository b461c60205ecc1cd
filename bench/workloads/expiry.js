// Mass expiry, and how the cost of an insert, a read and an expiry grows with the collection.
import { WORK } from '../peer.js';
import { checkRoom, expireOld, loadRequests, millions, proveRemoved, requestFlags } from '../requests.js';
import { atLeast, atMost, row } from '../table.js';

const PUBLISHED_COUNT = 104_273_617;
const KINDS = [
  { key: 'seq', title: 'sequential ids', times: 20 },
  { key: 'rand', title: 'random ids', times: 10, random: true },
  { key: 'indexed', title: 'indexes on user and status', times: 20, indexed: ['user', 'status'] },
];

async function measure(peer, shape) {
  await peer.start();
  const load = await loadRequests(peer, shape);
  const reads = await peer.metered(() => peer.load('reads', [...requestFlags(shape), '-c', 8, '-s', 3]));
  const expiry = await peer.metered(() => expireOld(peer, shape.old));
  const peakMegabytes = peer.peakMegabytes();
  await proveRemoved(peer, shape);
  return {
    seconds: expiry.seconds,
    insertsASecond: shape.count / load.seconds,
    insertCpuUs: (load.cpuSeconds * 1e6) / shape.count,
    readCpuUs: (reads.cpuSeconds * 1e6) / reads.requests,
    expiryUs: (expiry.seconds * 1e6) / shape.old,
    expiryCpuUs: (expiry.cpuSeconds * 1e6) / shape.old,
    peakMegabytes,
  };
}

function workload(name, shape, rows) {
  return { name, check: () => checkRoom(WORK, shape.count), measure: (peer) => measure(peer, shape), rows };
}

const title = (shape, kind) => `Expire ${millions(shape.old)} of ${millions(shape.count)}, ${kind.title}`;

function growthRows(count, peakTarget) {
  const at = `At ${millions(count)}:`;
  return [
    row(`${at} inserts a second`, 'insertsASecond', { more: true }),
    row(`${at} server CPU for an insert (µs)`, 'insertCpuUs'),
    row(`${at} server CPU for a read by id (µs)`, 'readCpuUs'),
    row(`${at} time to expire a document (µs)`, 'expiryUs'),
    row(`${at} peak memory (MB)`, 'peakMegabytes', { target: peakTarget }),
  ];
}

export default function workloads({ quick }) {
  const old = quick ? 300_000 : 1_500_000;
  const counts = quick ? [600_000] : [3e6, 1e7];
  const named = (count, kind) => `expiry-${kind.key}-${count / 1e6}m`;
  const list = counts.flatMap((count) =>
    KINDS.map((kind) => {
      const shape = { ...kind, count, old };
      const growth = kind === KINDS[0] && count === counts.at(-1) ? growthRows(count) : [];
      const time = row(`${title(shape, kind)} (s)`, 'seconds', { target: atLeast(kind.times) });
      const cpu = row('The same: server CPU for a document (µs)', 'expiryCpuUs');
      return workload(named(count, kind), shape, [time, cpu, ...growth]);
    }),
  );
  if (quick) {
    return list;
  }
  const large = { count: PUBLISHED_COUNT, old };
  const twiceTenMillion = (results) => 2 * results[named(1e7, KINDS[0])]?.ebb?.seconds;
  const largeRows = [
    row(`${title(large, KINDS[0])} (s)`, 'seconds', { target: atMost(twiceTenMillion, 'twice that at 10 M') }),
    ...growthRows(large.count, atMost(1024)),
  ];
  return [
    ...list,
    workload('expiry-seq-1m', { count: 1e6, old: 500_000 }, growthRows(1e6)),
    { ...workload('large', large, largeRows), mongodOnce: true },
  ];
}
