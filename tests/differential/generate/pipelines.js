// Aggregation pipelines: some stages that keep the documents' shape and unique _id, then one that need not.
// A stage whose result depends on the order of its input follows a $sort that has no ties.
import { percentiles, sorted } from './expression-table.js';
import { partialExpression, totalExpression } from './expressions.js';
import { condition, filter, selection, sort } from './filters.js';
import * as values from './values.js';

export const stage = (r, name, argument) => ({ [r.use('stages', name)]: argument });
// `v` and `w` may be arrays that mix scalars and documents. In a pipeline, mongod's order by a path into one depends on
// the stages that follow (docs/compatibility.md), so only `find` sorts by such paths.
const outsideMixedArrays = (order) =>
  Object.fromEntries(Object.entries(order).map(([path, way]) => [path.replace(/^([vw])\..*/, '$1'), way]));
const inOrder = (r) => stage(r, '$sort', r.chance(0.5) ? { _id: 1 } : outsideMixedArrays(sort(r)));
const field = (r) => `$${r.pick(['i', 's', 'n', 't', 'd', 'a', 'o', 'o.y', 'items.q', 'v', 'v.x'])}`;
const anyInput = (r) => (r.chance(0.8) ? field(r) : totalExpression(r, 'any'));
/** Which of two equal values wins depends on mongod's engine, so here equal values are identical. */
const extremeInput = (r) => r.pick(['$i', '$d', '$a', '$b', '$items.q', ...(r.collation ? [] : ['$t', '$o', '$tags'])]);
const numberInput = (r) => r.pick(['$n', '$n', '$i', '$v', 1]);
/** An output that may be a MinKey is in an array, because mongod would turn a bare one into a document. */
const ranked = (r) => ({
  sortBy: { [r.pick(values.SCALAR_PATHS)]: values.direction(r), _id: 1 },
  output: r.chance(0.5) ? [field(r)] : r.pick(['$i', '$n', '$t', '$a', '$o']),
});
const counted = (make) => (r) => ({ ...make(r), n: r.int(1, 3) });

export const ACCUMULATORS = {
  $sum: numberInput,
  $avg: numberInput,
  $stdDevPop: () => '$i',
  $stdDevSamp: () => '$i',
  $count: () => ({}),
  $min: extremeInput,
  $max: extremeInput,
  $first: anyInput,
  $last: anyInput,
  $push: anyInput,
  $addToSet: (r) => r.pick(['$i', '$a', '$d']),
  $setUnion: () => '$a',
  $concatArrays: (r) => r.pick(['$a', '$tags']),
  $mergeObjects: () => '$o',
  $firstN: counted((r) => ({ input: field(r) })),
  $lastN: counted((r) => ({ input: field(r) })),
  $minN: counted((r) => ({ input: r.pick(['$i', '$d', '$a']) })),
  $maxN: counted((r) => ({ input: r.pick(['$i', '$d', '$a']) })),
  $top: ranked,
  $bottom: ranked,
  $topN: counted(ranked),
  $bottomN: counted(ranked),
  $median: () => ({ input: '$i', method: 'approximate' }),
  // Of numbers that are not above 0, mongod takes the least positive double for the greatest.
  $percentile: (r) => ({ input: { $add: ['$i', 1] }, ...percentiles(r) }),
};

/** `make` turns output fields into a grouping stage. Sets are sorted afterwards, since their order is undefined. */
function grouping(r, make) {
  const outputs = r.list(1, 2, (position) => [`out${position}`, r.operator('accumulators', ACCUMULATORS)]);
  const sets = outputs.filter(([, spec]) => spec.$addToSet ?? spec.$setUnion);
  return [
    inOrder(r),
    make(Object.fromEntries(outputs)),
    ...sets.map(([name]) => ({ $set: { [name]: sorted(`$${name}`) } })),
  ];
}

/** The order of joined documents is undefined. */
const joinedIds = { $project: { joined: sorted('$joined._id') } };

function lookup(r) {
  const paths = ['i', 'n', 's', 'a', 'tags', 'items.q', 'v', '_id'];
  const byFields = () => ({ localField: r.pick(paths), foreignField: r.pick(paths) });
  const byPipeline = () => ({
    let: { outer: field(r) },
    pipeline: [{ $match: { $expr: { [r.pick(['$eq', '$lt', '$gte'])]: [field(r), '$$outer'] } } }],
  });
  const join = r.either(byFields, byFields, byPipeline, () => ({ ...byFields(), pipeline: [{ $match: filter(r) }] }));
  const joining = stage(r, '$lookup', { from: 'c', ...join, as: 'joined' });
  return r.chance(0.7) ? [joining, joinedIds] : [joining, { $unwind: '$joined' }, { $project: { 'joined._id': 1 } }];
}

