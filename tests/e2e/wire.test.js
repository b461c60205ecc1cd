// The wire protocol: framing, sections, checksums, compression, and the fields that every command takes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createHash, createHmac, pbkdf2Sync } from 'node:crypto';
import { deflateSync, inflateSync, zstdCompressSync, zstdDecompressSync } from 'node:zlib';
import { BSON, Long, MongoClient } from 'mongodb';
import { sharedServer } from './support/index.js';
import {
  FLAG,
  HEADER_SIZE,
  OP,
  Wire,
  body,
  crc32c,
  documentOf,
  frame,
  int32,
  message,
  sequence,
} from './support/wire.js';

const server = await sharedServer();
const PING = body({ ping: 1, $db: 'admin' });
const open = (t) => Wire.open(t, server.port);

function legacyQuery(ns, document) {
  return frame(OP.QUERY, int32(0), Buffer.from(`${ns}\0`), int32(0), int32(-1), BSON.serialize(document));
}

function compressed(original, id, pack, declaredSize = original.length - HEADER_SIZE) {
  const packed = pack(original.subarray(HEADER_SIZE));
  return frame(OP.COMPRESSED, original.subarray(12, HEADER_SIZE), int32(declaredSize), Buffer.of(id), packed);
}

// Snappy's simplest form, for up to 60 bytes: the length, then one literal.
const snappyLiteral = (bytes) => Buffer.concat([Buffer.of(bytes.length, (bytes.length - 1) << 2), bytes]);

test('OP_QUERY serves the handshake and nothing else', async (t) => {
  const wire = await open(t);
  const reply = await wire.exchange(
    legacyQuery('admin.$cmd', { isMaster: 1, helloOk: true, compression: ['x', 'zstd', 'snappy'] }),
  );
  assert.deepEqual([reply.readInt32LE(8), reply.readInt32LE(12)], [7, OP.REPLY]);
  assert.partialDeepStrictEqual(documentOf(reply), { ismaster: true, helloOk: true, maxWireVersion: 28, ok: 1 });
  assert.deepEqual(documentOf(reply).compression, ['zstd', 'snappy']);
  assert.equal(documentOf(await wire.exchange(legacyQuery('admin.$cmd', { ping: 1 }))).code, 352);
  assert.equal(documentOf(await wire.exchange(legacyQuery('test.things', { hello: 1 }))).code, 352);
});

test('an old driver can ask for the version and log in over OP_QUERY', async (t) => {
  await server.db('old').command({ createUser: 'java', pwd: 'beans', roles: [] });
  const wire = await open(t);
  const ask = async (command) => documentOf(await wire.exchange(legacyQuery('old.$cmd', command)));
  assert.deepEqual((await ask({ buildinfo: 1 })).versionArray.slice(0, 2), [8, 3]);

  const first = 'n=java,r=nonce';
  const started = await ask({ saslStart: 1, mechanism: 'SCRAM-SHA-256', payload: Buffer.from(`n,,${first}`) });
  const [challenge, nonce, salt, rounds] = /r=(.*),s=(.*),i=(.*)/.exec(started.payload.toString());
  const hmac = (key, text) => createHmac('sha256', key).update(text).digest();
  const key = hmac(pbkdf2Sync('beans', Buffer.from(salt, 'base64'), Number(rounds), 32, 'sha256'), 'Client Key');
  const last = `c=biws,r=${nonce}`;
  const signature = hmac(createHash('sha256').update(key).digest(), `${first},${challenge},${last}`);
  const proof = key.map((byte, i) => byte ^ signature[i]).toString('base64');
  const goOn = (text) => ask({ saslContinue: 1, conversationId: started.conversationId, payload: Buffer.from(text) });
  assert.equal((await goOn(`${last},p=${proof}`)).ok, 1);
  assert.equal((await goOn('')).done, true);
  const { authInfo } = await wire.command({ connectionStatus: 1 });
  assert.deepEqual(authInfo.authenticatedUsers, [{ user: 'java', db: 'old' }]);
});

test('messages may arrive a byte at a time, or many at once', async (t) => {
  const wire = await open(t);
  for (const byte of message([PING])) {
    await wire.send(Buffer.of(byte));
  }
  assert.equal(documentOf(await wire.receive()).ok, 1);

  const sizes = [10, 9000, 9000, 70_000, 10, 1_000_000, 10];
  const inserts = sizes.map((size) =>
    message([body({ insert: 'c', documents: [{ pad: 'x'.repeat(size) }], $db: 'burst' })]),
  );
  await wire.send(Buffer.concat(inserts));
  for (const size of sizes) {
    assert.equal(documentOf(await wire.receive()).n, 1, `the insert of ${size} bytes`);
  }
});

