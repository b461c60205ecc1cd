// Rounds of random operations. An operation is {command, ordered, validator}: `ordered` if its documents come in a
// defined order, and `validator` if the collection has one while it runs.
// Only what MongoDB leaves undefined is avoided, and a comment says so at each such place.
import { mistypedExpression, partialExpression, totalExpression } from './expressions.js';
import { condition, documentSchema, filter, projection, sort } from './filters.js';
import * as geo from './geo.js';
import { hashedIndexes, wildcardIndexes } from './kinds.js';
import { readingPipeline, sourcePipeline, writingPipeline } from './pipelines.js';
import { Random } from './random.js';
import * as series from './series.js';
import * as text from './text.js';
import * as updates from './updates.js';
import * as values from './values.js';
import { windowPipeline } from './windows.js';

const OPERATIONS_PER_ROUND = 200;
/**
 * No document of a case has this field, so none expires; but the entries of the other indexes cannot tell that. Under
 * the name "held", Ebb also gets documents that have expired (target.js).
 */
const ttlIndex = (name) => ({ key: { until: 1 }, expireAfterSeconds: 0, name });

const hasWildcard = ({ key }) => Object.keys(key).some((path) => path.endsWith('$**'));
const anId = (r) => r.pick(r.documents)._id;
const batch = (r) => r.maybe(0.2, () => ({ batchSize: r.int(1, 4) }));
const window = (r) => ({
  ...r.maybe(0.3, () => ({ skip: r.int(0, 2) })),
  ...r.maybe(0.5, () => ({ limit: r.int(1, 6) })),
});
const aggregate = (r, pipeline) => ({ aggregate: 'c', pipeline, cursor: batch(r) });

/**
 * Without a limit or an index for the sort, mongod may project first, and so drop the scalars of `v` that would have
 * sorted as null (docs/compatibility.md). A limit that no result reaches keeps it from that plan.
 */
function withSortBeforeProjection(command) {
  const sortPaths = Object.keys(command.sort ?? {});
  const sortsByIncluded = (path) => command.projection?.[path] === 1 && sortPaths.some((each) => each.startsWith(path));
  return ['v.x', 'v.x.y'].some(sortsByIncluded) ? { ...command, limit: command.limit ?? 100 } : command;
}

function find(r) {
  const ordered = r.chance(0.5);
  const command = {
    find: 'c',
    filter: r.chance(0.9) ? filter(r) : {},
    ...(ordered && { sort: sort(r), ...window(r) }),
    ...r.maybe(0.4, () => ({ projection: projection(r) })),
    ...batch(r),
  };
  return { command: withSortBeforeProjection(command), ordered };
}

/** Ties do no harm when only the sort's own fields are returned. An index may cover such a read. */
function findKeys(r) {
  r.collation = undefined;
  const indexed = Object.keys(r.pick(r.indexes).key).filter((path) => values.STRICT_PATHS.includes(path));
  const paths = indexed.length > 0 ? indexed : r.some(1, 2, values.STRICT_PATHS);
  const each = (make) => Object.fromEntries(paths.map((path) => [path, make()]));
  const order = each(() => values.direction(r));
  return {
    command: { find: 'c', filter: filter(r), sort: order, projection: { ...each(() => 1), _id: 0 }, ...window(r) },
    ordered: true,
  };
}

/** Which element `$` means is defined only when one condition is on the array. */
function findPositional(r) {
  const [array, path] = r.pick([
    ['a', 'a'],
    ['items', 'items.q'],
  ]);
  return { command: { find: 'c', filter: { [path]: { $gte: values.int(r) } }, projection: { [`${array}.$`]: 1 } } };
}

const count = (r) => ({ command: { count: 'c', query: filter(r), ...window(r) } });

/** An index may prove such a filter by itself, also over arrays. */
function countIndexed(r) {
  const paths = Object.keys(values.indexedKey(r)).slice(0, r.int(1, 2));
  const query = Object.fromEntries(paths.map((path) => [path, r.chance(0.4) ? values.PATHS[path](r) : condition(r, path)]));
  return { command: { count: 'c', query, ...window(r) } };
}

/** Which of two equal values stands for both is undefined, so the keys are those whose equal values are identical. */
function distinct(r) {
  const key = r.pick(['i', 'a', 'd', 'items.q', 'o.x', ...(r.collation ? [] : ['s', 't', 'tags', 'items.k', 'o'])]);
  return { command: { distinct: 'c', key, query: r.chance(0.7) ? filter(r) : {} } };
}

function aggregateReading(r) {
  const { pipeline: stages, ordered } = readingPipeline(r);
  return { command: aggregate(r, stages), ordered };
}

