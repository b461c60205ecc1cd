// Every expression operator with odd operands in each pair of positions. Which error or null comes first shows the
// order in which operands are folded, evaluated and checked; random expressions meet such pairs too rarely.
import { Decimal128 } from 'mongodb';
import { isDocument } from '../notation.js';
import { EDGE_NUMBERS, RARE } from './values.js';

const DATE = new Date('2021-03-04T05:06:07Z');
const NO_COLLECTION = { documents: [], indexes: [] };
const UNITS = ['week', 'day']; // Only the first reads startOfWeek.
const ZONE = { timezone: 'Europe/London' };

/** Marks a part of a call that is not an operand. */
class Fixed {
  constructor(value) {
    this.value = value;
  }
}

/** An array or document whose members are operands. */
class Nested extends Fixed {}

const fixed = (value) => new Fixed(value);
const nested = (value) => new Nested(value);
const branch = (condition, then) => nested({ case: condition, then });

/** Names of operators, then arguments that suit them. */
const CALLS = [
  ['$abs $ceil $floor $sqrt $exp $ln $log10 $sin $acosh $degreesToRadians $bitNot $not $isNumber $isArray $type', [2]],
  ['$toBool $toInt $toString $toDecimal $toHashedIndexKey $sum $avg $min $round $year $toDate $tsSecond', [2]],
  ['$toLower $toUpper $strLenBytes $strLenCP $binarySize', ['a']],
  ['$size $first $last $reverseArray $allElementsTrue $anyElementTrue $arrayToObject', [[['k', 1]]]],
  ['$objectToArray $bsonSize $mergeObjects', [{ x: 1 }]],
  ['$sortArray', { input: [2, 1], sortBy: fixed(1) }],
  ['$median', { input: [2, 1], method: fixed('approximate') }],
  ['$round $trunc', [6, -1], [6, -20], [6, 40]],
  ['$concat', ['a', nested({ $concat: nested(['b', 'c']) })]],
  ['$setUnion', [nested({ $setUnion: nested([[1], [1]]) }), [1]]],
  ['$add $multiply $bitAnd $bitOr $bitXor $sum $avg $min $max $stdDevPop $stdDevSamp', [6, 2, 3]],
  ['$add $subtract', [DATE, 2]],
  ['$subtract $divide $mod $log $pow $atan2 $round $trunc $eq $ne $lt $lte $gt $gte $cmp', [6, 2]],
  ['$and $or $ifNull $cond', [true, 2, 3], [false, 0, 0]],
  ['$switch', { branches: nested([branch(false, 1), branch(true, 2)]), default: 3 }],
  ['$switch', { branches: nested([branch(true, 1), branch(false, 2)]) }],
  ['$switch', { branches: nested([branch(false, 1), branch(false, 2)]) }],
  ['$let', { vars: nested({ p: 1, q: 2 }), in: 3 }, { vars: nested({ q: 1, p: 2 }), in: fixed('$$p') }],
  ['$concat', ['a', 'b', 'c']],
  ['$strcasecmp $split', ['a,b', ',']],
  ['$substr $substrBytes $substrCP', ['abc', 1, 1]],
  ['$indexOfBytes $indexOfCP', ['abc', 'b', 0, 2], ['abc', 'b', 9, 2]],
  ['$trim $ltrim $rtrim', { input: 'aba', chars: 'a' }],
  ['$replaceOne $replaceAll', { input: 'aba', find: 'a', replacement: 'c' }],
  ['$regexMatch $regexFind $regexFindAll', { input: 'aba', regex: 'a', options: 'i' }],
  ['$arrayElemAt', [[1, 2], 1]],
  ['$concatArrays $setUnion $setIntersection $setEquals', [[1], [1], [1]]],
  ['$setEquals', [[1], [2], [1]]],
  ['$setIntersection', [[], [1], [1]]],
  ['$setDifference $setIsSubset', [[1], [2]]],
  ['$slice', [[1, 2], 1], [[1, 2], 1, 1]],
  ['$range', [0, 4, 2]],
  ['$in', [1, [1, 2]]],
  ['$indexOfArray', [[1, 2], 2, 0, 2], [[], 2]],
  ['$map', { input: [1], in: 2 }, { input: [], in: 2 }],
  ['$filter', { input: [1], cond: true, limit: 1 }, { input: [], cond: true, limit: 1 }],
  ['$reduce', { input: [1], initialValue: 1, in: 2 }, { input: [], initialValue: 1, in: 2 }],
  ['$zip', { inputs: nested([[1], [1, 2]]), useLongestLength: fixed(true), defaults: nested([7, 8]) }],
  ['$zip', { inputs: nested([[1], [2]]), useLongestLength: fixed(true), defaults: nested([7, 8]) }],
  ['$firstN $lastN $minN $maxN', { input: [1, 2], n: 1 }],
  ['$percentile', { input: [1, 2], p: [0.5], method: fixed('approximate') }],
  ['$mergeObjects', [{ x: 1 }, { y: 2 }, { z: 3 }]],
  ['$getField $unsetField', { field: 'x', input: { x: 1 } }],
  ['$setField', { field: fixed('x'), input: { x: 1 }, value: 2 }],
  ['$convert', { input: '1', to: 'int', onError: 2, onNull: 3 }, { input: 'x', to: 'int', onError: 2 }],
  ['$year $isoWeek', { date: DATE, ...ZONE }],
  ['$dateAdd $dateSubtract', { startDate: DATE, unit: 'day', amount: 1, ...ZONE }],
  ['$dateDiff', ...UNITS.map((unit) => ({ startDate: DATE, endDate: DATE, unit, ...ZONE, startOfWeek: 'mon' }))],
  ['$dateTrunc', ...UNITS.map((unit) => ({ date: DATE, unit, binSize: 1, ...ZONE, startOfWeek: 'mon' }))],
  ['$dateToParts', { date: DATE, iso8601: true, ...ZONE }],
  ['$dateFromParts', { year: 2021, month: 1, day: 1, hour: 1, minute: 1, second: 1, millisecond: 1, ...ZONE }],
  ['$dateFromParts', { isoWeekYear: 2021, isoWeek: 1, isoDayOfWeek: 1, hour: 1, ...ZONE }],
  ['$dateToString', { date: DATE, format: '%Y', ...ZONE, onNull: 1 }],
  ['$dateFromString', { dateString: '2021-03-04', format: '%Y-%m-%d', ...ZONE, onError: 1, onNull: 2 }],
];

