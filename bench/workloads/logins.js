// Logins: by themselves, beside the ping rate that bounds them, and while a mass expiry runs.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SMALL_CACHE_MB } from '../peer.js';
import { plotExpiry } from '../plot.js';
import { expireOld, loadRequests, millions, proveRemoved } from '../requests.js';
import { p99, readSamples, watch } from '../samples.js';
import { atLeast, atMost, row } from '../table.js';

export const LOGINS = 200_000;
const LEAD_S = 5;
const PLOT_STEP_MS = 500;

export async function loadLogins(peer, count = LOGINS) {
  await peer.db.collection('logins').createIndex({ expires: 1 }, { expireAfterSeconds: 0 });
  await peer.load('fill-logins', ['-n', count]);
  await peer.settle();
}

async function send(peer, job, seconds, count = LOGINS) {
  const path = join(peer.folder, 'samples');
  const sent = await peer.metered(() => peer.load(job, ['-n', count, '-c', 8, '-s', seconds, '-w', path]));
  return { rate: sent.requests / seconds, cpuUs: (sent.cpuSeconds * 1e6) / sent.requests, path };
}

async function measureQuiet(peer, seconds) {
  await peer.start();
  await loadLogins(peer);
  await send(peer, 'logins', 2); // Warms the caches.
  const logins = await send(peer, 'logins', seconds);
  const p99Ms = p99(readSamples(logins.path));
  const pings = await send(peer, 'ping', seconds / 2);
  return { rate: logins.rate, cpuUs: logins.cpuUs, p99Ms, pingRate: pings.rate, pingCpuUs: pings.cpuUs };
}

async function measureMany(peer, count, seconds) {
  await peer.start(peer.cacheFlags(SMALL_CACHE_MB));
  await loadLogins(peer, count);
  await send(peer, 'logins', seconds / 2, count); // Warms the caches.
  const { rate, cpuUs } = await send(peer, 'logins', seconds, count);
  return { rate, cpuUs };
}

/** The sample at which the disk was smallest after the expiry. If it never shrank, there is none. */
function diskBack(disk, fromMs) {
  const [first, ...later] = disk.filter(({ atMs }) => atMs >= fromMs - PLOT_STEP_MS);
  const least = later.reduce((a, b) => (b.megabytes < a.megabytes ? b : a), first);
  return least === first ? undefined : least;
}

async function measureDuringExpiry(peer, shape, seconds) {
  await peer.start();
  await loadRequests(peer, shape);
  await loadLogins(peer);
  const probe = () => ({ atMs: Date.now(), megabytes: peer.diskMegabytes() });
  const traffic = watch(send(peer, 'logins', LEAD_S + seconds), PLOT_STEP_MS, probe);
  await sleep(LEAD_S * 1000);
  const fromMs = Date.now();
  const expiry = await expireOld(peer, shape.old, seconds);
  const [logins, disk] = await traffic;
  const samples = readSamples(logins.path);
  const finished = expiry.removed >= shape.old;
  if (finished) {
    await proveRemoved(peer, shape);
  }
  const timeline = disk.map(({ atMs, megabytes }) => [
    (atMs - fromMs) / 1000,
    p99(samples, atMs, atMs + PLOT_STEP_MS),
    megabytes,
  ]);
  const backMs = finished ? diskBack(disk, fromMs)?.atMs : undefined;
  return {
    p99Ms: p99(samples, fromMs, backMs),
    worstP99Ms: Math.max(...timeline.map(([atS, p99Ms]) => (atS >= 0 && p99Ms) || 0)),
    seconds: finished ? expiry.seconds : `over ${seconds}`,
    diskSeconds: backMs === undefined ? `over ${seconds}` : (backMs - fromMs) / 1000,
    removed: expiry.removed,
    timeline,
  };
}

/** That of the better mongod. */
function quietP99(results) {
  const peers = Object.entries(results.logins ?? {}).filter(([name]) => name.startsWith('mongod'));
  return peers.length > 0 ? Math.min(...peers.map(([, { p99Ms }]) => p99Ms)) : NaN;
}

export default function workloads({ quick }) {
  const shape = quick ? { count: 600_000, old: 300_000 } : { count: 3e6, old: 1_500_000 };
  const during = `Logins while ${millions(shape.old)} expire:`;
  const many = (quick ? 2 : 10) * LOGINS;
  const ofMany = `${millions(many)} logins, a cache of ${SMALL_CACHE_MB} MB:`;
  return [
    {
      name: 'logins',
      measure: (peer) => measureQuiet(peer, quick ? 6 : 20),
      rows: [
        row('Logins: operations a second', 'rate', { more: true, target: atLeast(3) }),
        row('Logins: server CPU for each (µs)', 'cpuUs', { target: atLeast(6) }),
        row('Logins: p99 (ms)', 'p99Ms'),
        row('Limit: pings a second', 'pingRate', { more: true }),
        row('Limit: server CPU for a ping (µs)', 'pingCpuUs'),
      ],
    },
    {
      name: 'logins-many',
      measure: (peer) => measureMany(peer, many, quick ? 4 : 20),
      rows: [
        row(`${ofMany} operations a second`, 'rate', { more: true }),
        row(`${ofMany} server CPU for each (µs)`, 'cpuUs'),
      ],
    },
    {
      name: 'logins-expiry',
      measure: (peer) => measureDuringExpiry(peer, shape, quick ? 15 : 30),
      rows: [
        row(`${during} p99 until their disk is back (ms)`, 'p99Ms', { target: atMost(quietP99, "mongod's quiet p99") }),
        row(`${during} p99 of the worst half second (ms)`, 'worstP99Ms'),
        row(`${during} time to remove them (s)`, 'seconds', { target: atMost(10) }),
        row(`${during} time until their disk is back (s)`, 'diskSeconds'),
        row(`${during} removed meanwhile`, 'removed', { more: true }),
      ],
      report: plotExpiry,
    },
  ];
}
