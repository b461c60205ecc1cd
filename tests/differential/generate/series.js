// Time series. The usual documents are their readings, with `d` as the time field and one of the others as the meta
// field, so the usual filters and pipelines apply.
import { condition, filter, selection, sort } from './filters.js';
import { readingPipeline } from './pipelines.js';
import * as values from './values.js';
import { windowPipeline } from './windows.js';

const SECOND_MS = 1000;
const BUCKETINGS = [
  {},
  { granularity: 'minutes' },
  { granularity: 'hours' },
  { bucketMaxSpanSeconds: 90, bucketRoundingSeconds: 90 },
];

/** Most are near one another, and some are equal. */
const time = (r) => new Date(+r.start + r.int(0, 8) * r.pick([1, 20 * SECOND_MS, 1800 * SECOND_MS]));
const reading = (r, id) => ({ ...values.document(r, id), d: r.chance(0.85) ? time(r) : values.date(r) });

/** An index on a measurement can be neither sparse nor multikey. That on the meta field and the time is there already. */
function indexes(r) {
  const pattern = () => Object.fromEntries(r.some(1, 2, ['d', ...values.SCALAR_PATHS]).map((path) => [path, values.direction(r)]));
  const keys = new Map([{ d: -1, _id: 1 }, ...r.list(1, 3, pattern)].map((key) => [JSON.stringify(key), key]));
  keys.delete(JSON.stringify({ [r.metaField]: 1, d: 1 }));
  return [...keys.values()].map((key, position) => ({
    key,
    ...r.maybe(0.2, () => ({ partialFilterExpression: r.pick([{ i: { $gte: 2 } }, { b: true }]) })),
    name: `index${position}`,
  }));
}

export function prepare(r) {
  r.start = values.date(r);
  r.metaField = r.pick(['s', 's', 'o', 'o', 'i', 'v', undefined]);
  r.documents = r.list(10, 24, (position) => reading(r, position));
  r.indexes = indexes(r);
  return { timeseries: { timeField: 'd', ...(r.metaField && { metaField: r.metaField }), ...r.pick(BUCKETINGS) } };
}

const aggregate = (pipeline) => ({ aggregate: 'c', pipeline, cursor: {} });
const timeRange = (r) => ({ d: { [r.pick(['$gt', '$gte'])]: time(r), ...r.maybe(0.5, () => ({ [r.pick(['$lt', '$lte'])]: time(r) })) } });

const labelPath = (r) => (r.metaField === 'o' ? 'o.x' : (r.metaField ?? 's'));

function labelFilter(r) {
  const path = labelPath(r);
  return { [path]: r.chance(0.5) ? values.PATHS[path](r) : condition(r, path) };
}

const selecting = (r) => r.pick([timeRange, labelFilter, filter, () => ({ ...timeRange(r), ...labelFilter(r) })])(r);

/** mongod takes a projection here for a $project, which has no $slice or $elemMatch of this kind. */
function find(r) {
  const projection = r.maybe(0.4, () => ({ projection: selection(r, r.int(0, 1)) }));
  return { command: { find: 'c', filter: filter(r), ...projection } };
}

function latest(r) {
  const order = r.chance(0.6) ? { d: values.direction(r), _id: 1 } : sort(r);
  return { command: { find: 'c', filter: selecting(r), sort: order, limit: r.int(1, 6) }, ordered: true };
}

/** What dashboards ask, and both servers answer from columns. */
function summary(r) {
  r.collation = undefined; // Which of two equal labels stands for both is undefined.
  const period = { $dateTrunc: { date: '$d', unit: r.pick(['second', 'minute', 'hour', 'day', 'month']), binSize: r.int(1, 3) } };
  const label = `$${r.metaField ?? 's'}`.replace('$v', '$s');
  const totals = [{ $sum: 1 }, { $sum: '$i' }, { $avg: '$i' }, { $min: '$i' }, { $max: '$o.x' }, { $max: '$d' }, { $min: '$d' }, { $max: '$t' }];
  const outputs = Object.fromEntries(r.some(1, 3, totals).map((total, position) => [`out${position}`, total]));
  const group = { _id: r.pick([null, period, label, { label, period }]), ...outputs };
  return { command: aggregate([...r.list(0, 1, () => ({ $match: selecting(r) })), { $group: group }]) };
}

function reshaping(r) {
  const { pipeline, ordered } = readingPipeline(r);
  if (/"\$(lookup|graphLookup|unionWith)"/.test(JSON.stringify(pipeline))) {
    r.collation = undefined; // mongod joins a time series only under its own, as it does a view.
  }
  return { command: aggregate(pipeline), ordered };
}

const windows = (r) => ({ command: aggregate(windowPipeline(r)) });

function insert(r) {
  const documents = r.list(1, 4, (position) => ({ ...reading(r, 100 + position), ...r.maybe(0.1, () => ({ d: 'noon' })) }));
  return { command: { insert: 'c', documents, ordered: values.bool(r) } };
}

const remove = (r) => ({ command: { delete: 'c', deletes: [{ q: selecting(r), limit: 0 }] } });

/** Only the meta field can be changed, and only by it can readings be chosen. mongod takes a document in
 * that filter to name other fields. */
function relabel(r) {
  const path = labelPath(r);
  const u = r.pick([{ $set: { [path]: values.PATHS[path](r) } }, { $unset: { [path]: 1 } }]);
  return { command: { update: 'c', updates: [{ q: { [path]: { [r.pick(['$eq', '$ne', '$gte'])]: r.pick([values.int, values.word])(r) } }, u, multi: true }] } };
}

export const MAKERS = [find, find, reshaping, reshaping, windows, latest, latest, summary, summary, summary, insert, remove, relabel];

/** mongod splits every filter of a time series, and then fails on an $elemMatch of $all. So that is drawn again. */
export function withoutFragileFilters(r, draw) {
  for (;;) {
    const example = draw();
    if (!/"\$elemMatch":.*"\$all":/.test(JSON.stringify(example.command))) {
      return example;
    }
    r.drawn.length = 0;
  }
}
