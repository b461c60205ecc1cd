// One row for each way to call an expression operator: the type of its result and how to make its argument.
// In a maker, e(type) is an operand of that type (see expressions.js) and r is the source of choices.
import { Decimal128, Long } from 'mongodb';
import * as values from './values.js';

export const EXPRESSIONS = [];

function rows(total) {
  return (names, type, make, wrap) => {
    const maker = Array.isArray(make) ? (e) => make.map((operandType) => e(operandType)) : make;
    EXPRESSIONS.push(...names.split(' ').map((name) => ({ name, type, make: maker, wrap, total })));
  };
}
/** Succeeds on all operands of the right types. `make` may be just a list of those types. */
const total = rows(true);
/** Fails on some. */
const partial = rows(false);

const several = (type) => (e, r) => r.list(1, 3, () => e(type));
/** The order of a set is undefined. So is which of two equal members it keeps, hence sets of ints only. */
export const sorted = (input) => ({ $sortArray: { input, sortBy: 1 } });

// Arithmetic
total('$add $multiply', 'number', several('number'));
total('$add $subtract', 'int', ['int', 'int']);
total('$add $subtract', 'date', ['date', 'int']);
partial('$add $subtract', 'any', ['date', 'number']);
total('$subtract', 'number', ['number', 'number']);
total('$subtract', 'number', ['date', 'date']);
total('$divide $mod', 'number', (e, r) => [e('number'), r.pick(values.PLAIN_NUMBERS)]);
partial('$divide $mod $log $atan2', 'number', ['number', 'number']);
partial('$pow', 'number', (e, r) => [r.pick([2, 2.5, new Decimal128('-7.25')]), e('int')]);
partial('$pow', 'number', (e, r) => [new Decimal128('10'), r.pick([-2, 0.5, 3, 40])]); // mongod gets the 0th wrong.
partial('$pow', 'number', ['number', 'number']);
total('$ceil $floor $exp $atan $sinh $cosh $tanh $asinh $degreesToRadians $radiansToDegrees', 'number', ['number']);
partial('$abs $sqrt $ln $log10 $sin $cos $tan $asin $acos $acosh $atanh', 'number', ['number']);
total('$asin $acos $atanh', 'number', (e, r) => r.pick([0.5, -0.25, new Decimal128('0.1')]));
total('$acosh $sqrt $ln $log10', 'number', (e, r) => r.pick([2, 1234.5678, new Decimal128('2.50')]));
partial('$round $trunc', 'number', (e, r) => [e('number'), ...r.list(0, 1, () => r.int(-3, 4))]);
total('$bitAnd $bitOr $bitXor', 'number', (e, r) => [e('int'), r.pick([6, -2, Long.fromString('5000000001')])]);
total('$bitNot', 'int', ['int']);
total('$sigmoid', 'number', (e) => e('number'));
total(
  '$rand',
  'bool',
  () => ({}),
  (node) => ({ $eq: [{ $floor: node }, 0] }),
);
total(
  '$createUUID $createObjectId $currentDate',
  'string',
  () => ({}),
  (node) => ({ $type: node }),
);

// Comparison and choice
total('$eq $ne $lt $lte $gt $gte', 'bool', (e, r) =>
  Array(2)
    .fill(r.pick(['any', 'number', 'text', 'int']))
    .map(e),
);
total('$cmp', 'int', ['any', 'any']);
total('$and $or', 'bool', several('any'));
total('$not', 'bool', ['any']);
for (const type of ['any', 'int', 'string']) {
  total('$cond', type, (e, r) =>
    r.chance(0.5) ? [e('any'), e(type), e(type)] : { if: e('bool'), then: e(type), else: e(type) },
  );
}
const cases = (e, r) => r.list(1, 3, () => ({ case: e('bool'), then: e('any') }));
total('$switch', 'any', (e, r) => ({ branches: cases(e, r), default: e('any') }));
partial('$switch', 'any', (e, r) => ({ branches: cases(e, r) }));
total('$ifNull', 'any', ['any', 'any', 'any']);
total('$ifNull', 'string', ['text', 'string']);
total('$literal $const', 'any', (e, r) => values.anything(r));
total('$let', 'array', (e) => ({ vars: { p: e('any'), q: e('int') }, in: ['$$q', '$$p', e('any')] }));

