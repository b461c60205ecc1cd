// A replica set of three on this machine: failover, a rolling restart, majority writes, mass expiry and a new member.
import { setTimeout as sleep } from 'node:timers/promises';
import { MongoClient } from 'mongodb';
import { Peer, WORK, runTool } from '../peer.js';
import { checkRoom, expireOld, loadRequests, millions } from '../requests.js';
import { timed } from '../samples.js';
import { admin, awaitPrimary, host, setUri, start, until, withSet } from '../set.js';
import { atLeast, atMost, row } from '../table.js';

const CONNECTIONS = 32;
const FAILOVERS = 3;
const SETTLE_MS = 1000; // A driver looks again at a server that it has just found no sooner than after half a second.

function awaitCount(peer, count) {
  return until(`${count} documents`, async () => {
    const stats = await peer.db.command({ collStats: 'requests' }, { readPreference: 'nearest' });
    return stats.count === count;
  });
}

/** From kill -9 of the primary until a driver's next write is acknowledged. */
async function failOver(peers) {
  const client = await MongoClient.connect(setUri(peers), { serverSelectionTimeoutMS: 120_000 });
  try {
    const marks = client.db('bench').collection('marks');
    await marks.insertOne({}, { writeConcern: { w: peers.length } });
    const victim = await awaitPrimary(peers);
    await victim.client.close();
    const { seconds } = await timed(async () => {
      await victim.stop('SIGKILL');
      await until('a write', () => marks.insertOne({}));
    });
    await start(victim);
    await awaitPrimary(peers);
    return seconds;
  } finally {
    await client.close();
  }
}

/** The longest that one write takes while the primary is restarted with SIGTERM, as often as there are members. */
async function measureRestarts(peers) {
  const client = await MongoClient.connect(setUri(peers), { serverSelectionTimeoutMS: 120_000 });
  const marks = client.db('bench').collection('marks');
  await marks.insertOne({}, { writeConcern: { w: peers.length } });
  let [pauseSeconds, isOver] = [0, false];
  const write = async () => {
    while (!isOver) {
      pauseSeconds = Math.max(pauseSeconds, (await timed(() => marks.insertOne({}))).seconds);
    }
  };
  const restart = async () => {
    for (let turn = 0; turn < peers.length; turn++) {
      await sleep(SETTLE_MS);
      const primary = await awaitPrimary(peers);
      await primary.stop('SIGTERM');
      await start(primary);
      await marks.insertOne({}, { writeConcern: { w: peers.length } });
    }
  };
  try {
    await Promise.all([write(), restart().finally(() => (isOver = true))]);
  } finally {
    await client.close();
  }
  return { pauseSeconds };
}

async function measureWrites(peers, seconds) {
  const send = (length) => runTool('ebb_load', ['-c', CONNECTIONS, '-s', length, 'inserts', setUri(peers)]);
  await (await awaitPrimary(peers)).db.collection('logins').createIndex({ expires: 1 }, { expireAfterSeconds: 0 });
  await send(1);
  const { requests } = await send(seconds);
  const failovers = [];
  while (failovers.length < FAILOVERS) {
    failovers.push(await failOver(peers));
  }
  return { rate: requests / seconds, failoverSeconds: Math.max(...failovers) };
}

async function load(peers, shape) {
  const primary = await awaitPrimary(peers);
  await loadRequests(primary, shape);
  for (const peer of peers) {
    await awaitCount(peer, shape.count);
    await peer.settle();
  }
  return primary;
}

async function measureExpiry(peers, shape) {
  const primary = await load(peers, shape);
  return timed(async () => {
    await expireOld(primary, shape.old);
    await Promise.all(peers.map((peer) => awaitCount(peer, shape.count - shape.old)));
  });
}

async function addMember(peers, shape) {
  const primary = await awaitPrimary(peers);
  const newcomer = new Peer(primary.name);
  peers.push(newcomer);
  await start(newcomer);
  const { config } = await admin(primary, { replSetGetConfig: 1 });
  const members = [...config.members, { _id: config.members.length, host: host(newcomer) }];
  const { seconds } = await timed(async () => {
    await admin(primary, { replSetReconfig: { ...config, version: config.version + 1, members } });
    await until('a new secondary', async () => (await admin(newcomer, { hello: 1 })).secondary);
    await awaitCount(newcomer, shape.count);
  });
  return { seconds, peakMegabytes: newcomer.peakMegabytes() };
}

/** Measures the third member. The first is loaded alone, which takes mongod a fraction of the time of loading three. */
async function measureNewMember(peers, shape) {
  await load(peers, shape);
  await addMember(peers, shape);
  await Promise.all(peers.map((peer) => peer.settle()));
  return addMember(peers, shape);
}

export default function workloads({ quick }) {
  const expiry = quick ? { count: 400_000, old: 200_000 } : { count: 3e6, old: 1_500_000 };
  const copy = { count: quick ? 400_000 : 1e7 };
  const newMember = `The third member of a set with ${millions(copy.count)} documents:`;
  return [
    {
      name: 'replica-writes',
      measure: (peer) => withSet(peer, 3, (peers) => measureWrites(peers, quick ? 4 : 15)),
      rows: [
        row(`Three members: majority inserts a second, ${CONNECTIONS} connections`, 'rate', {
          more: true,
          target: atLeast(1.5),
        }),
        row(`Three members: writes resume after kill -9 of the primary, worst of ${FAILOVERS} (s)`, 'failoverSeconds', {
          target: atMost(2),
        }),
      ],
    },
    {
      name: 'replica-restart',
      measure: (peer) => withSet(peer, 3, measureRestarts),
      rows: [row('Three members: longest write in a rolling restart (s)', 'pauseSeconds', { target: atMost(0.2) })],
    },
    {
      name: 'replica-expiry',
      check: () => checkRoom(WORK, 3 * expiry.count),
      measure: (peer) => withSet(peer, 3, (peers) => measureExpiry(peers, expiry)),
      rows: [row(`Three members: ${millions(expiry.old)} expired are gone from all (s)`, 'seconds', { target: atLeast(10) })],
    },
    {
      name: 'replica-copy',
      check: () => checkRoom(WORK, 3 * copy.count),
      measure: (peer) => withSet(peer, 1, (peers) => measureNewMember(peers, copy)),
      rows: [row(`${newMember} time (s)`, 'seconds'), row(`${newMember} peak memory (MB)`, 'peakMegabytes')],
    },
  ];
}
