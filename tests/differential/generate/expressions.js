// Aggregation expressions of a wanted type.
//
// The types int (a small one), string, bool and ints (an array of them) are never null. The types number, text, date,
// array, object and any may be null or missing.
import { EXPRESSIONS } from './expression-table.js';
import * as values from './values.js';

const LEAVES = {
  int: { paths: ['$i', '$o.x'], constant: values.int },
  string: { paths: ['$s'], constant: values.text },
  bool: { paths: ['$b'], constant: values.bool },
  ints: { paths: ['$a', '$items.q'], constant: values.ints },
  number: { paths: ['$n', '$n', '$i'], constant: values.number },
  text: { paths: ['$t', '$o.y', '$s'], constant: values.text },
  date: { paths: ['$d'], constant: values.date },
  array: { paths: ['$a', '$tags', '$items', '$items.v'], constant: (r) => r.list(0, 4, () => values.anything(r, 1)) },
  object: { paths: ['$o', '$$ROOT.o', '$none'], constant: values.object },
  any: { paths: ['$v', '$w', '$v.x', '$w.x.y', '$n', '$t', '$d', '$items.k', '$none'], constant: values.anything },
};
const NARROWER = { number: 'int', text: 'string', array: 'ints' };

const fits = (row, type) => type === 'any' || row.type === type || row.type === NARROWER[type];
const rowsByType = (rows) =>
  Object.fromEntries(Object.keys(LEAVES).map((type) => [type, rows.filter((row) => fits(row, type))]));
const ALL_ROWS = rowsByType(EXPRESSIONS);
const TOTAL_ROWS = rowsByType(EXPRESSIONS.filter((row) => row.total));

function leaf(r, type) {
  const { paths, constant } = LEAVES[type];
  if (r.chance(0.6)) {
    return r.pick(paths);
  }
  const value = constant(r);
  return ['array', 'ints', 'object', 'any'].includes(type) ? { $literal: value } : value;
}

/** `operand` makes an expression of a given type. */
function apply(r, row, operand) {
  return (row.wrap ?? ((node) => node))({ [r.use('expressions', row.name)]: row.make(operand, r) });
}

function tree(r, rows, type, depth) {
  const operand = (wanted) => (depth > 1 && r.chance(0.4) ? tree(r, rows, wanted, depth - 1) : leaf(r, wanted));
  return apply(r, r.deal(rows[type]), operand);
}

/** Cannot fail. An optimiser may move, repeat or drop it with no effect on the result. */
export const totalExpression = (r, type) => tree(r, TOTAL_ROWS, type, 2);

/** May fail on some values, such as a division by zero. */
export const partialExpression = (r, type) => tree(r, ALL_ROWS, type, 3);

/** One operator with at most one operand of the wrong type: of two errors, which comes first is undefined. */
export function mistypedExpression(r) {
  let faults = 1;
  const operand = (type) => leaf(r, r.chance(0.6) && faults-- > 0 ? 'any' : type);
  return apply(r, r.pick(EXPRESSIONS.filter((row) => !row.wrap)), operand);
}
