// What `ebb backup --follow` costs a single server, and how fast its commits are restored.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { BUILD } from '../peer.js';
import { timed } from '../samples.js';
import { row } from '../table.js';

const TOOL = join(BUILD, 'ebb');
const CONNECTIONS = 8;

/** Returns once it has its base. The result stops it, and fails if it has left a gap. */
async function follow(peer, directory) {
  const tool = spawn(TOOL, ['backup', '--follow', peer.uri, directory]);
  const ended = once(tool, 'close');
  let complaints = '';
  tool.stderr.on('data', (text) => (complaints += text));
  await Promise.race([ended, new Promise((resolve) => tool.stdout.on('data', (text) => /Following/.test(text) && resolve()))]);
  return async () => {
    tool.kill('SIGINT');
    assert.deepEqual([(await ended)[0], complaints], [0, '']);
  };
}

/** `send` gives the number of documents that it has written. Each side has a new server. */
async function measure(peer, collection, send) {
  const directory = join(peer.folder, 'backup');
  const figures = {};
  for (const side of ['alone', 'followed']) {
    await peer.start();
    await peer.db.collection(collection).createIndex({ [collection === 'logins' ? 'expires' : 'at']: 1 }, { expireAfterSeconds: 3600 });
    const stop = side === 'followed' ? await follow(peer, directory) : () => {};
    const { count, cpuSeconds } = await peer.metered(async () => {
      const written = await send().finally(stop);
      await peer.settle();
      return { count: written };
    });
    Object.assign(figures, { [`${side}Us`]: (cpuSeconds * 1e6) / count, count });
    await peer.db.collection(collection).drop();
    await peer.stop();
  }
  const { seconds } = await timed(() => promisify(execFile)(TOOL, ['restore', directory, join(peer.folder, 'restored')]));
  return { ...figures, restoredRate: figures.count / seconds };
}

export default function workloads({ quick }) {
  const seconds = quick ? 3 : 15;
  const shapes = [
    ['backup-inserts', 'Single inserts', 'logins', async (peer) => (await peer.load('inserts', ['-c', CONNECTIONS, '-s', seconds])).requests],
    ['backup-batches', 'Batches of 1,000', 'events', async (peer) => (await peer.load('ingest', ['-s', seconds])).documents],
  ];
  return shapes.map(([name, title, collection, send]) => ({
    name,
    peers: ['ebb'],
    measure: (peer) => measure(peer, collection, () => send(peer)),
    rows: [
      row(`${title}: server CPU for a document (µs)`, 'aloneUs'),
      row(`${title}: the same while a backup follows (µs)`, 'followedUs'),
      row(`${title}: documents restored a second`, 'restoredRate', { more: true }),
    ],
  }));
}
