// Query filters, sorts and the projections of find.
import { Binary, BSONRegExp } from 'mongodb';
import { isDocument } from '../notation.js';
import { totalExpression } from './expressions.js';
import * as values from './values.js';

const TYPE_NAMES = ['int', 'long', 'double', 'decimal', 'number', 'string', 'object', 'array', 'bool', 'date', 'null'];
const COMPARISONS = ['$eq', '$ne', '$lt', '$lte', '$gt', '$gte'];

/** One of the values that `parts` leads to, or undefined. */
function valueAt(r, value, parts) {
  if (Array.isArray(value) && !/^\d/.test(parts[0]) && (parts.length > 0 || r.chance(0.8))) {
    return valueAt(r, r.pick(value), parts);
  }
  if (parts.length === 0) {
    return value;
  }
  return isDocument(value) || Array.isArray(value) ? valueAt(r, value[parts[0]], parts.slice(1)) : undefined;
}

/** Mostly a value that some document has there. */
function operand(r, path) {
  const stored = r.chance(0.7) ? valueAt(r, r.pick(r.documents), path.split('.')) : undefined;
  const value = stored ?? r.pick([values.PATHS[path], values.PATHS[path], values.anything, () => null])(r);
  return value instanceof BSONRegExp ? null : value; // Most comparisons refuse one.
}

const members = (r, path) => r.list(1, 4, () => (r.chance(0.1) ? values.regex(r) : operand(r, path)));
const bits = (r) =>
  r.either(
    () => r.int(0, 7),
    () => r.list(0, 2, () => r.pick([0, 1, 2, 40, 70])),
    // One of mongod's engines takes a byte above 127 in a mask to set every higher bit too.
    () => r.pick([...values.BINARIES.slice(0, 2), new Binary(Uint8Array.of(1, 127))]),
  );

function elementFilter(r, path) {
  if (path === 'items') {
    return Object.fromEntries(r.some(1, 2, ['k', 'q', 'v']).map((name) => [name, condition(r, `items.${name}`)]));
  }
  return path === 'v' && r.chance(0.5) ? { x: condition(r, 'v.x') } : condition(r, path);
}

const ON_ANY = {
  ...Object.fromEntries(COMPARISONS.map((name) => [name, operand])),
  $in: members,
  $nin: members,
  $not: (r, path) => (r.chance(0.2) ? values.regex(r) : condition(r, path)),
  $exists: (r) => r.chance(0.7),
  $type: (r) => (r.chance(0.3) ? r.pick([...TYPE_NAMES, 2, 16]) : r.some(2, 5, TYPE_NAMES)),
};
const ON_NUMBERS = {
  $mod: (r) => [r.pick([2, 3, -2, 2.5]), r.pick([0, 1])],
  $bitsAllSet: bits,
  $bitsAllClear: bits,
  $bitsAnySet: bits,
  $bitsAnyClear: bits,
};
const ON_ARRAYS = {
  $size: (r) => r.int(0, 3),
  $all: (r, path) =>
    r.chance(0.8) ? r.list(1, 2, () => operand(r, path)) : r.list(1, 2, () => ({ $elemMatch: elementFilter(r, path) })),
  $elemMatch: elementFilter,
};

function regexCondition(r) {
  return {
    [r.use('queryOperators', '$regex')]: values.pattern(r),
    ...r.maybe(0.4, () => ({ [r.use('queryOperators', '$options')]: values.regexOptions(r) })),
  };
}

/** The operators on one path, such as {$gt: 1, $lte: 4}. */
export function condition(r, path) {
  const holds = (...makers) => [...makers, values.anything].includes(values.PATHS[path]);
  const general = () => r.operator('queryOperators', ON_ANY, path);
  return r.either(
    general,
    general,
    () => ({ [r.pick(['$gt', '$gte'])]: operand(r, path), ...general() }),
    () => (holds(values.int, values.number) ? r.operator('queryOperators', ON_NUMBERS) : general()),
    () => (holds(values.word, values.text) ? regexCondition(r) : general()),
    () =>
      ['a', 'tags', 'items', 'v', 'v.x', 'w'].includes(path)
        ? r.operator('queryOperators', ON_ARRAYS, path)
        : general(),
  );
}

