// applyOps, as `mongorestore --oplogReplay` sends it. tests/tools replays a real mongod's oplog.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { UUID } from 'mongodb';
import { sharedServer } from './support/index.js';

const server = await sharedServer();
const db = server.db('replay');
const apply = (...entries) => server.admin({ applyOps: entries });
const diff = (_id, changes, ns = 'replay.c') => ({ op: 'u', ns, o: { $v: 2, diff: changes }, o2: { _id } });
const command = (o) => ({ op: 'c', ns: 'replay.$cmd', o });
const contents = async (name) => JSON.stringify(await db.collection(name).find().toArray());

test('entries apply whether or not the dump holds their effect', async () => {
  const entries = [
    { op: 'i', ns: 'replay.c', o: { _id: 1, a: 1, b: { 'x.y': 1 }, c: [1, { d: 1 }, 3], e: 1 } },
    diff(1, { d: { e: false }, u: { z: 1 }, i: { a: 2 }, sb: { u: { 'x.y': 2 } } }),
    diff(1, { sc: { a: true, s1: { i: { f: 1 } }, u4: 5 } }),
    diff(1, { sc: { a: true, l: 4 }, sabsent: { i: { a: 1 } } }),
    diff(2, { u: { a: 1 } }),
    { op: 'i', ns: 'replay.c', o: { _id: 3 } },
    { op: 'd', ns: 'replay.c', o: { _id: 3 } },
    { op: 'n', ns: '', o: {} },
  ];
  for (let round = 0; round < 2; round++) {
    assert.equal((await apply(...entries)).applied, entries.length);
    assert.equal(await contents('c'), '[{"_id":1,"b":{"x.y":2},"c":[1,{"d":1,"f":1},3,null],"z":1,"a":2}]');
  }
});

test('collections, indexes and views follow their entries', async () => {
  const view = { _id: 'replay.view', viewOn: 'kept', pipeline: [{ $project: { _id: 1 } }] };
  await apply(
    command({ create: 'made', temp: true }),
    command({ create: 'made' }),
    command({ createIndexes: 'made', v: 2, key: { at: 1 }, name: 'at_1', expireAfterSeconds: 60 }),
    command({ applyOps: [{ op: 'i', ns: 'replay.made', o: { _id: 1, a: 1 } }] }),
    command({ create: 'kept' }),
    command({ renameCollection: 'replay.made', to: 'replay.kept', stayTemp: false, dropTarget: new UUID() }),
    command({ drop: 'absent' }),
    command({ create: 'system.views' }),
    { op: 'i', ns: 'replay.system.views', o: view },
  );
  assert.equal(await contents('view'), '[{"_id":1}]');
  assert.equal((await db.collection('kept').indexes())[1].expireAfterSeconds, 60);
  await apply({ op: 'd', ns: 'replay.system.views', o: { _id: view._id } });
  assert.equal(await contents('view'), '[]');
});

test('a malformed entry is refused and changes nothing', async () => {
  await db.collection('d').insertOne({ _id: 1, a: [] });
  for (const [entry, code] of [
    [{ op: 'x', ns: 'replay.d', o: {} }, 2],
    [{ op: 'd', ns: 'replay.d', o: {} }, 4],
    [{ ...diff(1, {}, 'replay.d'), o: { $v: 1, $set: { a: 1 } } }, 238],
    [diff(1, { x: {} }, 'replay.d'), 9],
    [diff(1, { sa: 1 }, 'replay.d'), 9],
    [diff(1, { sa: { a: true, u99999999999999999999: 1 } }, 'replay.d'), 9],
    [diff(1, { u: { _id: 2 } }, 'replay.d'), 66],
    [command({ shutdown: 1 }), 238],
  ]) {
    await assert.rejects(apply(entry), { code }, JSON.stringify(entry));
  }
  assert.equal(await contents('d'), '[{"_id":1,"a":[]}]');
});
