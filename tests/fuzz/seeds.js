// Writes each target's first inputs, the command target's setup, and a dictionary of the server's names.
// Usage: node seeds.js FOLDER
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { BSON } from 'mongodb';
import { capabilities } from '../e2e/support/capabilities.js';
import { recordedBuckets } from '../e2e/support/readings.js';
import { FLAG, HEADER_SIZE, OP, body, frame, int32, message, sequence } from '../e2e/support/wire.js';

const { Binary, BSONRegExp, Code, Decimal128, EJSON, Long, MaxKey, MinKey, ObjectId, Timestamp } = BSON;
const names = capabilities();

const values = [
  [1, 1.5, Long.fromString('9007199254740993'), new Decimal128('1.50'), new Decimal128('1E+6000'), -0, NaN],
  ['', 'a\0b', 'é', new BSONRegExp('a', 'i'), new Code('f'), new Code('f', { a: 1 }), new Binary(Buffer.of(1), 2)],
  [new MinKey(), null, true, new Date(0), new Timestamp({ t: 1, i: 1 }), new ObjectId(), new MaxKey()],
  [{}, { a: 1 }, { a: { b: [] } }, [], [1, [2]]],
].map((row) => ({ ...row }));

const aggregate = (...pipeline) => ({ aggregate: 'c', pipeline, cursor: {} });
const compute = (x) => aggregate({ $set: { x } });
const update = (u, more) => ({ update: 'c', updates: [{ q: { a: { $ne: 0 } }, u, multi: true, ...more }] });
const commands = [
  ...names.commands.map((name) => ({ [name]: 'c' })),
  ...names.queryOperators.map((name) => ({ find: 'c', filter: { a: { [name]: [1, 2] } } })),
  ...names.updateOperators.map((name) => update({ [name]: { 'a.b': 1 } })),
  ...names.stages.map((name) => aggregate({ [name]: { a: 1 } })),
  ...names.expressions.map((name) => aggregate({ $project: { x: { [name]: ['$a', '$b'] }, y: { [name]: '$t' } } })),
  ...names.windowOperators.map((name) =>
 aggregate({ $setWindowFields: { sortBy: { _id: 1 }, output: { x: { [name]: '$a', window: { range: [-1, 1] } } } } })),
  ...names.accumulators.map((name) => aggregate({ $group: { _id: '$b', x: { [name]: '$a' } } })),
  { insert: 'c', documents: values, ordered: false },
  { find: 'c', filter: { $or: [{ a: { $gt: 1 } }, { b: /^t/ }] }, sort: { b: 1 }, projection: { a: { $slice: 1 } } },
  { find: 'c', filter: { $jsonSchema: { properties: { a: { items: [{ minimum: 1 }] } } } } },
  { find: 'c', filter: { b: { $gte: 'T' } }, collation: { locale: 'de' } },
  { explain: { distinct: 'c', key: 'a.b', query: { a: { $elemMatch: { b: null } } } } },
  { findAndModify: 'c', query: { a: 7 }, update: [{ $set: { b: '$$NOW' } }], upsert: true, fields: { a: 1 } },
  update({ $push: { 'a.$[x].c': { $each: [1], $sort: 1, $slice: 2 } } }, { arrayFilters: [{ 'x.b': null }] }),
  { delete: 'c', deletes: [{ q: { _id: { $in: [4, 5] } }, limit: 0 }] },
  { createIndexes: 'c', indexes: [{ key: { t: 1 }, name: 't', expireAfterSeconds: 1, sparse: true }] },
  { collMod: 'c', index: { name: 't', expireAfterSeconds: 9 }, validator: { a: { $type: 'int' } } },
  { collMod: 'c', index: { name: 't', removal: { maxPerSecond: 1, hours: { from: '22:00', to: '06:00' } } } },
  { collMod: 'c', index: { name: 't', removal: { paused: true, keepSeconds: 9 } }, purge: true },
  { collMod: 'c', changeStreamPreAndPostImages: { enabled: true } },
  { expiryReport: 'c', forecast: { stepSeconds: 1, steps: 3 }, maxEntries: 1, history: true },
  { expiryReport: 'c', keyPattern: { 'a.b': 1 }, expireAfterSeconds: 1, partialFilterExpression: { b: 'text' } },
  aggregate({ $changeStream: { startAtOperationTime: new Timestamp({ t: 1, i: 1 }), fullDocument: 'updateLookup' } }),
  aggregate({ $changeStream: { resumeAfter: { _data: '0'.repeat(34) }, showExpandedEvents: true } }, { $unset: 'ns' }),
  { create: 'v', viewOn: 'c', pipeline: [{ $unwind: '$a' }] },
  { create: 'k', capped: true, size: 4096, max: 2 },
  { usersInfo: [{ user: 'u', db: 'fuzz' }], showPrivileges: true },
  aggregate({ $lookup: { from: 'c', let: { v: '$a' }, pipeline: [{ $match: { $expr: '$$v' } }], as: 'x' } }),
  aggregate({ $graphLookup: { from: 'c', startWith: '$a', connectFromField: 'a', connectToField: '_id', as: 'x' } }),
  aggregate({ $facet: { x: [{ $bucketAuto: { groupBy: '$_id', buckets: 2, granularity: 'R5' } }] } }, { $out: 'd' }),
  aggregate({ $bucket: { groupBy: '$a', boundaries: [0, 2], default: 'x' } }, { $merge: { into: 'd' } }),
  aggregate({ $densify: { field: '_id', range: { step: 2, bounds: [0, 9] } } }, { $fill: { sortBy: { _id: 1 }, output: { a: { method: 'locf' } } } }),
  compute({ $dateFromString: { dateString: '2020-01-31 10:00', timezone: 'Europe/Oslo' } }),
  compute({ $dateToString: { date: { $dateTrunc: { date: '$t', unit: 'week' } }, format: '%G %z' } }),
  compute({ $map: { input: { $range: [0, 3] }, in: { $convert: { input: '$$this', to: 'decimal' } } } }),
];

