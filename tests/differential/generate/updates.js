// The `u` of an update: operators, a replacement or a pipeline.
import { Long } from 'mongodb';
import { totalExpression } from './expressions.js';
import { condition } from './filters.js';
import * as values from './values.js';

const ANY_PATHS = ['n', 't', 'o', 'o.x', 'o.z.z', 'a.1', 'a.6', 'items.0.v', 'v', 'v.x', 'w.0', 'fresh', 'fresh.x'];
const NUMBER_PATHS = ['i', 'n', 'n', 'o.x', 'a.0', 'a.$[]', 'items.$[].q', 'fresh', 'v'];
const ARRAY_PATHS = ['a', 'a', 'tags', 'items', 'fresh', 'v'];

const on = (paths, make) => (r) => {
  const path = r.pick(paths);
  return { [path]: make(r, path) };
};
const anything = (r) => values.anything(r);
const element = (r, path) => (values.PATHS[path] ?? anything)(r);
const elements = (r, path) => r.list(0, 3, () => element(r, path));

function pushArgument(r, path) {
  if (r.chance(0.4)) {
    return element(r, path);
  }
  const sortable = path === 'a' || path === 'tags';
  return {
    $each: elements(r, path),
    ...r.maybe(0.4, () => ({ $position: r.int(-3, 3) })),
    ...r.maybe(0.4, () => ({ $slice: r.int(-3, 3) })),
    // Ties would leave the order undefined, unless the equal elements are identical.
    ...r.maybe(sortable && !r.collation ? 0.4 : 0, () => ({ $sort: values.direction(r) })),
  };
}

function pullArgument(r, path) {
  if (path === 'items') {
    return { q: condition(r, 'items.q') };
  }
  return r.chance(0.5) || path === 'fresh' ? element(r, path) : condition(r, path);
}

const OPERATORS = {
  $set: on([...ANY_PATHS, 'a.$[]', '_id'], anything),
  $setOnInsert: on(ANY_PATHS, anything),
  $unset: on([...ANY_PATHS, 'items.$[].v'], () => ''),
  $min: on(ANY_PATHS, anything),
  $max: on(ANY_PATHS, anything),
  $inc: on(NUMBER_PATHS, values.number),
  $mul: on(NUMBER_PATHS, values.number),
  $bit: on(['i', 'o.x', 'a.$[]', 'fresh', 'n'], (r) => ({
    [r.pick(['and', 'or', 'xor'])]: r.pick([6, -3, Long.fromInt(5)]),
  })),
  $rename: on(['t', 'o.y', 'w', 'none', 'v.x'], (r) => r.pick(['fresh', 'fresh.x', 'n', 'o.z', 'a.0'])),
  $currentDate: on(['clock'], (r) => r.pick([true, { $type: 'date' }, { $type: 'timestamp' }])),
  $push: on(ARRAY_PATHS, pushArgument),
  $addToSet: on(ARRAY_PATHS, (r, path) => (r.chance(0.5) ? element(r, path) : { $each: elements(r, path) })),
  $pop: on(ARRAY_PATHS, values.direction),
  $pull: on(ARRAY_PATHS, pullArgument),
  $pullAll: on(ARRAY_PATHS, elements),
};

export function operators(r) {
  return Object.assign({}, ...r.list(1, 2, () => r.operator('updateOperators', OPERATORS)));
}

export function replacement(r) {
  const fields = values.document(r);
  delete fields._id;
  return fields;
}

export function pipeline(r) {
  return r.list(1, 2, (position) =>
    position === 0
      ? { $set: { [r.pick(['n', 'fresh', 'o.z', 'items.z'])]: totalExpression(r, 'any') } }
      : r.pick([
          { $unset: ['t', 'o.x'] },
          { $project: { n: 1, fresh: 1 } },
          { $replaceWith: { was: '$o', _id: '$_id' } },
        ]),
  );
}

/** A statement that changes array elements chosen by the query ($) or by a filter ($[id]). */
export function positional(r) {
  const [array, field] = r.pick([
    ['a', ''],
    ['items', '.q'],
  ]);
  const change = (step) => ({ [r.pick(['$set', '$inc', '$max'])]: { [`${array}.${step}${field}`]: values.number(r) } });
  if (r.chance(0.5)) {
    return { q: { [array + field]: { [r.pick(['$eq', '$gte', '$lt'])]: values.int(r) } }, u: change('$') };
  }
  return { q: {}, u: change('$[chosen]'), arrayFilters: [{ [`chosen${field}`]: condition(r, array + field) }] };
}
