// The rows of the report, their targets, and the Markdown table that shows them.

/** Beside another build of Ebb, a figure has held if it is at least this good. */
const HELD_RATIO = 0.97;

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

function cells({ title, key, more, target: own }, result, results, programs) {
  const [ebb, ...others] = [...programs.keys()].map((name) => (result[name]?.failure ? 'failed' : result[name]?.[key]));
  const ratio = Math.min(...others.map((other) => (more ? ebb / other : other / ebb)));
  const isBesideEbb = [...programs.values()].slice(1).every(({ kind }) => kind === 'ebb');
  const target = isBesideEbb ? atLeast(HELD_RATIO) : own;
  const margin = ebb === undefined ? NaN : (target?.margin({ ebb, ratio, results }) ?? NaN);
  const verdict = Number.isNaN(margin) ? '' : margin >= 0 ? ', met' : ', MISSED';
  const shownRatio = show(ratio) && `${isBesideEbb ? ratio.toFixed(3) : show(ratio)}×`;
  return [title, show(ebb), ...others.map(show), shownRatio, target ? target.text + verdict : ''];
}

/** `programs` are those of peer.js, this build first. */
export function formatTable(workloads, results, programs) {
  const body = workloads.flatMap(({ name, rows }) => rows.map((each) => cells(each, results[name], results, programs)));
  const head = ['Workload', ...[...programs.values()].map(({ title }) => title), 'Ratio', 'Target'];
  const widths = head.map((_, column) => Math.max(...[head, ...body].map((line) => line[column].length)));
  const isNumeric = (column) => column >= 1 && column < head.length - 1;
  const rule = widths.map((width, column) => (isNumeric(column) ? ':' : '-').padStart(width, '-'));
  const pad = (cell, column) => (isNumeric(column) ? cell.padStart(widths[column]) : cell.padEnd(widths[column]));
  return [head, rule, ...body].map((line) => `| ${line.map(pad).join(' | ')} |`).join('\n');
}
