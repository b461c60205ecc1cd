// Values, documents and indexes. Fields have known types, so that operations on them mostly succeed; `v` and `w` hold
// anything. Pools are small, so that equal values meet.
import { Binary, BSONRegExp, Decimal128, Double, Long, MaxKey, MinKey, ObjectId, Timestamp } from 'mongodb';

const doubles = (...all) => all.map((value) => new Double(value));
const longs = (...all) => all.map((text) => Long.fromString(text));
const decimals = (...all) => all.map((text) => new Decimal128(text));

export const PLAIN_NUMBERS = [
  ...[1, 2, 3, 7, 100, -1, -5],
  ...doubles(1, 2, 0.1, 0.5, 2.5, 3.5, -1.5, 1234.5678),
  ...longs('1', '3', '-2', '5000000000'),
  ...decimals('1', '2.50', '0.1', '-7.25', '3.000'),
];
export const EDGE_NUMBERS = [
  ...[0, 2 ** 31 - 1, -(2 ** 31)],
  ...doubles(0, -0, NaN, Infinity, -Infinity, 2 ** 31, 2 ** 53, 2 ** 63, -(2 ** 63), 1e308, 5e-324, 1e-7, 1e21),
  ...longs('0', '2147483648', '9007199254740993', '9223372036854775807', '-9223372036854775808'),
  ...decimals('0', '-0.0', 'NaN', 'Infinity', '-Infinity', '9007199254740993', '1E+400', '1E-400'),
  new Decimal128('9999999999999999999999999999999999'),
];
export const WORDS = ['a', 'A', 'ab', 'abc', 'Abc', 'b', 'ba', 'c', 'a10', 'a9'];
const TEXTS = [
  ...WORDS,
  '',
  ' a b ',
  'a,b,,c',
  'é',
  'e',
  'Éa',
  'ß',
  '日本語',
  'a😀b',
  'a\nb',
  'a\0b',
  '12',
  '-1.5',
  'true',
];
const DATES = [
  ...['1970-01-01T00:00:00Z', '1969-12-31T23:59:59.999Z', '1950-06-15T12:00:00Z', '2000-02-29T23:59:59.999Z'],
  ...['2020-12-31T18:30:00Z', '2021-01-03T00:00:00Z', '2021-03-14T07:00:00Z', '2021-10-31T00:30:00.250Z'],
  ...['2024-01-31T10:20:30.456Z', '2036-07-04T04:05:06Z'],
].map((text) => new Date(text));
const PATTERNS = [
  '^a',
  '^ab',
  '^A',
  'b$',
  'a.',
  '^a.*c$',
  '[b-c]',
  '(a)(b)?',
  '\\d+',
  '^$',
  'é',
  '^a|^b',
  '^ab?',
  'a b',
];
export const OBJECT_IDS = ['000000000000000000000000', '65a1b2c3d4e5f60718293a4b'].map((hex) => new ObjectId(hex));
export const TIMESTAMPS = [new Timestamp({ t: 1, i: 2 }), new Timestamp({ t: 1_700_000_000, i: 1 })];
export const BINARIES = [[], [5], [1, 255]].map((bytes, i) => new Binary(Uint8Array.from(bytes), i === 2 ? 128 : 0));
export const RARE = [...OBJECT_IDS, ...TIMESTAMPS, ...BINARIES, new MinKey(), new MaxKey(), new BSONRegExp('^a', 'i')];
const MIXED_IDS = [
  0,
  1,
  -3,
  2.5,
  'a',
  'b',
  '',
  ...longs('4', '5000000000'),
  ...OBJECT_IDS,
  DATES[3],
  { x: 1 },
  { x: 2 },
];

export const int = (r) => r.int(0, 5);
export const number = (r) => r.pick(r.chance(0.75) ? PLAIN_NUMBERS : EDGE_NUMBERS);
export const word = (r) => r.pick(WORDS);
export const text = (r) => r.pick(TEXTS);
export const date = (r) => r.pick(DATES);
export const bool = (r) => r.chance(0.5);
export const ints = (r) => r.list(0, 4, () => int(r));
export const direction = (r) => r.pick([1, -1]);
export const pattern = (r) => r.pick(PATTERNS);
export const regexOptions = (r) => r.pick(['', '', 'i', 'm', 's', 'x', 'im']);
export const regex = (r) => new BSONRegExp(pattern(r), regexOptions(r));
export const item = (r) => ({ k: word(r), q: int(r), ...r.maybe(0.5, () => ({ v: anything(r, 1) })) });

