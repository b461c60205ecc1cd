// $setWindowFields, $fill and $densify. A window that depends on the order of ties is over a sortBy that has none.
import { Decimal128, Double, Long } from 'mongodb';
import { sorted } from './expression-table.js';
import { filter } from './filters.js';
import { ACCUMULATORS, stage } from './pipelines.js';
import * as values from './values.js';

const HOUR_MS = 3_600_000;
const EPOCH = new Date('2024-01-31T00:00:00Z');

/** Numbers the documents, and gives them a number `x` and a date `at` that rise unevenly and never repeat. */
const NUMBERED = [
  { $setWindowFields: { sortBy: { _id: 1 }, output: { x: { $sum: { $add: ['$i', 1] }, window: upTo('current') } } } },
  { $set: { at: { $add: [EPOCH, { $multiply: ['$x', 24 * HOUR_MS] }] }, gap: { $cond: ['$b', '$i', null] } } },
];

function upTo(upper) {
  return { documents: ['unbounded', upper] };
}

function bounds(r, distance, { holdsCurrent, grows }) {
  const [lower, upper] = holdsCurrent
    ? [-Math.abs(distance()), Math.abs(distance())].map((each) => each + 0)
    : [distance(), distance()].sort((a, b) => a - b);
  const named = (edge, mayBeCurrent) => r.pick([edge, edge, edge, 'unbounded', mayBeCurrent ? 'current' : edge]);
  return [grows ? 'unbounded' : named(lower, upper >= 0), named(upper, lower <= 0)];
}

function window(r, sortBy, demands = {}) {
  const documents = () => ({ documents: bounds(r, () => r.int(-3, 3), demands) });
  const range = () =>
    sortBy.at
      ? { range: bounds(r, () => r.int(-1, 1) * r.pick([1, 2, 9, 100]), demands), unit: r.pick(UNITS) }
      : { range: bounds(r, () => r.int(-16, 16) / 2, demands) };
  return (sortBy.x ?? sortBy.at) === 1 ? r.either(documents, range) : documents();
}

const UNITS = ['month', 'week', 'day', 'day', 'hour', 'minute'];
const rate = (r, sortBy, input) => ({ input, ...(sortBy.at && { unit: r.pick(UNITS.slice(1)) }) });
/** In mongod, a number that has left a sliding window leaves its rounding error behind. These round to none. */
const exactNumber = (r) =>
  r.pick([
    '$i',
    '$gap',
    { $divide: ['$i', 4] },
    { $cond: ['$b', '$i', { $toLong: '$o.x' }] },
    { $arrayElemAt: [[1, new Double(2.5), new Long(7), new Decimal128('1.50'), 2 ** 31 - 1, 'text'], '$i'] },
    { $arrayElemAt: [[1, 2, 3, 4, Infinity, -Infinity], '$i'] },
  ]);
const pair = () => ['$gap', '$o.x'];
const anyField = (r) => r.pick(['$i', '$n', '$gap', '$a', '$o', '$absent']);

/** Those that take a window. */
const WINDOWED = {
  ...ACCUMULATORS,
  $sum: exactNumber,
  $avg: exactNumber,
  $covariancePop: pair,
  $covarianceSamp: pair,
  $minMaxScaler: (r) => ({ input: '$i', ...r.maybe(0.5, () => ({ min: r.int(-2, 0), max: r.pick([1, 2.5, 10]) })) }),
  $derivative: (r, sortBy) => rate(r, sortBy, r.pick(['$i', '$at', { $toDecimal: '$i' }])),
  $integral: (r, sortBy) => rate(r, sortBy, r.pick(['$i', { $divide: ['$i', 4] }])),
};

const OPERATORS = {
  ...WINDOWED,
  // In mongod, one decimal makes the averages of all later partitions decimals too.
  $expMovingAvg: (r) => ({
    input: r.pick(['$i', '$gap', { $toDouble: '$n' }, { $toDecimal: '$n' }]),
    ...r.pick([{ N: r.int(1, 4) }, { alpha: 0.3 }]),
  }),
  $shift: (r) => ({ output: anyField(r), by: r.int(-2, 2), ...r.maybe(0.5, () => ({ default: 'none' })) }),
  $locf: anyField,
  $linearFill: (r) => r.pick(['$gap', '$n']),
  $rank: () => ({}),
  $denseRank: () => ({}),
  $documentNumber: () => ({}),
};

const isDeviation = (spec) => spec.$stdDevPop ?? spec.$stdDevSamp;