const SCHEMA_KEYWORDS = [
  (r) => ({ bsonType: r.some(2, 5, TYPE_NAMES) }),
  (r) => ({ type: r.some(1, 3, ['object', 'array', 'number', 'boolean', 'string', 'null']) }),
  (r) => ({ enum: r.some(1, 4, [0, 1, 2, 'a', 'b', null, true, [], {}]) }),
  (r) => ({ minimum: r.pick(values.PLAIN_NUMBERS), ...r.maybe(0.5, () => ({ exclusiveMinimum: values.bool(r) })) }),
  (r) => ({ maximum: r.pick(values.PLAIN_NUMBERS), ...r.maybe(0.5, () => ({ exclusiveMaximum: values.bool(r) })) }),
  (r) => ({ multipleOf: r.pick([2, 0.5]) }),
  (r) => ({
    [r.pick(['minLength', 'maxLength', 'minItems', 'maxItems', 'minProperties', 'maxProperties'])]: r.int(0, 3),
  }),
  (r) => ({ pattern: values.pattern(r) }),
  (r) => ({ uniqueItems: values.bool(r) }),
  (r) => ({ required: r.some(1, 2, ['x', 'y']) }),
  (r) => ({ dependencies: { x: r.chance(0.5) ? ['y'] : schema(r) } }),
  (r) => ({ items: schema(r) }),
  (r) => ({ items: [schema(r)], additionalItems: r.chance(0.5) ? false : schema(r) }),
  (r) => ({ properties: { x: schema(r) }, ...r.maybe(0.5, () => ({ additionalProperties: false })) }),
  (r) => ({ patternProperties: { '^y': schema(r) }, ...r.maybe(0.5, () => ({ additionalProperties: schema(r) })) }),
  (r) => ({ [r.pick(['allOf', 'anyOf', 'oneOf'])]: r.list(1, 2, () => schema(r)) }),
  (r) => ({ not: schema(r) }),
];
const schema = (r) => r.pick(SCHEMA_KEYWORDS)(r);

export const documentSchema = (r) => ({
  properties: { [r.pick(['n', 't', 'a', 'o', 'v', 'w'])]: { ...schema(r), ...schema(r) } },
  ...r.maybe(0.2, () => schema(r)),
});

const branches = (r, depth) => r.list(1, 3, () => filter(r, depth - 1));
const LOGICAL = { $and: branches, $or: branches, $nor: branches };
const ON_DOCUMENTS = {
  // An expression that can fail would do so or not by which documents the plan shows it.
  $expr: (r) =>
    r.chance(0.5)
      ? totalExpression(r, 'bool')
      : { [r.pick(COMPARISONS)]: [`$${r.pick([...values.SCALAR_PATHS, 'v'])}`, { $literal: operand(r, 'n') }] },
  $jsonSchema: documentSchema,
  $sampleRate: (r) => r.pick([0, 1, 1]), // The rates that leave nothing to chance.
  $alwaysTrue: () => 1,
  $alwaysFalse: () => 1,
  $comment: values.word,
};

function clause(r, depth) {
  if (depth > 0 && r.chance(0.25)) {
    return r.operator('queryOperators', LOGICAL, depth);
  }
  if (r.chance(0.15)) {
    return r.operator('queryOperators', ON_DOCUMENTS);
  }
  const path = r.pick(Object.keys(r.chance(0.6) ? values.indexedKey(r) : values.PATHS));
  return { [path]: r.chance(0.2) ? operand(r, path) : condition(r, path) };
}

export function filter(r, depth = 2) {
  return { ...clause(r, depth), ...r.maybe(0.25, () => clause(r, depth)) };
}

/** The order of ties is undefined, so every sort ends in _id. Many follow an index, forwards or backwards. */
export function sort(r) {
  const sign = values.direction(r);
  const key = r.chance(0.5) ? values.indexedKey(r) : values.keyPattern(r);
  return Object.fromEntries(Object.entries({ ...key, _id: key._id ?? 1 }).map(([path, way]) => [path, way * sign]));
}

/** Inclusions if `include` is 1, exclusions if 0. No two paths overlap. */
export function selection(r, include) {
  const groups = [['i'], ['s'], ['n'], ['o', 'o.x', 'o.y'], ['items.k', 'items.v.x'], ['v', 'v.x', 'v.x.y'], ['w.y']];
  return Object.fromEntries(r.some(1, 3, groups).map((paths) => [r.pick(paths), include]));
}

const PROJECTIONS = {
  $slice: (r) => (r.chance(0.5) ? r.int(-3, 3) : [r.int(-3, 3), r.int(1, 3)]),
  $elemMatch: (r, path) => condition(r, path),
};

export function projection(r) {
  const array = r.pick(['a', 'tags']);
  return {
    ...r.either(
      () => selection(r, r.int(0, 1)),
      () => ({
        ...r.maybe(0.6, () => selection(r, r.int(0, 1))),
        [array]: r.operator('projections', PROJECTIONS, array),
      }),
      () => ({ ...selection(r, 1), computed: totalExpression(r, 'any') }),
    ),
    ...r.maybe(0.2, () => ({ _id: 0 })),
  };
}
