// Writes the data directories of one format, with the server that $EBBD names:
//
//     unshare --map-root-user --uts sh -c 'hostname ebb && node tests/format/make.js tests/format/2'
//
// That makes the directory "2" of a stopped server, and beside it an archive for each of the other KINDS. They stand
// for the data that users already have, so those that exist are never made again. RocksDB writes the host's name into
// its files.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { cp, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { Follower } from '../e2e/support/follower.js';
import { EBB_TOOL, Server, run, waitFor } from '../e2e/support/index.js';
import { writeAdditions } from './additions.js';
import { ARRIVALS, COLLECTIONS, PASSWORD, STEERING, USERS, VIEW } from './contents.js';

/** Free space, RocksDB's info log and lock, and what tells of this machine's boot. */
const LEFT_OUT = /^(ballast|scratch|LOG.*|LOCK|clock)$/;

async function fill(db) {
  for (const [name, { options, indexes, documents }] of Object.entries(COLLECTIONS)) {
    const collection = await db.createCollection(name, options);
    if (options?.capped) {
      await collection.insertOne({ _id: 'pushed out' });
    }
    await collection.insertMany(documents, { forceServerObjectId: true }); // The driver would replace a null _id.
    if (indexes) {
      await collection.createIndexes(indexes);
    }
  }
  await db.createCollection('elders', VIEW);
  await db.command({ collMod: 'held', index: { name: 'at_1', removal: STEERING } });
}

/** Leaves tombstones of both kinds in later files than what they delete. */
async function deleteSome(db) {
  await db.collection('dropped').insertOne({ _id: 1 });
  await db.collection('people').insertOne({ _id: 'gone', mail: 'gone' });
  await db.admin().command({ fsync: 1 });
  await db.dropCollection('dropped');
  await db.collection('people').deleteOne({ _id: 'gone' });
}

async function makeHistory(db) {
  const carts = db.collection('carts');
  const stream = carts.watch();
  await stream.tryNext();
  await db.collection('bookmarks').insertOne({ token: stream.resumeToken });
  await stream.close();
  await carts.insertOne({ _id: 2, items: 1 });
  await carts.updateOne({ _id: 2 }, { $set: { items: 5 } });
  await carts.deleteOne({ _id: 2 });
}

async function writeContents(server) {
  await writeAdditions(server);
  for (const { db, user, ...more } of USERS) {
    await server.db(db).command({ createUser: user, pwd: PASSWORD, ...more });
  }
  await fill(server.db('shop'));
  await makeHistory(server.db('shop'));
  await deleteSome(server.db('shop'));
  const arrivals = server.db('later').collection('arrivals');
  await arrivals.insertMany(ARRIVALS.map((_id) => ({ _id })));
}

const awaitPrimary = (server) => waitFor('a primary', async () => (await server.admin({ hello: 1 })).isWritablePrimary);

async function becomeMember(server) {
  await server.restart({ args: ['--replSet', 'tide'], client: { directConnection: true } });
  await server.admin({ replSetInitiate: { _id: 'tide', members: [{ _id: 0, host: `127.0.0.1:${server.port}` }] } });
  await awaitPrimary(server);
}

async function fillAndStop(server) {
  await writeContents(server);
  await server.stop();
}

async function fillAndKill(server) {
  await writeContents(server);
  await server.kill();
}

const copyStore = (from, to) =>
  Promise.all(['store', 'ebb.synced'].map((name) => cp(join(from, name), join(to, name), { recursive: true })));

/** Each is given a new server and an empty folder, and gives the directory to keep if that is not the server's. */
const KINDS = {
  '': fillAndStop,
  '-killed.tar.gz': fillAndKill,
  '-backup.tar.gz': async (server, spare) => {
    await writeContents(server);
    await run(EBB_TOOL, ['backup', server.uri, join(spare, 'backup')]);
    return join(spare, 'backup');
  },
  // Its base is empty, so all the contents are commits.
  '-followed.tar.gz': async (server, spare) => {
    const follower = await Follower.start({ after: (end) => process.on('exit', end) }, server.uri, join(spare, 'backup'));
    await writeContents(server);
    await follower.stop();
    return join(spare, 'backup');
  },
  '-member.tar.gz': async (server) => {
    await becomeMember(server);
    await fillAndStop(server);
  },
  // The store is put back to where it was at first, so all the contents are Raft entries that are yet to be applied.
  '-member-killed.tar.gz': async (server, spare) => {
    await becomeMember(server);
    await server.stop();
    await copyStore(server.dbpath, spare);
    await server.launch({ port: server.port });
    await awaitPrimary(server);
    await fillAndKill(server);
    await rm(join(server.dbpath, 'store'), { recursive: true });
    await copyStore(spare, server.dbpath);
  },
};

const [stem] = process.argv.slice(2);
assert.ok(stem, 'name a directory, such as tests/format/2');
for (const [suffix, make] of Object.entries(KINDS).filter(([ending]) => !existsSync(stem + ending))) {
  const server = await Server.start({ parameters: { ttlMonitorEnabled: false } });
  const spare = await mkdtemp(join(tmpdir(), 'ebb-test-'));
  try {
    const source = (await make(server, spare)) ?? server.dbpath;
    const kept = suffix ? join(spare, 'kept') : stem;
    await cp(source, kept, { recursive: true, filter: (path) => !LEFT_OUT.test(basename(path)) });
    if (suffix) {
      await run('tar', ['-czf', resolve(stem + suffix), '--owner=0', '--group=0', '--numeric-owner', '-C', kept, '.']);
    }
  } finally {
    await server.close();
    await rm(spare, { recursive: true });
  }
}