function graphLookup(r) {
  const search = {
    from: 'c',
    startWith: r.pick(['$i', '$a']),
    connectFromField: r.pick(['i', 'a', 'o.x', 'items.q']),
    connectToField: r.pick(['_id', 'i', 'a']),
    as: 'joined',
    depthField: 'depth',
    ...r.maybe(0.5, () => ({ maxDepth: r.int(0, 2) })),
    ...r.maybe(0.3, () => ({ restrictSearchWithMatch: { s: condition(r, 's') } })),
  };
  return [
    stage(r, '$graphLookup', search),
    { $unwind: '$joined' },
    { $project: { 'joined._id': 1, 'joined.depth': 1 } },
  ];
}

function unwind(r) {
  const path = r.pick(['a', 'tags', 'items', 'v', 'v.x']);
  const options = { path: `$${path}`, preserveNullAndEmptyArrays: values.bool(r), includeArrayIndex: 'position' };
  return [
    stage(r, '$unwind', r.chance(0.5) ? options.path : options),
    ...r.list(0, 1, () => ({ $match: { [path]: condition(r, path) } })),
  ];
}

const KEEPING_SHAPE = [
  (r) => [stage(r, '$match', filter(r))],
  (r) => [stage(r, '$match', filter(r))],
  (r) => [inOrder(r), stage(r, '$limit', r.int(1, 8))],
  (r) => [inOrder(r), stage(r, '$skip', r.int(0, 3))],
  (r) => [
    stage(r, r.pick(['$set', '$addFields']), { [r.pick(['w', 'extra', 'o.z', 'items.z'])]: totalExpression(r, 'any') }),
  ],
  (r) => [stage(r, '$set', { n: totalExpression(r, 'number') })],
  (r) => [stage(r, '$set', { w: '$v' }), { $match: { w: condition(r, 'v'), i: condition(r, 'i') } }],
  (r) => [stage(r, '$unset', r.some(1, 2, ['n', 't', 'v.x', 'items.v', 'o.y']))],
  (r) => [stage(r, '$sample', { size: 100 })], // More than there are, so it only shuffles.
];

/** Their output has a defined order. */
const ORDERED_ENDINGS = [
  (r) => [inOrder(r)],
  (r) => [inOrder(r), stage(r, '$project', selection(r, r.int(0, 1)))],
  (r) => [inOrder(r), stage(r, '$project', { ...selection(r, 1), 'made.here': partialExpression(r, 'any') })],
  (r) => [inOrder(r), ...unwind(r)],
  (r) => [inOrder(r), stage(r, '$replaceRoot', { newRoot: r.pick(['$o', { id: '$_id', v: '$v' }]) })],
  (r) => [inOrder(r), stage(r, '$replaceWith', { $mergeObjects: ['$o', totalExpression(r, 'object')] })],
  (r) => [
    inOrder(r),
    stage(r, '$redact', { $cond: [{ $eq: ['$q', values.int(r)] }, r.pick(['$$PRUNE', '$$KEEP']), '$$DESCEND'] }),
  ],
  (r) => [stage(r, '$count', 'n')],
  (r) => [stage(r, '$sample', { size: r.int(1, 5) }), { $count: 'n' }],
  (r) => [stage(r, '$sortByCount', r.pick(['$i', '$a', '$d'])), { $project: { _id: 0 } }],
  (r) =>
    grouping(r, (output) =>
      stage(r, '$bucket', {
        groupBy: r.pick(['$i', '$n', '$v']),
        boundaries: [0, 1, 2.5, 100],
        default: 'other',
        output,
      }),
    ),
  (r) => [
    stage(r, '$bucketAuto', {
      buckets: r.int(1, 4),
      ...(r.chance(0.7)
        ? { groupBy: r.pick(['$i', '$d', '$a']) }
        : { groupBy: { $multiply: ['$i', 37] }, granularity: r.pick(['R5', 'R20', '1-2-5', 'E12', 'POWERSOF2']) }),
    }),
  ],
  (r) => [
    stage(r, '$facet', { first: [inOrder(r), { $limit: 2 }], counted: [{ $match: filter(r) }, { $count: 'n' }] }),
  ],
];