// Strings
const regexArgument = (e, r) => ({
  input: e('text'),
  ...(r.chance(0.5) ? { regex: values.regex(r) } : { regex: values.pattern(r), options: values.regexOptions(r) }),
});
total('$concat', 'text', several('text'));
total('$toLower $toUpper', 'string', ['text']);
partial('$toLower $toUpper', 'string', ['number']);
total('$strLenBytes $strLenCP', 'int', ['string']);
total('$strcasecmp', 'int', ['text', 'text']);
total('$substrCP', 'string', (e, r) => [e('text'), r.int(0, 3), r.int(0, 3)]);
partial('$substr $substrBytes $substrCP', 'string', ['text', 'int', 'int']);
total('$indexOfBytes $indexOfCP', 'number', (e, r) => [e('text'), e('string'), ...r.list(0, 2, () => r.int(0, 4))]);
total('$split', 'array', (e, r) => [e('text'), r.pick([',', 'a', ' ', 'ab'])]);
total('$split', 'array', (e, r) => [e('text'), values.regex(r)]);
total('$replaceOne $replaceAll', 'text', (e, r) => ({ input: '$s', find: values.regex(r), replacement: e('text') }));
total('$trim $ltrim $rtrim', 'text', (e, r) => ({ input: e('text'), ...r.maybe(0.5, () => ({ chars: e('text') })) }));
total('$replaceOne', 'text', (e) => ({ input: e('text'), find: e('string'), replacement: e('text') }));
// mongod finds the empty string between the bytes of a character, and returns broken UTF-8. Words have no such bytes.
total('$replaceAll', 'text', (e) => ({ input: '$s', find: e('string'), replacement: e('text') }));
total('$replaceAll', 'text', (e, r) => ({ input: e('text'), find: values.text(r) || ',', replacement: e('text') }));
total('$regexMatch', 'bool', regexArgument);
total('$regexFind', 'object', regexArgument);
total('$regexFindAll', 'array', regexArgument);
total('$binarySize', 'number', ['text']);

// Arrays and sets
total('$size', 'int', ['ints']);
partial('$size', 'int', ['array']);
total('$isArray', 'bool', ['any']);
total('$arrayElemAt', 'any', ['array', 'int']);
total('$first $last', 'any', ['array']);
total('$concatArrays', 'array', several('array'));
total('$concatArrays', 'ints', several('ints'));
total('$reverseArray', 'array', ['array']);
total('$slice', 'array', (e, r) => [e('array'), r.int(-3, 3), ...r.list(0, 1, () => r.int(1, 3))]);
partial('$slice', 'array', ['array', 'int', 'int']);
total('$range', 'ints', (e, r) => [e('int'), e('int'), ...r.list(0, 1, () => r.pick([1, 2, -1]))]);
total('$in', 'bool', ['number', 'ints']);
partial('$in', 'bool', ['any', 'array']);
total('$indexOfArray', 'number', (e, r) => [e('array'), e(r.pick(['int', 'any'])), ...r.list(0, 2, () => r.int(0, 3))]);
total('$map', 'array', (e) => ({ input: e('array'), as: 'each', in: { of: '$$each', k: '$$each.k', with: e('any') } }));
total('$map', 'ints', (e) => ({ input: e('ints'), in: { $add: ['$$this', e('int')] } }));
total('$map', 'ints', (e) => ({ input: e('ints'), arrayIndexAs: 'at', in: { $add: ['$$this', '$$at'] } }));
total('$filter', 'array', (e, r) => ({
  input: e('array'),
  cond: { $gte: ['$$this', e('int')] },
  ...r.maybe(0.3, () => ({ limit: r.int(1, 2) })),
}));
total('$reduce', 'number', (e) => ({
  input: e('ints'),
  initialValue: e('number'),
  in: { $add: ['$$value', '$$this'] },
}));
total('$zip', 'array', (e, r) => ({
  inputs: [e('array'), e('array')],
  ...r.maybe(0.5, () => ({ useLongestLength: true, ...r.maybe(0.5, () => ({ defaults: [e('int'), e('string')] })) })),
}));
total('$sortArray', 'ints', (e, r) => ({ input: e('ints'), sortBy: values.direction(r) }));
total('$sortArray', 'array', (e, r) => ({
  input: { $map: { input: '$items', in: { k: '$$this.k', q: '$$this.q' } } },
  sortBy: { q: values.direction(r), k: values.direction(r) },
}));
total('$top $bottom', 'any', (e, r) => ({ input: e('ints'), sortBy: values.direction(r) }));
total('$topN $bottomN', 'ints', (e, r) => ({ input: e('ints'), sortBy: values.direction(r), n: r.int(0, 3) }));
partial('$similarityCosine $similarityDotProduct $similarityEuclidean', 'number', (e, r) => ({
  // Most pairs must be of one length, or there is no result to compare.
  vectors: r.chance(0.7) ? [[e('int'), 1], [2, e('int')]] : [e('ints'), r.chance(0.5) ? '$a' : e('ints')],
  score: values.bool(r),
}));
total('$firstN $lastN $minN $maxN', 'ints', (e, r) => ({ input: e('ints'), n: r.int(1, 3) }));
partial('$firstN $lastN', 'array', (e) => ({ input: e('array'), n: e('int') }));
total('$setUnion $setIntersection', 'ints', several('ints'), sorted);
total('$setDifference', 'ints', ['ints', 'ints'], sorted);
total('$setUnion $setIntersection $setDifference', 'int', ['array', 'array'], (node) => ({
  $size: { $ifNull: [node, []] },
}));
total('$setEquals $setIsSubset', 'bool', ['ints', 'ints']);
partial('$setEquals $setIsSubset', 'bool', ['array', 'array']);
total('$anyElementTrue $allElementsTrue', 'bool', ['ints']);
partial('$anyElementTrue $allElementsTrue', 'bool', ['array']);
total('$sum $avg $stdDevPop $stdDevSamp', 'number', (e, r) => (r.chance(0.5) ? e('array') : several('number')(e, r)));
total('$min $max', 'any', (e, r) => (r.chance(0.5) ? e('array') : several('any')(e, r)));
export const percentiles = (r) => ({ p: r.list(1, 3, () => r.pick([0, 0.25, 0.5, 0.9, 1])), method: 'approximate' });
total('$median', 'number', (e) => ({ input: e('ints'), method: 'approximate' }));
total('$percentile', 'array', (e, r) => ({ input: e('ints'), ...percentiles(r) }));

