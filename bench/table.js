// The rows of the report, their targets, and the Markdown table that shows them.

/** One figure, `key`, of a workload's result. Less is better, unless `more`. */
export function row(title, key, { more = false, target } = {}) {
  return { title, key, more, target };
}

/** Ebb is at least so many times better. */
export function atLeast(times) {
  return { text: `${times}×`, margin: ({ ratio }) => ratio - times };
}

/** Ebb's figure is at most `limit`: a number, or a function of all the results. */
export function atMost(limit, text = limit) {
  const limitIn = typeof limit === 'function' ? limit : () => limit;
  return { text: `≤ ${text}`, margin: ({ ebb, results }) => (typeof ebb === 'string' ? -1 : limitIn(results) - ebb) };
}

function show(value) {
  if (typeof value !== 'number') {
    return value ?? '';
  }
  const digits = value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: value >= 1 ? 3 : 2 };
  return Number.isFinite(value) ? value.toLocaleString('en', digits) : '';
}

function cells({ title, key, more, target }, result, results) {
  const [ebb, mongod] = [result.ebb, result.mongod].map((side) => (side?.failure ? 'failed' : side?.[key]));
  const ratio = more ? ebb / mongod : mongod / ebb;
  const margin = ebb === undefined ? NaN : (target?.margin({ ebb, ratio, results }) ?? NaN);
  const verdict = Number.isNaN(margin) ? '' : margin >= 0 ? ', met' : ', MISSED';
  return [title, show(ebb), show(mongod), show(ratio) && `${show(ratio)}×`, target ? target.text + verdict : ''];
}

export function formatTable(workloads, results) {
  const body = workloads.flatMap(({ name, rows }) => rows.map((each) => cells(each, results[name], results)));
  const head = ['Workload', 'Ebb', 'mongod', 'Ratio', 'Target'];
  const widths = head.map((_, column) => Math.max(...[head, ...body].map((line) => line[column].length)));
  const isNumeric = (column) => column >= 1 && column <= 3;
  const rule = widths.map((width, column) => (isNumeric(column) ? ':' : '-').padStart(width, '-'));
  const pad = (cell, column) => (isNumeric(column) ? cell.padStart(widths[column]) : cell.padEnd(widths[column]));
  return [head, rule, ...body].map((line) => `| ${line.map(pad).join(' | ')} |`).join('\n');
}