const groupKey = (r) =>
  r.either(
    () => null,
    () => field(r),
    () => field(r),
    () => ({ p: field(r), q: '$b' }),
  );

const UNORDERED_ENDINGS = [
  // Filters that may run before the stage that they follow.
  (r) => [stage(r, '$unionWith', 'c'), { $match: filter(r) }],
  (r) => [stage(r, '$group', { _id: '$i', n: { $sum: 1 } }), { $match: { _id: condition(r, 'i') } }],
  () => [],
  (r) => grouping(r, (outputs) => stage(r, '$group', { _id: groupKey(r), ...outputs })),
  (r) => grouping(r, (outputs) => stage(r, '$group', { _id: groupKey(r), ...outputs })),
  (r) => grouping(r, (outputs) => stage(r, '$group', { _id: '$b', ...outputs })),
  (r) => [stage(r, '$group', { _id: r.pick(['$i', '$d', '$a', 1]), n: { $sum: r.pick([1, '$o.x']) } })],
  (r) => [stage(r, '$unionWith', r.chance(0.3) ? 'c' : { coll: 'c', pipeline: [{ $match: filter(r) }] })],
  lookup,
  lookup,
  graphLookup,
  unwind,
];

const beginning = (r) => r.list(0, 2, () => r.pick(KEEPING_SHAPE)(r)).flat();

export function readingPipeline(r) {
  const ordered = r.chance(0.5);
  return { ordered, pipeline: [...beginning(r), ...r.pick(ordered ? ORDERED_ENDINGS : UNORDERED_ENDINGS)(r)] };
}

/** Writes to the collection "out". */
export function writingPipeline(r) {
  const merge = {
    into: 'out',
    whenMatched: r.pick(['replace', 'keepExisting', 'merge', [{ $set: { was: '$i', i: '$$new.n' } }]]),
    whenNotMatched: r.pick(['insert', 'insert', 'discard']),
  };
  const last = r.chance(0.2) ? stage(r, '$out', 'out') : stage(r, '$merge', merge);
  return [...beginning(r), { $project: { ...selection(r, 1), extra: field(r) } }, last];
}

const source = (aggregate, name, make, ...rest) => (r) => ({ aggregate, pipeline: [stage(r, name, make(r)), ...rest] });

const ownOperation = [{ $match: { 'command.aggregate': 1 } }, { $limit: 1 }, { $project: { active: 1 } }];

const scored = (r) =>
  stage(r, '$score', { score: r.pick(['$i', '$_id']), normalization: r.pick(['none', 'sigmoid', 'minMaxScaler']) });
/** Servers may add up the same scores in another order. */
const roundedScores = [{ $project: { score: { $round: [{ $meta: 'score' }, 9] } } }];
const fusionInputs = (r, last) =>
  Object.fromEntries(r.list(1, 3, (position) => [`in${position}`, [{ $match: filter(r) }, last(r)]]));
const fusionWeights = (r) => r.maybe(0.5, () => ({ combination: { weights: { in0: r.int(0, 3) } } }));

/** Stages that make their own input. Of the reports, only what two servers can agree on is kept. */
const SOURCES = [
  source(1, '$documents', (r) => r.list(1, 3, () => ({ v: { $literal: values.anything(r) } }))),
  source('c', '$collStats', () => ({ count: {} }), { $project: { n: { $toLong: '$count' } } }),
  source('c', '$indexStats', () => ({}), { $match: { name: '_id_' } }, { $project: { key: 1, spec: 1 } }),
  source(1, '$currentOp', () => ({}), ...ownOperation),
  source(1, '$listLocalSessions', () => ({}), { $group: { _id: [{ $type: '$_id.id' }, { $type: '$lastUse' }] } }),
  source('c', '$rankFusion', (r) => ({ input: { pipelines: fusionInputs(r, inOrder) }, ...fusionWeights(r) }), ...roundedScores),
  source(
    'c',
    '$scoreFusion',
    (r) => ({ input: { pipelines: fusionInputs(r, scored), normalization: 'none' }, ...fusionWeights(r) }),
    ...roundedScores,
  ),
  source(1, '$listClusterCatalog', () => ({}), { $match: { ns: /\.c$/ } }, { $group: { _id: '$type' } }),
];

export const sourcePipeline = (r) => r.deal(SOURCES)(r);