// Objects
const fieldName = (r) => r.pick(['x', 'y', 'z', 'a.b']);
total('$mergeObjects', 'object', several('object'));
total('$objectToArray', 'array', ['object']);
total('$arrayToObject', 'object', (e, r) => [r.list(0, 3, () => [values.word(r), e('any')])]);
partial('$arrayToObject', 'object', (e, r) => [r.list(0, 3, () => ({ k: e('string'), v: e('any') }))]);
total('$getField', 'any', (e, r) => ({ field: fieldName(r), input: e('object') }));
total('$setField', 'object', (e, r) => ({ field: fieldName(r), input: e('object'), value: e('any') }));
total('$unsetField', 'object', (e, r) => ({ field: fieldName(r), input: e('object') }));
total('$bsonSize', 'number', ['object']);

// Types
const TARGETS = ['double', 'string', 'objectId', 'bool', 'date', 'int', 'long', 'decimal', 1, 16];
total('$type', 'string', ['any']);
total('$isNumber', 'bool', ['any']);
total('$toHashedIndexKey', 'number', (e) => e('any'));
total('$toBool', 'any', ['any']);
total('$toDecimal', 'number', ['number']);
total('$toString', 'text', (e, r) => e(r.pick(['number', 'date', 'bool', 'any'])));
partial('$toInt $toLong $toDouble $toDecimal', 'number', (e, r) =>
  e(r.pick(['number', 'number', 'bool', 'date', 'text'])),
);
total('$toInt $toLong $toDouble', 'number', (e, r) => e(r.pick(['int', 'bool'])));
partial('$toDate', 'any', ['number']);
total('$toDate', 'date', (e, r) =>
  r.pick([...values.OBJECT_IDS, ...values.TIMESTAMPS, '2021-03-04', '2021-03-04T05:06:07.089+02:00']),
);
total('$toObjectId', 'any', (e, r) => r.pick(values.OBJECT_IDS).toHexString());
total('$convert', 'any', (e, r) => ({
  input: e(r.pick(['number', 'text', 'date', 'bool'])),
  to: r.pick(TARGETS),
  onError: 'failed',
  ...r.maybe(0.5, () => ({ onNull: e('int') })),
}));
const hashed = (e, r) => ({ input: e('text'), algorithm: r.pick(['md5', 'sha256', 'xxh64']) });
total('$hash $hexHash', 'any', hashed);
total('$subtype', 'number', (e, r) => ({ $hash: hashed(e, r) }));
total('$convert', 'text', (e, r) => ({
  input: { $hash: hashed(e, r) },
  to: 'string',
  format: r.pick(['base64', 'base64url', 'hex']),
}));
total('$convert', 'string', (e, r) => ({ input: e('int'), to: 'string', base: r.pick([2, 8, 10, 16]) }));
total('$toUUID', 'any', (e, r) => `0123abcd-0123-4bcd-8123-0123456789a${r.int(0, 9)}`);
total('$toArray', 'ints', (e) => ({ $toString: [e('ints')] }));
total('$toObject', 'object', (e) => ({ $toString: { x: e('int'), y: e('string') } }));
total('$deserializeEJSON', 'any', (e, r) => ({
  input: { $serializeEJSON: { input: e('any'), relaxed: values.bool(r) } },
}));
total('$serializeEJSON', 'any', (e) => ({ input: e('any') }));
total('$tsSecond $tsIncrement', 'number', (e, r) => r.pick(values.TIMESTAMPS));