test('documents come in the body or in a sequence, but not both', async (t) => {
  const wire = await open(t);
  const insert = { insert: 'c', $db: 'sections' };
  const reply = await wire.exchange(message([sequence('documents', [{ _id: 1 }, { _id: 2 }]), body(insert)]));
  assert.equal(documentOf(reply).n, 2);
  assert.equal((await wire.command({ ...insert, documents: [{}] }, sequence('documents', [{}]))).code, 40413);
  assert.equal((await wire.command(insert, sequence('others', [{}]))).code, 40415);
  assert.equal((await wire.command(insert, sequence('documents', Array(100_001).fill({})))).code, 16);
  assert.equal((await wire.command({ count: 'c', $db: 'sections' })).n, 2);
});

test('a request with a checksum is answered with one', async (t) => {
  assert.equal(crc32c(Buffer.from('123456789')), 0xe3069283);
  const reply = await (await open(t)).exchange(message([PING], FLAG.CHECKSUM));
  assert.equal(documentOf(reply).ok, 1);
  assert.equal(reply.readUInt32LE(HEADER_SIZE), FLAG.CHECKSUM);
  assert.equal(reply.readUInt32LE(reply.length - 4), crc32c(reply.subarray(0, -4)));
});

test('moreToCome gets no reply, even when the command fails', async (t) => {
  const wire = await open(t);
  const insert = body({ insert: 'c', documents: [{ _id: 1 }], writeConcern: { w: 0 }, $db: 'silent' });
  await wire.send(message([insert], FLAG.MORE_TO_COME));
  await wire.send(message([body({ nonsense: 1, $db: 'silent' })], FLAG.MORE_TO_COME));
  assert.deepEqual(await wire.command({ count: 'c', $db: 'silent' }), { n: 1, ok: 1 });
});

for (const [name, id, pack, unpack] of [
  ['noop', 0, (bytes) => bytes, (bytes) => bytes],
  ['snappy', 1, snappyLiteral, (bytes) => bytes.subarray(2)],
  ['zlib', 2, deflateSync, inflateSync],
  ['zstd', 3, zstdCompressSync, zstdDecompressSync],
]) {
  test(`${name}: a compressed request is answered in kind`, async (t) => {
    const reply = await (await open(t)).exchange(compressed(message([PING], FLAG.CHECKSUM), id, pack));
    assert.deepEqual([reply.readInt32LE(12), reply.readInt32LE(16), reply[24]], [OP.COMPRESSED, OP.MSG, id]);
    const plain = unpack(reply.subarray(25));
    assert.equal(plain.length, reply.readInt32LE(20));
    assert.deepEqual(documentOf(frame(OP.MSG, plain)), { ok: 1 });
  });

  test(`${name}: a request that is not of its declared size ends the connection`, async (t) => {
    const ping = message([PING]);
    for (const size of [ping.length - HEADER_SIZE - 1, ping.length - HEADER_SIZE + 1, 48_000_000, -1]) {
      assert.equal(await (await open(t)).exchange(compressed(ping, id, pack, size)), null, `declared ${size}`);
    }
  });
}

test('a driver compresses a document of the greatest size both ways', async (t) => {
  const client = await MongoClient.connect(server.uri, { compressors: ['zlib'] });
  t.after(() => client.close());
  const document = { _id: 1, pad: 'x'.repeat(16 * 1024 * 1024 - 24) };
  const before = (await server.admin({ serverStatus: 1 })).network;
  await client.db('packed').collection('c').insertOne(document);
  assert.equal((await client.db('packed').collection('c').findOne()).pad.length, document.pad.length);
  const after = (await server.admin({ serverStatus: 1 })).network;
  assert.ok(after.bytesIn - before.bytesIn + after.bytesOut - before.bytesOut < 1_000_000);
});

