// Text that is not UTF-8. The expected answers are mongod's. Here a string stands for its bytes, as in Latin-1.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BSON, BSONRegExp, Code } from 'mongodb';
import { EBB_TOOL, run as runProgram, sharedServer } from './support/index.js';
import { WITH_HTTP, ask, scrape } from './support/monitoring.js';
import { HEADER_SIZE, Wire, body, documentOf, message } from './support/wire.js';

const server = await sharedServer(WITH_HTTP);
const SHAPES = ['caf\xe9', 'a\x80b', 'ab\xe2\x82', 'a\xc0\x80b', 'a\xed\xa0\x80b', 'a\xffb'];

/** The document in BSON, with one byte for each character of its strings. The driver would write two for some. */
function serialize(document) {
  const bytes = [];
  const mark = (text) => text.replace(/[\x80-\xff]/g, (byte) => (bytes.push(byte), '~'));
  const marked = JSON.parse(mark(BSON.EJSON.stringify(document)));
  const serialized = Buffer.from(BSON.serialize(BSON.EJSON.deserialize(marked, { relaxed: false })));
  assert.equal(serialized.filter((byte) => byte === 0x7e).length, bytes.length, 'a length looks like the mark');
  return Buffer.from(
    serialized.toString('latin1').replaceAll('~', () => bytes.shift()),
    'latin1',
  );
}

/** `send` gives the reply's bytes; `run` decodes them as strictly as a driver does. */
async function connect(t) {
  const wire = await Wire.open(t, server.port);
  const $db = server.freshDb().databaseName;
  const send = (command) => wire.exchange(message([body(serialize({ ...command, $db }))]));
  const run = async (command) => documentOf(await send(command));
  assert.equal((await run({ insert: 'c', documents: SHAPES.map((s, _id) => ({ _id, s })) })).n, SHAPES.length);
  const ids = async (filter, more) =>
    (await run({ find: 'c', filter, projection: { _id: 1 }, sort: { _id: 1 }, ...more })).cursor.firstBatch.map(
      ({ _id }) => _id,
    );
  return { send, run, ids };
}

test('values, names, regexes and code come back byte for byte', async (t) => {
  const { send, run } = await connect(t);
  for (const text of SHAPES) {
    const document = { _id: text, [text]: [new BSONRegExp(text), new Code(text), new Code(text, { [text]: text })] };
    assert.deepEqual(await run({ insert: 'd', documents: [document] }), { n: 1, ok: 1 });
    const reply = await send({ find: 'd', filter: { _id: text, [text]: { $size: 3 } } });
    assert.ok(reply.includes(serialize(document), HEADER_SIZE));
  }
});

test('string operators give what mongod gives', async (t) => {
  const { send } = await connect(t);
  const fails = (code) => ({ code });
  for (const [expression, expected] of [
    [{ $strLenCP: '$s' }, [4, 2, 3, 3, 3, 3]],
    [{ $toUpper: '$s' }, ['CAF\xe9', 'A\x80B', 'AB\xe2\x82', 'A\xc0\x80B', 'A\xed\xa0\x80B', 'A\xffB']],
    [{ $substrCP: ['$s', 1, 2] }, ['af', fails(34458), 'b\xe2\x82', '\xc0\x80b', '\xed\xa0\x80b', fails(34459)]],
    [{ $substrCP: ['$s', 2, 9] }, ['f\xe9', fails(34456), '\xe2\x82', 'b', 'b', fails(34457)]],
    [{ $indexOfCP: ['$s', 'b'] }, [-1, fails(40095), 1, 2, 2, -1]],
    [{ $trim: { input: '$s', chars: 'ab' } }, ['caf\xe9', '\x80', '\xe2\x82', '\xc0\x80', '\xed\xa0\x80', '\xff']],
    [{ $trim: { input: 'abca', chars: '$s' } }, [fails(5156304), fails(5156305), fails(5156304), 'c', 'c', 'c']],
    [{ $toString: [['$s']] }, ['["caf\\ufffd"]', '["a\\ufffdb"]', '["ab\\ufffd\\ufffd"]', '["a\xc0\x80b"]']],
    [{ $regexMatch: { input: '$s', regex: 'a' } }, SHAPES.map(() => fails(51156))],
    [{ $regexFindAll: { input: 'a', regex: '$s' } }, SHAPES.map(() => fails(51111))],
    [{ $toDate: '$s' }, SHAPES.map(() => fails(241))],
    [{ $toDecimal: '$s' }, SHAPES.map(() => fails(241))],
  ]) {
    for (const [_id, v] of expected.entries()) {
      const reply = await send({ find: 'c', filter: { _id }, projection: { _id: 0, v: expression } });
      const holds = v.code ? documentOf(reply).code === v.code : reply.includes(serialize({ v }));
      assert.ok(holds, `${JSON.stringify(expression)} of shape ${_id}: ${reply.toString('latin1')}`);
    }
  }
});

test('no regex matches such text, and an index changes no answer, also under a collation', async (t) => {
  const { run, ids } = await connect(t);
  const collation = { locale: 'en', strength: 2 };
  const answers = async (plain, collated) => [
    await ids({ s: /^a/ }, plain),
    await ids({ s: { $not: /^a/ } }, plain),
    await ids({ s: { $gt: 'a\xc0' } }, plain),
    await ids({ s: 'A\x81B' }, { collation, ...collated }),
    await ids({ s: { $gt: 'b' } }, { collation, ...collated }),
  ];
  const expected = [[], [0, 1, 2, 3, 4, 5], [0, 3, 4, 5], [1, 5], [0]];
  assert.deepEqual(await answers(), expected);
  const key = { s: 1 };
  await run({ createIndexes: 'c', indexes: [{ key, name: 'plain' }, { key, name: 'collated', collation }] });
  assert.deepEqual(await answers({ hint: 'plain' }, { hint: 'collated' }), expected);
});

test('errors that quote such text can be decoded, and no collection is named by it', async (t) => {
  const { run } = await connect(t);
  const twice = await run({ insert: 'd', documents: [{ _id: 'caf\xe9' }, { _id: 'caf\xe9' }] });
  assert.deepEqual(twice.writeErrors[0].keyValue, { _id: 'caf\\xe9' });
  await run({ create: 'v', validator: { s: 'x' } });
  const refused = await run({ findAndModify: 'v', query: { _id: 9 }, update: { s: 'caf\xe9' }, upsert: true });
  assert.equal(refused.errInfo.details.consideredValue, 'caf\\xe9');
  assert.equal((await run({ 'caf\xe9': 1 })).code, 59);
  assert.equal((await run({ create: 'caf\xe9' })).code, 73);
  assert.equal((await run({ aggregate: 'c', pipeline: [{ $out: 'caf\xe9' }], cursor: {} })).code, 73);
});

test('the metrics, the page and ebb show such a name with escapes', async (t) => {
  const { run } = await connect(t);
  await run({ createIndexes: 'c', indexes: [{ key: { 'caf\xe9': 1 }, name: 'caf\xe9', expireAfterSeconds: 5 }] });
  assert.equal((await scrape(server))('ttl_lifetime_seconds', { index: 'caf\\xe9' }), 5);
  const report = await runProgram(EBB_TOOL, ['report', server.uri, '--json']);
  for (const json of [(await ask(server, '/status.json')).body, report]) {
    assert.ok(JSON.stringify(JSON.parse(json)).includes(JSON.stringify('caf\\xe9')));
  }
});