// The collections: c is plain, x has each kind of index, r has expiry rules, and s is a time series.
const [past, future] = [new Date('2020-01-01'), new Date('2100-01-01')];
const indexes = (name, ...list) => ({ createIndexes: name, indexes: list.map((index, i) => ({ name: `i${i}`, ...index })) });
const rules = [
  { name: 'u', unset: ['b'], at: 'u', afterSeconds: 1 },
  { name: 'p', pull: 'a', at: 'u', afterSeconds: 0 },
  { name: 's', slide: 'i0', notAfter: 'n' },
  { name: 'a', archive: 'i0', into: 'd' },
  { name: 'r', rollUp: 'i0', into: 'e', group: { _id: '$b', n: { $sum: '$a' }, l: { $last: '$t' } } },
  { name: 'c', cascade: 'i0', to: 'c', foreignField: 'a' },
  { name: 'e', evict: 'i0', maxDocuments: 9 },
];
const dated = [past, future].map((t) => ({ t, u: past, a: [{ u: past }, { u: future }], b: 'text', m: { k: 1 } }));
const placed = [{ a: { c: [1] }, b: 'running texts', g: { type: 'Point', coordinates: [1, 2] }, p: [1, 2], h: 1 }];
const setup = [
  { fsyncUnlock: 1, $db: 'admin' },
  { killAllSessions: [] },
  ...['c', 'x', 'r', 's'].map((name) => ({ validate: name })),
  { dropDatabase: 1 },
  indexes('c', { key: { a: 1, b: -1 } }),
  { insert: 'c', documents: [{ _id: 1, a: 1.5, b: 'text', t: past }, { _id: 2, a: [1, [2], { b: null }] }, { _id: 3, a: { b: [{ c: 3 }] } }] },
  indexes('x', ...[{ b: 'text' }, { g: '2dsphere' }, { p: '2d' }, { h: 'hashed' }, { 'a.$**': 1 }].map((key) => ({ key }))),
  { insert: 'x', documents: placed },
  { create: 'r', expiryRules: rules },
  indexes('r', { key: { t: 1 }, expireAfterSeconds: 1 }, { key: { a: 1, b: 1 } }),
  { insert: 'r', documents: dated },
  { create: 's', timeseries: { timeField: 't', metaField: 'm' }, expireAfterSeconds: 9e9 },
  { insert: 's', documents: dated },
];
const transaction = { lsid: { id: new BSON.UUID() }, txnNumber: Long.ONE, autocommit: false };
commands.push(
  ...setup,
  ...['x', 'r', 's'].flatMap((name) => [
    { find: name, filter: { 'a.c': { $gte: 1 }, t: { $gt: past } }, sort: { t: -1 }, limit: 2 },
    { ...update({ $set: { 'm.k': 2, b: 'é' } }), update: name },
    { delete: name, deletes: [{ q: { 'm.k': 1 }, limit: 0 }] },
    { ...aggregate({ $group: { _id: '$m', x: { $max: '$t' } } }), aggregate: name },
  ]),
  { find: 'x', filter: { $text: { $search: 'run "text" -a' } }, projection: { s: { $meta: 'textScore' } } },
  { ...aggregate({ $geoNear: { near: [0, 0], key: 'p', distanceField: 'd' } }), aggregate: 'x' },
  { collMod: 'r', expiryRules: rules.slice(0, 2) },
  { expiryReport: 'r', rule: rules[1] },
  { insert: 'r', documents: dated, ...transaction, startTransaction: true },
  { commitTransaction: 1, ...transaction, $db: 'admin' },
  { bulkWrite: 1, ops: [{ insert: 0, document: {} }, { delete: 0, filter: {} }], nsInfo: [{ ns: 'fuzz.c' }], $db: 'admin' },
);