/** Each fails on null, with a code of its own. */
const FAILING = ['$strLenCP', '$anyElementTrue'];

/** An operand is a value that is read from a field or written as a constant, perhaps inside an operator that fails. */
function oddOperands(usual, failing) {
  const values = [usual, null, undefined, ...(typeof usual === 'string' ? [[-1], '%'] : ['odd', -1.5])];
  return [false, true].flatMap((isConstant) => [
    ...values.map((value) => ({ value, isConstant })),
    { value: null, isConstant, failing },
  ]);
}

/** The argument with `replace(value, position)` in the place of each operand. */
function withOperands(argument, replace) {
  let position = 0;
  const member = (part) => {
    if (part instanceof Fixed) {
      return part instanceof Nested ? members(part.value) : part.value;
    }
    return replace(part, position++);
  };
  const members = (parts) =>
    isDocument(parts)
      ? Object.fromEntries(Object.entries(parts).map(([name, part]) => [name, member(part)]))
      : parts.map(member);
  return members(argument);
}

function callOn(name, argument, operands) {
  const document = { _id: 1 };
  const call = withOperands(argument, (_, position) => {
    const { value, isConstant, failing } = operands[position];
    const constant = value === undefined ? '$$REMOVE' : { $literal: value };
    Object.assign(document, !isConstant && value !== undefined && { [`f${position}`]: value });
    const operand = isConstant ? constant : `$f${position}`;
    return failing ? { [failing]: [operand] } : operand;
  });
  return { document, call: { [name]: call } };
}

/** Never evaluated, so it shows what folding alone does: the $switch fails if the call has become a constant. */
const unreached = (call) => ({
  $cond: ['$none', { $switch: { branches: [{ case: { $eq: [{ $type: call }, ''] }, then: 0 }] } }, 0],
});

function examples(name, argument, operands) {
  const { document, call } = callOn(name, argument, operands);
  const source = { $documents: [{ $literal: document }] };
  return [call, ...(operands.some(({ isConstant }) => isConstant) ? [unreached(call)] : [])].map((result) => ({
    ...NO_COLLECTION,
    command: { aggregate: 1, pipeline: [source, { $project: { result } }], cursor: {} },
  }));
}

function* pairs(name, argument) {
  const usual = [];
  withOperands(argument, (value) => usual.push(value));
  if (usual.length === 1) {
    yield oddOperands(usual[0], FAILING[0]).flatMap((one) => examples(name, argument, [one]));
  }
  for (const isConstant of usual.length > 2 ? [false, true] : [false]) {
    const others = usual.map((value) => ({ value, isConstant }));
    for (let first = 0; first < usual.length; first++) {
      for (let second = first + 1; second < usual.length; second++) {
        yield oddOperands(usual[first], FAILING[0]).flatMap((one) =>
          oddOperands(usual[second], FAILING[1]).flatMap((other) =>
            examples(name, argument, others.with(first, one).with(second, other)),
          ),
        );
      }
    }
  }
}

const MORE_DECIMALS = ['2.5', '-1E+400'].map((text) => new Decimal128(text));
const RARE_VALUES = [...EDGE_NUMBERS, ...MORE_DECIMALS, ...RARE, true, '', DATE, [], {}];

const REFUSING_A_REGEX = ['$split', '$replaceOne', '$replaceAll']; // See docs/compatibility.md.

/** Each rare value in each position. A range to one of them would only meet each server's limit on memory. */
function singles(name, argument) {
  const usual = [];
  withOperands(argument, (value) => usual.push({ value }));
  const rare = RARE_VALUES.filter((value) => !(value._bsontype === 'BSONRegExp' && REFUSING_A_REGEX.includes(name)));
  return (name === '$range' ? [2] : [...usual.keys()]).flatMap((position) =>
    rare.flatMap((value) => examples(name, argument, usual.with(position, { value }))),
  );
}

/** Yields lists of cases. */
export function* operandCases() {
  for (const [names, ...calls] of CALLS) {
    for (const name of names.split(' ')) {
      for (const argument of calls) {
        yield* pairs(name, argument);
        yield singles(name, argument);
      }
    }
  }
}
