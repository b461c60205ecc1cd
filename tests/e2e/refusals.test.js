// The phrases in errors that libraries match, and the log and count of refusals.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Long, UUID } from 'mongodb';
import mongoose from 'mongoose';
import { sharedServer, startServer, waitFor } from './support/index.js';
import { Wire } from './support/wire.js';

const server = await sharedServer();
const errorOf = (reply) => reply.writeErrors?.[0] ?? reply;
const pipeline = (aggregate, ...stages) => ({ aggregate, pipeline: stages, cursor: {} });
const index = (options) => ({ createIndexes: 'c', indexes: [{ key: { a: 1 }, name: 'a', ...options }] });
const unsupported = async (own) => (await own.admin({ serverStatus: 1 })).unsupported;

/** The lines about refusals, once all that was logged so far has arrived. */
async function loggedRefusals(own) {
  const { log } = await own.admin({ getLog: 'global' });
  return log.map((line) => JSON.parse(line).msg).filter((message) => message.startsWith('refused conn'));
}

test('errors hold the phrases that clients match on', async (t) => {
  const wire = await Wire.open(t, server.port);
  const $db = 'phrases';
  const slow = { $expr: { $sum: { $range: ['$_id', 1_000_000] } } };
  const user = { createUser: 'u', pwd: 'p', roles: [] };
  const numbered = { insert: 'c', documents: [{ a: 1 }], lsid: { id: new UUID() }, txnNumber: Long.ONE };
  for (const command of [{ create: 'c', validator: { a: 1 } }, { create: 'd' }, index(), user]) {
    assert.equal((await wire.command({ ...command, $db })).ok, 1);
  }
  for (const [command, code, phrase] of [
    [{ dropIndexes: 'none', index: '*' }, 26, /^ns not found/],
    [{ collMod: 'none' }, 26, /^ns does not exist/],
    [{ listIndexes: 'none' }, 26, /^ns does not exist/],
    [{ validate: 'none' }, 26, /does not exist/],
    [{ insert: 'c', documents: [{}] }, 121, /^Document failed validation$/],
    [{ insert: 'd', documents: [{ _id: 1 }, { _id: 1 }] }, 11000, /^E11000 duplicate key error/],
    [{ update: 'd', updates: [{ q: { _id: 1 }, u: { $set: { _id: 2 } } }] }, 66, /immutable field '_id'/],
    [numbered, 20, /^Transaction numbers are only allowed on a replica set member or mongos/],
    [{ create: 'c' }, 48, /already exists/],
    [{ renameCollection: 'phrases.c', to: 'phrases.d', $db: 'admin' }, 48, /^target namespace exists/],
    [index({ name: 'b' }), 85, /^Index already exists with a different name/],
    [index({ expireAfterSeconds: 1 }), 85, /already exists with different options/],
    [{ collMod: 'c', index: { name: 'none', hidden: true } }, 27, /^cannot find index/],
    [{ find: 'c', hint: 'none' }, 2, /hint provided does not correspond to an existing index$/],
    [{ getMore: Long.fromInt(5), collection: 'c' }, 43, /^cursor id 5 not found/],
    [{ find: 'd', filter: slow, maxTimeMS: 1 }, 50, /exceeded time limit/],
    [{ find: 'd', filter: { at: { $near: [0, 0] } } }, 291, /^unable to find index for \$geoNear query: field=at /],
    [user, 51003, /already exists/],
    [{ dropUser: 'none' }, 11, /not found/],
    [pipeline('c', { $nonsense: 1 }), 40324, /^Unrecognized pipeline stage/],
    [{ nonsense: 1 }, 59, /^no such command/],
  ]) {
    const error = errorOf(await wire.command({ ...command, $db: command.$db ?? $db }));
    assert.equal(error.code, code, error.errmsg);
    assert.match(error.errmsg, phrase);
  }
});

test('the oplog is refused by name, however it is read', async (t) => {
  const wire = await Wire.open(t, server.port);
  const from = 'oplog.rs';
  await wire.command({ insert: 'c', documents: [{}], $db: 'local' });
  for (const command of [
    { find: from },
    { find: 'oplog.$main' },
    { find: from, tailable: true, awaitData: true },
    { explain: { find: from } },
    { count: from },
    { distinct: from, key: 'ts' },
    { collStats: from },
    { dataSize: `local.${from}` },
    { create: 'view', viewOn: from, pipeline: [] },
    { insert: from, documents: [{}] },
    pipeline(from),
    pipeline('c', { $lookup: { from, pipeline: [], as: 'x' } }),
    pipeline('c', { $lookup: { from, localField: 'a', foreignField: 'b', as: 'x' } }),
    pipeline('c', { $graphLookup: { from, startWith: 1, connectFromField: 'a', connectToField: 'b', as: 'x' } }),
    pipeline('c', { $unionWith: from }),
    pipeline('c', { $out: from }),
  ]) {
    const reply = await wire.command({ ...command, $db: 'local' });
    assert.equal(reply.code, 238, JSON.stringify(command));
    assert.match(reply.errmsg, /local\.oplog\./);
  }
  assert.equal((await wire.command({ find: from, $db: 'other' })).ok, 1);
});

test('a refusal that Mongoose swallows is logged and counted', async (t) => {
  const own = await startServer(t);
  const connection = await mongoose.createConnection(own.uri, { dbName: 'plant' }).asPromise();
  t.after(() => connection.close());
  const options = { collectionOptions: { recordPreImages: true } };
  connection.model('Reading', new mongoose.Schema({ at: Date }, options));
  const [line] = await waitFor('the line', async () => {
    const lines = await loggedRefusals(own);
    return lines.length > 0 && lines;
  });
  assert.match(line, /plant\.readings.*recordPreImages/);
  assert.match((await unsupported(own)).features[0].errmsg, /recordPreImages/);
});

test('refusals count whatever their code and place, and the log and the list are bounded', async (t) => {
  const own = await startServer(t);
  const wire = await Wire.open(t, own.port);
  await wire.command({ insert: 'c', documents: [{ a: 'secret' }] });
  const refused = [
    { delete: 'c', deletes: [{ q: { $where: 'secret' }, limit: 0 }] },
    { insert: 'c', documents: [{}], writeConcern: { w: 'secret' } },
    { find: 'c', projection: { a: { $meta: 'searchScore' } } },
    { shardCollection: 'secret' },
    pipeline('c', { $nonsense: 'secret' }),
  ];
  for (const command of [...refused, ...refused, { find: 'c', limit: 'merely wrong' }, { atlasVersion: 1 }]) {
    assert.ok(errorOf(await wire.command(command)).code);
  }
  const counted = await unsupported(own);
  assert.equal(counted.total, 2 * refused.length);
  assert.deepEqual(
    counted.features.map(({ count }) => count),
    refused.map(() => 2),
  );
  assert.equal((await loggedRefusals(own)).length, refused.length);
  assert.doesNotMatch(JSON.stringify([counted, await loggedRefusals(own)]), /secret/);

  for (let i = 0; i < 150; i++) {
    await wire.command({ [`\x1b[2J\n${i}`]: 1 });
  }
  const flooded = await unsupported(own);
  assert.deepEqual([flooded.total, flooded.features.length], [counted.total + 150, 100]);
  assert.equal((await loggedRefusals(own)).length, 100);
  assert.ok(!own.log.includes('\x1b'));
});
