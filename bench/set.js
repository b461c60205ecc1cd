// Replica sets of peers on this machine.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Peer } from './peer.js';

const NAME = 'bench';
const WAIT_LIMIT_MS = 3_600_000;

export const host = (peer) => `127.0.0.1:${peer.port}`;
export const admin = (peer, command) => peer.client.db('admin').command(command);
export const start = (peer) => peer.start(['--replSet', NAME]);
export const setUri = (peers) => `mongodb://${peers.map(host).join(',')}/?replicaSet=${NAME}&w=majority`;

/** A member that is opening its copy of the data drops connections, so a failure only means "not yet". */
export async function until(what, probe) {
  const startedMs = Date.now();
  for (;;) {
    const value = await probe().catch(() => undefined);
    const waitedMs = Date.now() - startedMs;
    if (value) {
      return value;
    }
    assert.ok(waitedMs < WAIT_LIMIT_MS, `gave up waiting for ${what}`);
    await sleep(Math.max(5, waitedMs / 100));
  }
}

export function awaitPrimary(peers) {
  return until('a primary and its secondaries', async () => {
    const replies = await Promise.all(peers.map((peer) => admin(peer, { hello: 1 })));
    const ready = replies.every((reply) => reply.isWritablePrimary || reply.secondary);
    return ready && peers[replies.findIndex((reply) => reply.isWritablePrimary)];
  });
}

/** Runs `work(peers)` on a set of `size` that includes `first`. It closes the other peers, and any that `work` adds. */
export async function withSet(first, size, work) {
  const peers = [first, ...Array.from({ length: size - 1 }, () => new Peer(first.name))];
  try {
    for (const peer of peers) {
      await start(peer);
    }
    await admin(first, {
      replSetInitiate: { _id: NAME, members: peers.map((peer, _id) => ({ _id, host: host(peer) })) },
    });
    await awaitPrimary(peers);
    return await work(peers);
  } finally {
    await Promise.all(peers.slice(1).map((peer) => peer.close()));
  }
}
