// `ebb migrate` from a mongod set: its copy beside mongodump | mongorestore, and a whole move under writes and faults.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { MongoClient } from 'mongodb';
import { BUILD, Peer, SMALL_CACHE_MB } from '../peer.js';
import { loadRequests, millions } from '../requests.js';
import { progress, timed } from '../samples.js';
import { admin, awaitPrimary, host, setUri, until } from '../set.js';
import { atLeast, atMost, row } from '../table.js';

const SESSIONS = 20_000;
const WRITES_A_BATCH = 50;
const BATCH_EVERY_MS = 100;

const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000);
const startMember = (peer) => peer.start(['--replSet', 'bench', ...peer.cacheFlags(SMALL_CACHE_MB)]);

/** Runs `work(members)` on a mongod set that holds the requests. One member loads them, and the others copy its files. */
async function withSource(size, count, work) {
  const members = Array.from({ length: size }, () => new Peer('mongod'));
  const [first, ...others] = members;
  try {
    await first.start(first.cacheFlags(SMALL_CACHE_MB));
    await loadRequests(first, { count });
    await first.stop();
    await startMember(first);
    await admin(first, { replSetInitiate: { _id: 'bench', members: [{ _id: 0, host: host(first) }] } });
    await awaitPrimary([first]);
    await first.stop();
    others.forEach((other) => cpSync(first.dbpath, other.dbpath, { recursive: true }));
    await Promise.all(members.map(startMember));
    for (const other of others) {
      await until('a member to be added', async () => {
        const { config } = await admin(first, { replSetGetConfig: 1 });
        config.members.push({ _id: config.members.length, host: host(other) });
        return admin(first, { replSetReconfig: { ...config, version: config.version + 1 } });
      });
    }
    await awaitPrimary(members);
    return await work(members);
  } finally {
    await Promise.all(members.map((member) => member.close()));
  }
}

function startTool(members, target) {
  const child = spawn(join(BUILD, 'ebb'), ['migrate', setUri(members), target.uri], { stdio: ['ignore', 'pipe', 'inherit'] });
  const ended = once(child, 'close');
  const kill = () => child.kill('SIGKILL');
  let output = '';
  process.once('exit', kill);
  child.stdout.setEncoding('utf8').on('data', (text) => {
    output += text;
    progress(text.trimEnd());
  });
  return {
    async printed(pattern) {
      while (!pattern.test(output)) {
        assert.equal(child.exitCode, null, 'ebb migrate has ended');
        await sleep(10);
      }
    },
    signal: async (name) => child.kill(name) && (await ended)[0],
  };
}

/** What the server itself makes of the documents that are not about to expire. */
async function digest(db, name, filter = {}) {
  const hash = { $mod: [{ $toHashedIndexKey: '$$ROOT' }, 2 ** 31] };
  const group = { _id: null, count: { $sum: 1 }, sum: { $sum: hash } };
  return db.collection(name).aggregate([{ $match: filter }, { $group: group }]).next();
}

async function measureCopy(peer, members, count) {
  await peer.start();
  const pipe = `mongodump --quiet --port ${members[0].port} --archive | mongorestore --quiet --port ${peer.port} --archive`;
  const tools = await timed(() => promisify(execFile)('bash', ['-o', 'pipefail', '-c', pipe]));
  assert.equal(await peer.db.collection('requests').countDocuments(), count);

  const target = new Peer(peer.name);
  try {
    await peer.stop();
    await target.start();
    const tool = startTool(members, target);
    const copy = await timed(() => tool.printed(/^Copied/m));
    const comparison = await timed(() => tool.printed(/^Ready/m));
    assert.equal(await tool.signal('SIGINT'), 0);
    assert.equal(await target.db.collection('requests').countDocuments(), count);
    return { tools: tools.seconds, copy: copy.seconds, comparison: comparison.seconds, ratio: tools.seconds / copy.seconds };
  } finally {
    await target.close();
  }
}

/** Logs sessions in and refreshes them, of which half are left to expire, and changes requests. */
async function keepWriting(db, count, isStopped) {
  const below = (limit) => Math.floor(Math.random() * limit);
  const ids = await db.collection('requests').aggregate([{ $sample: { size: Math.min(count / 100, 5000) } }]).map(({ _id }) => _id).toArray();
  const batch = (make) => Array.from({ length: WRITES_A_BATCH }, () => ({ updateOne: make() }));
  const refresh = () => ({ filter: { _id: below(SESSIONS) }, update: { $set: { until: inSeconds(below(2) ? 86_400 : 2) } }, upsert: true });
  const change = () => ({ filter: { _id: ids[below(ids.length)] }, update: { $inc: { edits: 1 } } });
  await db.collection('sessions').createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  while (!isStopped()) {
    const writes = [db.collection('sessions').bulkWrite(batch(refresh)), db.collection('requests').bulkWrite(batch(change))];
    await Promise.allSettled([...writes, sleep(BATCH_EVERY_MS)]);
  }
}

async function measureMove(peer, members, count) {
  await peer.start();
  const client = await MongoClient.connect(setUri(members), { serverSelectionTimeoutMS: 120_000 });
  const db = client.db('bench');
  let isStopped = false;
  try {
    const writing = keepWriting(db, count, () => isStopped);
    const killed = startTool(members, peer);
    await until('a third of the copy', async () => (await peer.db.collection('requests').estimatedDocumentCount()) > count / 3);
    await killed.signal('SIGKILL');
    const tool = startTool(members, peer);
    await tool.printed(/^Comparing: [1-9]/m);
    await (await awaitPrimary(members)).stop('SIGKILL');
    await tool.printed(/^Ready/m);
    await sleep(5000);

    isStopped = true;
    await writing;
    const end = await timed(() => tool.signal('SIGINT'));
    assert.equal(end.result, 0);
    const lasting = { until: { $gt: inSeconds(3600) } };
    const digests = (side) => Promise.all([digest(side, 'requests'), digest(side, 'sessions', lasting)]);
    const [source, target] = await Promise.all([db, peer.db].map(digests));
    assert.deepEqual(target, source);
    return { equal: target[0].count + target[1].count, stopped: end.seconds };
  } finally {
    isStopped = true;
    await client.close();
  }
}

export default function workloads({ quick, documents }) {
  const count = documents ?? (quick ? 500_000 : 5e6);
  const on = `Moving ${millions(count)} in:`;
  const workload = (name, size, measure, rows) => ({
    name,
    peers: ['ebb'],
    measure: (peer) => withSource(size, count, (members) => measure(peer, members, count)),
    rows,
  });
  return [
    workload('migrate-copy', 1, measureCopy, [
      row(`${on} mongodump into mongorestore (s)`, 'tools'),
      row(`${on} the copy, with its index (s)`, 'copy'),
      row(`${on} times as fast`, 'ratio', { target: { ...atLeast(1), margin: ({ ebb }) => ebb - 1 } }),
      row(`${on} the comparison (s)`, 'comparison'),
    ]),
    workload('migrate-live', 3, measureMove, [
      row(`${on} documents found equal`, 'equal'),
      row(`${on} writes stopped (s)`, 'stopped', { target: atMost(5) }),
    ]),
  ];
}