/** A scan may skip to one document of each group. Ties do no harm, since only the field that orders them is returned. */
function groupEnds(r) {
  r.collation = undefined;
  const indexed = Object.keys(r.pick(r.indexes).key).filter((path) => values.STRICT_PATHS.includes(path));
  const [key, path] = [...new Set([...indexed, ...r.some(2, 2, values.STRICT_PATHS), ...values.STRICT_PATHS])];
  const group = (fields) => ({ $group: { _id: r.pick([`$${key}`, { key: `$${key}` }]), ...fields } });
  const sortBy = { [path]: values.direction(r) };
  const stages = r.either(
    () => [group({})],
    () => [group({ end: { [r.pick(['$min', '$max'])]: `$${path}` } })],
    () => [group({ end: { [r.pick(['$top', '$bottom'])]: { sortBy, output: { $ifNull: [`$${path}`, null] } } } })],
    () => [
      { $sort: { ...r.maybe(0.7, () => ({ [key]: values.direction(r) })), ...sortBy } },
      group({ end: { [r.pick(['$first', '$last'])]: `$${path}` } }),
    ],
  );
  return { command: aggregate(r, [{ $match: r.chance(0.3) ? filter(r) : {} }, ...stages]) };
}

function expressionOnAll(r) {
  const stages = [{ $sort: { _id: 1 } }, { $project: { result: totalExpression(r, 'any') } }];
  return { command: aggregate(r, stages), ordered: true };
}

function expressionOnOne(r) {
  const result = r.chance(0.4) ? mistypedExpression(r) : partialExpression(r, 'any');
  return { command: aggregate(r, [{ $match: { _id: anId(r) } }, { $project: { result } }]) };
}

const change = (r) =>
  r.pick([updates.operators, updates.operators, updates.operators, updates.replacement, updates.pipeline])(r);

/** The order in which an upsert copies several fields of its query is undefined, so there is one. */
function upsertQuery(r) {
  const path = r.pick(['i', 's', 'n', 'a', 'o.x', 'v.x.y']);
  const one = { [path]: r.chance(0.6) ? values.PATHS[path](r) : condition(r, path) };
  return r.pick([one, one, { $and: [one] }, { $or: [one] }, { $or: [one, { b: true }] }]);
}

/** Which of several matches a single write takes is undefined, so it names an _id. So does an upsert. */
function update(r) {
  const statement = r.either(
    () => ({ q: { _id: anId(r) }, u: change(r) }),
    () => ({ q: { _id: anId(r) }, u: updates.operators(r) }),
    () => ({ q: filter(r), u: r.chance(0.8) ? updates.operators(r) : updates.pipeline(r), multi: true }),
    () => ({ q: { _id: 99, ...upsertQuery(r) }, u: change(r), upsert: true }),
    () => ({ ...updates.positional(r), multi: true }),
  );
  return { command: { update: 'c', updates: [{ ...statement, ...(r.collation && { collation: r.collation }) }] } };
}

function findAndModify(r) {
  const action = r.chance(0.2) ? { remove: true } : { update: change(r), new: values.bool(r) };
  const fields = r.maybe(0.3, () => ({ fields: projection(r) }));
  return { command: { findAndModify: 'c', query: filter(r), sort: sort(r), ...action, ...fields } };
}

function remove(r) {
  const statement = r.chance(0.8) ? { q: filter(r), limit: 0 } : { q: { _id: anId(r) }, limit: 1 };
  return { command: { delete: 'c', deletes: [{ ...statement, ...(r.collation && { collation: r.collation }) }] } };
}

function insert(r) {
  const documents = r.list(1, 4, (position) => values.document(r, r.chance(0.1) ? anId(r) : 100 + position));
  return { command: { insert: 'c', documents, ordered: values.bool(r) } };
}

function withDocuments(r, validator) {
  const documents = r.list(4, 4, (position) => values.document(r, 100 + position));
  return { validator, command: { insert: 'c', documents, ordered: false } };
}

/**
 * mongod cannot say why a constant or random operator failed, and refuses the latter. It crashes on some expressions
 * in a validator, so the only $expr is a plain comparison.
 */
function insertValidated(r) {
  const validator = r.chance(0.5) ? filter(r) : { $jsonSchema: documentSchema(r) };
  if (r.chance(0.05)) {
    return withDocuments(r, { $expr: { $gte: ['$n', { $literal: values.number(r) }] } });
  }
  if (/\$always|\$sampleRate|\$expr/.test(JSON.stringify(validator))) {
    return insertValidated(r);
  }
  return withDocuments(r, validator);
}

