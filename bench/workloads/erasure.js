// Logins while a round of erasure rewrites a collection with random ids, of which one document in a thousand has expired.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { checkRoom, expireOld, loadRequests, millions } from '../requests.js';
import { p99, readSamples, timed } from '../samples.js';
import { atMost, row } from '../table.js';
import { LOGINS, loadLogins } from './logins.js';

const SPELL_S = 5;

/** Sends logins in spells, at least one, until `isOver()`. Gives the rate and the p99 of those before that time. */
async function sendLogins(peer, isOver, endMs = () => Infinity) {
  const path = join(peer.folder, 'samples');
  const spells = [];
  do {
    await peer.load('logins', ['-n', LOGINS, '-c', 8, '-s', SPELL_S, '-w', path]);
    spells.push(readSamples(path));
  } while (!isOver(spells.length));
  const counted = spells.map((spell) => spell.filter(({ atMs }) => atMs < endMs())).filter((spell) => spell.length > 0);
  const seconds = counted.reduce((sum, spell) => sum + Math.min(SPELL_S, (endMs() - spell[0].atMs) / 1000), 0);
  const samples = counted.flat();
  assert.ok(samples.length > 0, 'the round was over before the logins began');
  return { rate: samples.length / seconds, p99Ms: p99(samples) };
}

async function measure(peer, shape, quietSpells) {
  await peer.start(['--setParameter', 'eraseWithinSeconds=86400']);
  await loadRequests(peer, shape);
  await loadLogins(peer);
  await expireOld(peer, shape.old);
  await sendLogins(peer, () => true); // Warms the caches.
  const quiet = await sendLogins(peer, (spells) => spells === quietSpells);

  let endMs = Infinity;
  const round = timed(() => peer.client.db('admin').command({ expiryErase: 1 })).finally(() => (endMs = Date.now()));
  const logins = sendLogins(
    peer,
    () => endMs < Infinity,
    () => endMs,
  );
  const [{ result, seconds }, during] = await Promise.all([round, logins]);
  assert.equal(result.erasure.rounds, 1);
  return {
    megabytes: Number(result.erasure.rewrittenBytes) / 2 ** 20,
    seconds,
    quietP99Ms: quiet.p99Ms,
    p99Ms: during.p99Ms,
    lostPercent: Math.max(100 * (1 - during.rate / quiet.rate), 0),
  };
}

export default function workloads({ quick }) {
  const count = quick ? 500_000 : 10e6;
  const title = `Erasure in ${millions(count)}, random ids:`;
  return [
    {
      name: 'erasure',
      peers: ['ebb'],
      check: () => checkRoom(import.meta.dirname, count),
      measure: (peer) => measure(peer, { count, old: count / 1000, random: true }, quick ? 1 : 4),
      rows: [
        row(`${title} rewritten (MB)`, 'megabytes'),
        row(`${title} time under logins (s)`, 'seconds'),
        row(`${title} logins' p99 before (ms)`, 'quietP99Ms'),
        row(`${title} logins' p99 meanwhile (ms)`, 'p99Ms'),
        row(`${title} logins' rate lost (%)`, 'lostPercent', { target: atMost(20) }),
      ],
    },
  ];
}
