// What the directories beside this file hold. Each was written once, by make.js, so nothing here may change.
// Every date is long past or far ahead, which keeps the test true whenever it runs.
import { Binary, BSONRegExp, Code, Decimal128, Long, MaxKey, MinKey, ObjectId, Timestamp, UUID } from 'mongodb';

const past = (n) => new Date(Date.UTC(2020, 0, 1, 0, n));
const future = (n) => new Date(Date.UTC(9000, 0, 1, 0, n));
const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

/** Of the collections that expire, the documents in even places are the backlog. */
const moment = (n) => (n % 2 === 0 ? past(n) : future(n));
export const isLive = (_, n) => n % 2 === 1;

/** In BSON's order. */
const VALUES = [
  ...[new MinKey(), null, NaN, -Infinity, Long.MIN_VALUE, -1.5, 0, Decimal128.fromString('0.1'), 7, Long.MAX_VALUE],
  ...[Decimal128.fromString('1E+400'), '', 'a\0b', 'é', { a: [1] }, new Binary(Buffer.from('bytes'))],
  ...[new UUID('00112233-4455-4677-8899-aabbccddeeff'), new ObjectId('0123456789abcdef01234567'), false, true],
  ...[new Date(-1), past(0), new Timestamp({ t: 1, i: 2 }), new BSONRegExp('^a', 'i'), new Code('f()'), new MaxKey()],
];

export const PASSWORD = 'correct horse';
export const USERS = [
  { db: 'admin', user: 'root', roles: ['root'], mechanisms: ['SCRAM-SHA-1', 'SCRAM-SHA-256'] },
  { db: 'shop', user: 'reader', roles: ['read'], mechanisms: ['SCRAM-SHA-256'], customData: { desk: 4 } },
];

export const STEERING = {
  paused: true,
  maxPerSecond: 500,
  hours: { from: '22:00', to: '06:00', timezone: 'Europe/Berlin' },
  keepSeconds: 86400,
};

/** The documents are in their natural order. */
export const COLLECTIONS = {
  values: {
    indexes: [{ key: { v: 1 } }, { key: { v: -1, _id: 1 } }],
    documents: VALUES.map((v, _id) => ({ _id, v })),
  },
  ids: { documents: VALUES.filter((value) => !(value instanceof BSONRegExp)).map((_id) => ({ _id })) },
  people: {
    options: { validator: { $jsonSchema: { required: ['mail'] } }, validationLevel: 'moderate' },
    indexes: [
      { key: { mail: 1 }, unique: true },
      { key: { 'home.town': 1, age: -1 } },
      { key: { tags: 1 } },
      { key: { nick: 1 }, sparse: true },
      { key: { age: 1 }, partialFilterExpression: { age: { $gte: 18 } } },
      { key: { rank: 1 }, hidden: true },
      { key: { name: 1 }, unique: true, collation: { locale: 'de', strength: 1 } },
    ],
    documents: times(40, (n) => ({
      _id: n,
      mail: `m${n}`,
      name: `Jürgen ${n}`,
      home: { town: `t${n % 4}` },
      age: n,
      tags: [`a${n % 2}`, `b${n % 5}`],
      rank: -n,
      ...(n % 10 === 0 && { nick: `n${n}` }),
    })),
  },
  words: { options: { collation: { locale: 'en', strength: 2 } }, documents: [{ _id: 'apple' }, { _id: 'Pear' }] },
  ring: { options: { capped: true, size: 4096, max: 3 }, documents: [{ _id: 'c' }, { _id: 'a' }, { _id: 'b' }] },
  logins: {
    expires: true,
    indexes: [{ key: { at: 1 }, expireAfterSeconds: 3600 }, { key: { token: 1 }, unique: true }],
    documents: times(1000, (n) => ({ _id: n, at: moment(n), token: `t${n}` })),
  },
  offers: {
    expires: true,
    indexes: [{ key: { 'term.ends': -1 }, expireAfterSeconds: 0, partialFilterExpression: { draft: true } }],
    documents: times(20, (n) => ({ _id: n, draft: n % 4 !== 1, term: { ends: [future(n), n % 4 < 3 ? past(n) : null] } })),
  },
  readings: {
    expires: true,
    options: { clusteredIndex: { key: { _id: 1 }, unique: true }, expireAfterSeconds: 60 },
    documents: [{ _id: past(0) }, { _id: future(0) }],
  },
  held: {
    expires: true,
    indexes: [{ key: { at: 1 }, expireAfterSeconds: 60 }],
    documents: times(10, (n) => ({ _id: n, at: moment(n) })),
  },
  carts: { options: { changeStreamPreAndPostImages: { enabled: true } }, documents: [{ _id: 1, items: 2 }] },
};

/** The ids of "later.arrivals", as they were inserted. The directory "1" is older than this collection. */
export const ARRIVALS = [3, 1, 2];

export const VIEW = { viewOn: 'people', pipeline: [{ $match: { age: { $gte: 38 } } }, { $project: { _id: 1 } }] };

/** The history of "carts", after the token that is kept in the collection "bookmarks". */
export const HISTORY = [
  { operationType: 'insert', fullDocument: { _id: 2, items: 1 } },
  { operationType: 'update', updateDescription: { updatedFields: { items: 5 } }, fullDocumentBeforeChange: { items: 1 } },
  { operationType: 'delete', documentKey: { _id: 2 }, fullDocumentBeforeChange: { items: 5 } },
];