function output(r, sortBy) {
  const spec = r.operator('windowOperators', OPERATORS, sortBy);
  const [name] = Object.keys(spec);
  if (!(name in WINDOWED) || (name !== '$derivative' && r.chance(0.1))) {
    return spec;
  }
  // Where all values are equal, mongod's sliding deviation may fall below zero, and is wrong from then on.
  const input = isDeviation(spec) ? { [name]: '$x' } : spec;
  const demands = { holdsCurrent: name === '$minMaxScaler', grows: name === '$mergeObjects' };
  return { ...input, window: window(r, sortBy, demands) };
}

const partition = (r) =>
  r.maybe(0.6, () => ({ partitionBy: r.pick(['$b', '$b', '$s', '$o.y', { $mod: ['$i', 2] }, { is: '$b' }]) }));
const axis = (r) => ({ [r.pick(['x', 'at'])]: r.pick([1, 1, -1]) });

/** The order of a set is undefined, and so are the last bits of a deviation or a covariance. */
function comparable(name, spec) {
  if (spec.$addToSet ?? spec.$setUnion) {
    return [{ $set: { [name]: sorted(`$${name}`) } }];
  }
  const isInexact = isDeviation(spec) ?? spec.$covariancePop ?? spec.$covarianceSamp;
  return isInexact ? [{ $set: { [name]: { $round: [{ $add: [{ $toDouble: `$${name}` }, 100] }, 5] } } }] : [];
}

function windows(r) {
  const sortBy = axis(r);
  const outputs = r.list(1, 3, (position) => [r.pick(['out', 'o.out']) + position, output(r, sortBy)]);
  return [
    stage(r, '$setWindowFields', { ...partition(r), sortBy, output: Object.fromEntries(outputs) }),
    ...outputs.flatMap(([name, spec]) => comparable(name, spec)),
  ];
}

/** Ties do no harm to a rank, or to a count over a range. */
function windowsOverTies(r) {
  const ranks = () => ({
    sortBy: { [r.pick([...values.SCALAR_PATHS, 'a'])]: values.direction(r) },
    output: { 'items.rank': { [r.pick(['$rank', '$denseRank'])]: {} } },
  });
  const counts = () => ({
    sortBy: { i: 1 },
    output: { near: { $count: {}, window: { range: [r.int(-2, 0), r.int(0, 2)] } } },
  });
  return [stage(r, '$setWindowFields', { ...partition(r), ...r.either(ranks, counts) })];
}

function fill(r) {
  const how = () => r.pick([{ method: 'locf' }, { method: 'linear' }, { value: r.pick([0, '$i', '$absent']) }]);
  const filled = Object.fromEntries(r.some(1, 3, ['gap', 'n', 'o.z']).map((path) => [path, how()]));
  const by = r.chance(0.3) ? { partitionByFields: r.some(1, 2, ['b', 's', 'o.y']) } : partition(r);
  return [stage(r, '$fill', { ...by, sortBy: axis(r), output: filled })];
}

function densify(r) {
  const partitionByFields = r.some(0, 2, ['b', 'o.x', 'tags']);
  const isPartitioned = partitionByFields.length > 0;
  const [lower, upper] = [r.int(-3, 12), r.int(0, 25)].sort((a, b) => a - b);
  const day = (count) => new Date(+EPOCH + count * 24 * HOUR_MS);
  const kinds = ['full', isPartitioned ? 'partition' : 'full', 'given'];
  const kind = r.pick(kinds);
  const range = (step, ends, unit) => ({ step, bounds: kind === 'given' ? ends : kind, ...(unit && { unit }) });
  // With "full", mongod repeats the first value of a partition that starts one step after the least. None can here.
  const isFragile = kind === 'full' && isPartitioned;
  const spec = r.either(
    () => ({ field: r.pick(['x', 'i', 'gap']), range: range(isFragile ? 1.5 : r.int(1, 3), [lower, upper]) }),
    () => ({ field: 'x', range: range(1.25, [lower + 0.5, upper + 0.5]) }),
    () => ({ field: 'at', range: range(isFragile ? 36 : r.pick([24, 36]), [day(lower), day(upper)], 'hour') }),
    () => ({ field: isPartitioned ? 'at' : 'd', range: range(r.int(1, 4) * 40, [day(lower), day(9000)], 'month') }),
  );
  // Whether it gives the least value its own type or that of the step depends on the partition, so both are doubles.
  const doubled = isFragile && !spec.range.unit ? [{ $set: { [spec.field]: { $toDouble: `$${spec.field}` } } }] : [];
  return [...doubled, stage(r, '$densify', { ...spec, partitionByFields })];
}

/** The documents come in no defined order. */
export function windowPipeline(r) {
  const selecting = () => r.list(0, 1, () => ({ $match: filter(r) }));
  const main = r.pick([windows, windows, windows, windows, windowsOverTies, fill, densify]);
  return [...(main === windowsOverTies ? selecting() : NUMBERED), ...main(r)];
}
