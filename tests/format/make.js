// How the directory "1" was made. It stands for the data that users already have, so never make it again: a release
// that stores something new adds a directory beside it.
//
//     unshare --map-root-user --uts sh -c 'hostname ebb && node tests/format/make.js tests/format/1'
//
// RocksDB writes the host's name into its files.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { basename } from 'node:path';
import { Server } from '../e2e/support/server.js';
import { COLLECTIONS, PASSWORD, STEERING, USERS, VIEW } from './contents.js';

/** Free space, RocksDB's diary and lock, and what tells of this machine's boot. */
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

const [target] = process.argv.slice(2);
assert.ok(target && !existsSync(target), 'name a directory that does not exist yet');
const server = await Server.start({ parameters: { ttlMonitorEnabled: false } });
try {
  for (const { db, user, ...more } of USERS) {
    await server.db(db).command({ createUser: user, pwd: PASSWORD, ...more });
  }
  await fill(server.db('shop'));
  await makeHistory(server.db('shop'));
  await deleteSome(server.db('shop'));
  await server.stop();
  await cp(server.dbpath, target, { recursive: true, filter: (path) => !LEFT_OUT.test(basename(path)) });
} finally {
  await server.close();
}