/** A sparse, partial or wildcard index would leave documents out. The database without indexes ignores the hint. */
function findHinted(r) {
  const whole = r.indexes.filter((index) => !index.sparse && !index.partialFilterExpression && !hasWildcard(index));
  const made = find(r);
  made.command.hint = r.pick(whole)?.name ?? '_id_';
  return made;
}

function findWithVariable(r) {
  const path = r.pick([...values.SCALAR_PATHS, 'v']);
  const $expr = { [r.pick(['$eq', '$lt', '$gte'])]: [`$${path}`, '$$wanted'] };
  return { command: { find: 'c', filter: { $expr }, let: { wanted: { $literal: values.PATHS[path](r) } } } };
}

const aggregateInto = (r) => ({ command: aggregate(r, writingPipeline(r)) });
const aggregateSource = (r) => ({ command: { ...sourcePipeline(r), cursor: {} }, ordered: true });

const SHARES = [
  [find, 15],
  [findHinted, 5],
  [findWithVariable, 1],
  [findKeys, 3],
  [findPositional, 1],
  [count, 3],
  [countIndexed, 3],
  [distinct, 3],
  [aggregateReading, 20],
  [groupEnds, 4],
  [expressionOnAll, 12],
  [expressionOnOne, 18],
  [aggregateSource, 1],
  [aggregateInto, 1],
  [update, 12],
  [findAndModify, 3],
  [remove, 2],
  [insert, 1],
  [insertValidated, 2],
];
const MAKERS = SHARES.flatMap(([make, share]) => Array(share).fill(make));

function operation(r, makers = MAKERS) {
  r.collation = r.chance(0.1) ? values.collation(r) : undefined;
  const made = r.pick(makers)(r);
  if (
    r.collation &&
    ['find', 'count', 'distinct', 'aggregate', 'findAndModify'].includes(Object.keys(made.command)[0])
  ) {
    made.command.collation = r.collation;
  }
  return made;
}

function prepare(r) {
  r.documents = values.documents(r);
  r.indexes = values.indexes(r);
}

const aggregateWindows = (r) => ({ command: aggregate(r, windowPipeline(r)) });
const SERIES_MAKERS = [...series.MAKERS, findKeys, count, distinct, groupEnds];

/** A subject of the general documents, and of the operations that an index bears on. */
function withIndexes(indexes) {
  const makers = [find, find, find, findHinted, findWithVariable, findKeys, count, count, distinct, groupEnds, update];
  return {
    prepare(r) {
      r.documents = values.documents(r);
      r.indexes = indexes(r);
    },
    operation: (r) => operation(r, makers),
  };
}

/** Each has documents and indexes of its own, which `prepare` sets for a round. It may give the collection's options. */
export const SUBJECTS = {
  general: { prepare, operation },
  geo,
  windows: { prepare, operation: (r) => operation(r, [aggregateWindows]) },
  series: { prepare: series.prepare, operation: (r) => series.withoutFragileFilters(r, () => operation(r, SERIES_MAKERS)) },
  text,
  hashed: withIndexes(hashedIndexes),
  wildcard: withIndexes(wildcardIndexes),
};

/** Nine general rounds, and one of each other subject. */
const TURNS = [...Array(8).fill('general'), ...Object.keys(SUBJECTS)];

/**
 * Yields `total` cases, in rounds that share documents and indexes. A round is a list of {example, operators}: the
 * case, {documents, indexes, command, ...}, and the operators that were drawn for it. `only` may name a subject.
 */
export function* generate(seed, total, only) {
  const randoms = Object.fromEntries(Object.keys(SUBJECTS).map((name) => [name, new Random(Math.imul(seed, 0x2545f491))]));
  for (let made = 0; made < total; made += OPERATIONS_PER_ROUND) {
    const name = only ?? TURNS[(made / OPERATIONS_PER_ROUND) % TURNS.length];
    const [subject, r] = [SUBJECTS[name], randoms[name]];
    const options = subject.prepare(r);
    const ttlName = (made / OPERATIONS_PER_ROUND) % 3 === 2 ? 'idle' : 'held';
    const indexes = r.chance(0.5) && !options?.timeseries ? [...r.indexes, ttlIndex(ttlName)] : r.indexes;
    const draw = () => {
      const drawn = subject.operation(r);
      const countsStored = indexes.at(-1)?.name === 'held' && drawn.command.pipeline?.[0]?.$collStats;
      return countsStored ? draw() : drawn;
    };
    yield Array.from({ length: Math.min(OPERATIONS_PER_ROUND, total - made) }, () => ({
      example: { documents: r.documents, indexes, ...(options && { options }), ...draw() },
      operators: r.drawn.splice(0),
    }));
  }
}