const insert = message([body({ insert: 'c', $db: 'd' }), sequence('documents', values)]);
const contents = insert.subarray(HEADER_SIZE);
const messages = [
  insert,
  message([body({ ping: 1 })], FLAG.CHECKSUM),
  frame(OP.QUERY, int32(0), Buffer.from('admin.$cmd\0'), int32(0), int32(-1), BSON.serialize({ $query: { hello: 1 } })),
  frame(OP.COMPRESSED, int32(OP.MSG), int32(contents.length), Buffer.of(0), contents),
  frame(OP.COMPRESSED, int32(OP.MSG), int32(contents.length), Buffer.of(2), deflateSync(contents)),
];

const requests = ['survey', 'invite', 'raft', 'list', 'read'].map((ask) => {
  return { ask, set: 'set', host: 'a:1', id: 1n, setId: 1n, to: 1n };
});
const config = {
  _id: 'set',
  version: 1,
  members: [{ _id: 0, host: 'a:1', tags: { b: 'c' } }, { _id: 1, host: '[::1]', votes: 1, priority: 1 }],
  settings: { electionTimeoutMillis: 500, logSizeMB: 1 },
};
// A put and a range delete in the documents' space, as log/job.h and store/replay.c lay them out.
const tableKey = [5, 0, 0, 0, 1, 97];
const writes = Buffer.concat([Buffer.alloc(8), int32(2), Buffer.of(5, 1, ...tableKey, 0, 14, 1, ...tableKey, ...tableKey)]);
const entry = Buffer.concat([Buffer.alloc(8), int32(writes.length), int32(0), writes]);

const notUtf8 = ['a\x80b', 'a\xe2\x82', '\xc0\x80b', '\xed\xa0\x80'].map((bytes) => {
  const document = Buffer.from(BSON.serialize({ xyz: 'xyz', b: new BSONRegExp('xyz'), c: 'a\ufffdb' }));
  return Buffer.from(document.toString('latin1').replaceAll('xyz', bytes), 'latin1');
});

const ring = (low, high) => [[low, low], [high, low], [high, high], [low, low]];
const point = { type: 'Point', coordinates: [1, 2], crs: { type: 'name', properties: { name: 'EPSG:4326' } } };
const polygon = { type: 'Polygon', coordinates: [ring(0, 9), [[5, 1], [7, 1], [7, 3], [5, 1]]] };
const geometries = [point, polygon, { type: 'MultiLineString', coordinates: [ring(1, 2)] }];
const shapes = [
  { at: { type: 'GeometryCollection', geometries }, region: { $geometry: polygon }, near: { $near: { $geometry: point } } },
  { at: point, region: { $polygon: ring(0, 5) }, near: { $near: [0, 0], $maxDistance: 3 } },
  { at: { x: 1, y: 2 }, region: { $centerSphere: [[0, 0], 0.5] }, near: { $nearSphere: point, $minDistance: 1 } },
];

const seeds = {
  backup: [writes, `${'0a'.repeat(32)}  store/CURRENT\n`, '2030-01-31T12:00:00.25+01:00', '20300131 1200', '1d 12 hours'],
  block: [values, dated, [1.25, 2.5, 'a', 'a', NaN].map((v) => ({ t: past, v, o: { v } }))].map((list) => BSON.serialize({ ...list })),
  bucket: recordedBuckets().flatMap((bucket) => [BSON.serialize(bucket), (bucket.data.v ?? bucket.data.t).value()]),
  command: commands.map((command) => EJSON.stringify(command, { relaxed: !command.lsid })),
  config: [
    readFileSync(join(import.meta.dirname, '../../packaging/ebb.conf')),
    'net: {bindIp: [a, "b"], tls: {mode: requireTLS}}\nsetParameter:\n  eraseWithinSeconds: 10\nstorage.wiredTiger.engineConfig.cacheSizeGB: 0.5\n',
    'systemLog: {destination: file, path: &p "/é", logAppend: yes}\nsecurity: {keyFile: *p, authorization: enabled}\n',
  ],
  key: values.map((document) => BSON.serialize(document)).concat(notUtf8),
  member: [...requests, config].map((document) => BSON.serialize(document)).concat(entry),
  scram: [`n,,n=a=2Cb,r=a\nc=biws,r=ab,p=${'A'.repeat(43)}=`, `r=ab,s=AQ==,i=4096\nv=${'A'.repeat(27)}=`],
  shape: shapes.map((document) => BSON.serialize(document)).concat('any other bytes are choices'),
  text: ['\0runs "the café" -dog\nRunning to THE CAFE\u0301.', '\x23İı l\'été ß\nISPARTA d\'Été, straße'],
  wire: messages.map((bytes) => bytes.subarray(4)),
};

const folder = process.argv[2];
for (const [target, inputs] of Object.entries(seeds)) {
  mkdirSync(join(folder, target), { recursive: true });
  inputs.forEach((input, i) => writeFileSync(join(folder, target, `seed${i}`), input));
}
writeFileSync(join(folder, 'setup'), setup.map((step) => `${EJSON.stringify(step, { relaxed: false })}\n`).join(''));
const words = [...Object.values(names).flat(), '$numberLong', '$numberDecimal', '$date', '2147483648', '1e308'];
writeFileSync(join(folder, 'dictionary'), words.map((word) => `"${word}"\n`).join(''));