test('a broken envelope ends that connection alone', async (t) => {
  const damaged = message([PING], FLAG.CHECKSUM);
  damaged[damaged.length - 1] ^= 1;
  const bystander = await open(t);
  for (const [what, bytes] of Object.entries({
    'too short': int32(15),
    'too long': int32(48_000_001),
    HTTP: Buffer.from('GET / HTTP/1.0\r\n\r\n'),
    'a retired opcode': frame(2002, int32(0), PING),
    'an unknown required flag': message([PING], 4),
    'a wrong checksum': damaged,
    'no room for the checksum': frame(OP.MSG, int32(FLAG.CHECKSUM)),
    'an unknown compressor': compressed(message([PING]), 4, deflateSync),
    'compressed twice': compressed(compressed(message([PING]), 2, deflateSync), 2, deflateSync),
    'unreadable, and wanting no reply': message([PING, PING], FLAG.MORE_TO_COME),
  })) {
    assert.equal(await (await open(t)).exchange(bytes), null, what);
  }
  assert.deepEqual(await bystander.command({ ping: 1 }), { ok: 1 });
});

test('broken contents get an error, and the connection goes on', async (t) => {
  const wire = await open(t);
  const badType = Buffer.from(PING);
  badType[5] = 0x42;
  const deep = Array(250)
    .fill()
    .reduce((inner) => ({ a: inner }), {});
  for (const [what, sections, code] of [
    ['no body', [], 17],
    ['two bodies', [PING, PING], 17],
    ['an unknown section', [PING, Buffer.of(9)], 17],
    ['a sequence whose name has no end', [PING, Buffer.of(1), int32(6), Buffer.from('ab')], 17],
    ['a body cut short', [PING.subarray(0, -3)], 22],
    ['a sequence cut short', [PING, sequence('documents', [{}]).subarray(0, -1)], 22],
    ['an unknown BSON type', [badType], 22],
    ['too deep', [body({ ping: 1, comment: deep, $db: 'admin' })], 15],
    ['too large', [body({ ping: 1, comment: 'x'.repeat(16 * 1024 * 1024 + 20_000), $db: 'admin' })], 10334],
    ['an empty command', [body({})], 59],
    ['no database', [body({ ping: 1 })], 40571],
  ]) {
    assert.partialDeepStrictEqual(documentOf(await wire.exchange(message(sections))), { ok: 0, code }, what);
  }
  assert.deepEqual(await wire.command({ ping: 1 }), { ok: 1 });
});

test('a refusal has its code, and names what it refuses', async (t) => {
  const wire = await open(t);
  const insert = { insert: 'c', documents: [{}] };
  for (const [command, code, named] of [
    [{ atlasVersion: 1 }, 59, 'atlasVersion'],
    [{ mapReduce: 'c' }, 238, 'mapReduce'],
    [{ replSetFreeze: 1 }, 76, 'replica set'],
    [{ count: 'c', colour: 1 }, 40415, 'colour'],
    [{ count: 1 }, 73, 'collection'],
    [{ count: 'c', $db: 'a.b' }, 73, 'a.b'],
    [{ listDatabases: 1 }, 13, 'admin'],
    [{ count: 'c', maxTimeMS: -1 }, 2, 'maxTimeMS'],
    [{ count: 'c', maxTimeMS: 1.5 }, 9, 'maxTimeMS'],
    [{ count: 'c', readConcern: { level: 'snapshot' } }, 72, 'snapshot'],
    [{ count: 'c', writeConcern: { w: 1 } }, 72, 'writeConcern'],
    [{ count: 'c', apiVersion: '2' }, 322, 'apiVersion'],
    [{ buildInfo: 1, apiVersion: '1', apiStrict: true }, 323, 'buildInfo'],
    [{ count: 'c', lsid: { id: 1 } }, 14, 'UUID'],
    [{ ...insert, writeConcern: { w: 2 } }, 2, 'replica set'],
    [{ ...insert, txnNumber: Long.ONE, autocommit: false, startTransaction: true }, 72, 'session'],
  ]) {
    const reply = await wire.command({ ...command, $db: command.$db ?? 'refused' });
    assert.equal(reply.code, code, reply.errmsg);
    assert.ok(reply.errmsg.includes(named), reply.errmsg);
  }
  assert.equal((await wire.command({ count: 'c', $db: 'refused' })).n, 0);
});

test('the write concerns that one server can meet are met', async (t) => {
  const wire = await open(t);
  for (const writeConcern of [{}, { w: 1, j: true }, { fsync: true }, { w: 'majority', wtimeout: 1000 }]) {
    assert.deepEqual(await wire.command({ insert: 'c', documents: [{}], writeConcern, $db: 'met' }), { n: 1, ok: 1 });
  }
});
