// Logins: by themselves, beside the ping rate that bounds them, and while a mass expiry runs.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { plotExpiry } from '../plot.js';
import { expireOld, loadRequests, millions, proveRemoved } from '../requests.js';
import { p99, readSamples, watch } from '../samples.js';
import { atLeast, atMost, row } from '../table.js';

export const LOGINS = 200_000;
const LEAD_S = 5;
const PLOT_STEP_MS = 500;

export async function loadLogins(peer) {
  await peer.db.collection('logins').createIndex({ expires: 1 }, { expireAfterSeconds: 0 });
  await peer.load('fill-logins', ['-n', LOGINS]);
  await peer.settle();
}

async function send(peer, job, seconds) {
  const path = join(peer.folder, 'samples');
  const sent = await peer.metered(() => peer.load(job, ['-n', LOGINS, '-c', 8, '-s', seconds, '-w', path]));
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
  return {
    p99Ms: p99(samples, fromMs, fromMs + expiry.seconds * 1000),
    seconds: finished ? expiry.seconds : `over ${seconds}`,
    removed: expiry.removed,
    timeline: disk.map(({ atMs, megabytes }) => [
      (atMs - fromMs) / 1000,
      p99(samples, atMs, atMs + PLOT_STEP_MS),
      megabytes,
    ]),
  };
}

export default function workloads({ quick }) {
  const shape = quick ? { count: 600_000, old: 300_000 } : { count: 3e6, old: 1_500_000 };
  const during = `Logins while ${millions(shape.old)} expire:`;
  return [
    {
      name: 'logins',
      measure: (peer) => measureQuiet(peer, quick ? 6 : 20),
      rows: [
        row('Logins: operations a second', 'rate', { more: true, target: atLeast(2.5) }),
        row('Logins: server CPU for each (µs)', 'cpuUs', { target: atLeast(6) }),
        row('Logins: p99 (ms)', 'p99Ms'),
        row('Limit: pings a second', 'pingRate', { more: true }),
        row('Limit: server CPU for a ping (µs)', 'pingCpuUs'),
      ],
    },
    {
      name: 'logins-expiry',
      measure: (peer) => measureDuringExpiry(peer, shape, quick ? 10 : 30),
      rows: [
        row(`${during} p99 (ms)`, 'p99Ms', {
          target: atMost((results) => results.logins?.mongod?.p99Ms, "mongod's quiet p99"),
        }),
        row(`${during} time to remove them (s)`, 'seconds', { target: atMost(10) }),
        row(`${during} removed meanwhile`, 'removed', { more: true }),
      ],
      report: plotExpiry,
    },
  ];
}