// Dates
const ZONES = [
  'UTC',
  'America/New_York',
  'Europe/London',
  'Asia/Kolkata',
  'Australia/Lord_Howe',
  '+05:45',
  '-0800',
  '+03',
];
const UNITS = ['year', 'quarter', 'month', 'week', 'day', 'hour', 'minute', 'second', 'millisecond'];
const FORMATS = ['%Y-%m-%d', '%H:%M:%S.%L', '%j %w %U', '%G-W%V-%u', '%z %Z %%', '%d %b %Y, %B'];
const zone = (r) => r.maybe(0.6, () => ({ timezone: r.pick(ZONES) }));
const unit = (r) => ({ unit: r.pick(UNITS), ...zone(r) });
const weekStart = (r) => r.maybe(0.3, () => ({ startOfWeek: r.pick(['monday', 'FRI', 'sun']) }));
const timeParts = (e, r) => ({
  ...r.maybe(0.5, () => ({ hour: e('int'), minute: r.int(-90, 90), millisecond: e('int') })),
  ...zone(r),
});
total(
  '$year $month $dayOfMonth $dayOfWeek $dayOfYear $hour $minute $second $millisecond ' +
    '$week $isoWeek $isoWeekYear $isoDayOfWeek',
  'number',
  (e, r) => (r.chance(0.3) ? [e('date')] : { date: e('date'), ...zone(r) }),
);
total('$dateAdd $dateSubtract', 'date', (e, r) => ({ startDate: e('date'), amount: r.int(-14, 14), ...unit(r) }));
total('$dateDiff', 'number', (e, r) => ({ startDate: e('date'), endDate: e('date'), ...unit(r), ...weekStart(r) }));
total('$dateTrunc', 'date', (e, r) => ({
  date: e('date'),
  binSize: r.pick([1, 1, 2, 5]),
  ...unit(r),
  ...weekStart(r),
}));
total('$dateToParts', 'object', (e, r) => ({ date: e('date'), iso8601: values.bool(r), ...zone(r) }));
total('$dateFromParts', 'date', (e, r) => ({
  year: r.int(1965, 2030),
  month: r.int(-2, 14),
  day: e('int'),
  ...timeParts(e, r),
}));
total('$dateFromParts', 'date', (e, r) => ({
  isoWeekYear: r.int(1965, 2030),
  isoWeek: r.int(0, 54),
  isoDayOfWeek: e('int'),
  ...timeParts(e, r),
}));
total('$dateToString', 'text', (e, r) => ({
  date: e('date'),
  ...r.maybe(0.8, () => ({ format: r.pick(FORMATS) })),
  ...zone(r),
  ...r.maybe(0.3, () => ({ onNull: 'no date' })),
}));
total('$dateFromString', 'date', (e, r) => ({
  ...r.pick([
    { dateString: '2021-03-14T02:30:00' },
    { dateString: '2021-11-07 01:30:00.5' },
    { dateString: '2021-03-04T05:06:07Z' },
    { dateString: '2021-13-45' },
    { dateString: '04/03/2021 17', format: '%d/%m/%Y %H' },
    { dateString: '2020-53-7', format: '%G-%V-%u' },
    { dateString: { $dateToString: { date: e('date') } } },
  ]),
  ...zone(r),
  onError: null,
}));