export function scalar(r) {
  return r.pick([int, int, number, number, word, text, date, bool, () => null, () => r.pick(RARE)])(r);
}

export function anything(r, depth = 2) {
  if (depth === 0 || r.chance(0.5)) {
    return scalar(r);
  }
  return r.chance(0.5) ? r.list(0, 3, () => anything(r, depth - 1)) : object(r, depth);
}

export function object(r, depth = 2) {
  return Object.fromEntries(r.some(0, 2, ['x', 'y']).map((name) => [name, anything(r, depth - 1)]));
}

/** What each path leads to, or to an array of. */
export const PATHS = {
  _id: int,
  i: int,
  s: word,
  n: number,
  t: text,
  d: date,
  b: bool,
  a: int,
  'a.0': int,
  tags: word,
  'o.x': int,
  'o.y': text,
  items: item,
  'items.k': word,
  'items.q': int,
  'items.v': anything,
  'items.1.q': int,
  v: anything,
  'v.x': anything,
  'v.x.y': scalar,
  'v.0': anything,
  w: anything,
};
/** Always there, never arrays, and equal only when identical. */
export const STRICT_PATHS = ['i', 's', 'o.x'];
export const SCALAR_PATHS = [...STRICT_PATHS, 'n', 't', 'd', 'b', 'o.y'];
const ARRAY_PATH_GROUPS = [['a'], ['tags'], ['items.k', 'items.q'], ['items.v'], ['items'], ['v'], ['v.x'], ['w']];

export function document(r, _id) {
  const optional = (name, make) => r.maybe(0.9, () => ({ [name]: r.chance(0.9) ? make(r) : null }));
  return {
    _id,
    i: int(r),
    s: word(r),
    ...optional('n', number),
    ...optional('t', text),
    ...optional('d', date),
    b: bool(r),
    a: ints(r),
    ...r.maybe(0.9, () => ({ tags: r.list(0, 3, () => word(r)) })),
    o: { x: int(r), ...optional('y', text) },
    items: r.list(0, 3, () => item(r)),
    ...optional('v', anything),
    ...optional('w', anything),
  };
}

export function documents(r) {
  const ids = r.chance(0.8) ? r.list(6, 12, (position) => position) : r.some(6, 12, MIXED_IDS);
  return ids.map((id) => document(r, id));
}

export function collation(r) {
  return r.pick([
    { locale: 'en', strength: 2 },
    { locale: 'en', strength: 2 },
    { locale: 'fr', strength: 1 },
    { locale: 'en', numericOrdering: true },
    { locale: 'de', caseFirst: 'upper' },
  ]);
}

/** Paths of which at most one branch holds arrays: neither an index nor a sort takes parallel arrays. */
export function keyPattern(r) {
  const paths = r.some(1, 3, [...r.some(2, 2, SCALAR_PATHS), ...r.pick(ARRAY_PATH_GROUPS)]);
  return Object.fromEntries(paths.map((path) => [path, direction(r)]));
}

/** The key of one of the round's indexes, with a direction for "hashed", and for a wildcard a path that it may hold. */
export function indexedKey(r) {
  const within = (path) => Object.keys(PATHS).filter((each) => `${each}.`.startsWith(path.replace('$**', '')));
  const field = ([path, kind]) => [path.endsWith('$**') ? r.pick(within(path)) : path, kind === 'hashed' ? 1 : kind];
  return Object.fromEntries(Object.entries(r.pick(r.indexes).key).map(field));
}

function index(r) {
  const endsInId = r.chance(0.4);
  return {
    key: { ...keyPattern(r), ...(endsInId && { _id: direction(r) }) },
    ...r.maybe(endsInId ? 0.2 : 0, () => ({ unique: true })),
    ...r.maybe(0.15, () => ({ collation: collation(r) })),
    ...r.maybe(0.25, () =>
      r.pick([
        { sparse: true },
        { sparse: true },
        { partialFilterExpression: { i: { $gte: 2 } } },
        { partialFilterExpression: { n: { $exists: true } } },
        { partialFilterExpression: { b: true } },
      ]),
    ),
  };
}

export function indexes(r) {
  const byKey = new Map(r.list(3, 6, () => index(r)).map((spec) => [JSON.stringify(spec.key), spec]));
  return [...byKey.values()].map((spec, position) => ({ ...spec, name: `index${position}` }));
}
