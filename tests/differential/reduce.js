// Shrinks a case while it still shows the same kind of difference.
import { isDocument } from './notation.js';

/** These make a result defined. Without them a case would differ for no fault. */
const KEPT_WHOLE = '_id sort $sort sortBy window range cursor key name collation multi limit ordered coordinates'.split(' ');
const NEVER_UNWRAPPED = ['$sortArray', '$size', '$floor'];

const isBranch = (value) => Array.isArray(value) || isDocument(value);

function edited(node, key, ...replacement) {
  if (Array.isArray(node)) {
    return node.toSpliced(Number(key), 1, ...replacement);
  }
  const edit = (entry) => (entry[0] === key ? replacement.map((value) => [key, value]) : [entry]);
  return Object.fromEntries(Object.entries(node).flatMap(edit));
}

/** What could stand in the place of `node`: its children and theirs. */
function descendants(node) {
  if (!isBranch(node) || NEVER_UNWRAPPED.some((name) => name in node)) {
    return [];
  }
  return Object.values(node).flatMap((child) => [child, ...(isBranch(child) ? Object.values(child) : [])]);
}

function* smaller(node, { hoist }) {
  const entries = Object.entries(node).filter(([key, child]) => !KEPT_WHOLE.includes(key) && !child?.$sort);
  for (const [key] of entries) {
    yield edited(node, key);
  }
  for (const [key, child] of entries.filter(([, each]) => isBranch(each))) {
    for (const replacement of hoist ? descendants(child) : []) {
      yield edited(node, key, replacement);
    }
    for (const replacement of smaller(child, { hoist })) {
      yield edited(node, key, replacement);
    }
  }
}

/** After a success it goes on from the same position, since the candidates before that have just failed. */
async function shrink(start, part, candidates, stillDiffers) {
  let best = start;
  for (let position = 0; ;) {
    const { value, done } = candidates(best[part]).drop(position).next();
    if (done) {
      return best;
    }
    const candidate = { ...best, [part]: value };
    if (await stillDiffers(candidate)) {
      best = candidate;
    } else {
      position++;
    }
  }
}

export async function reduce(example, stillDiffers) {
  const fewer = (list) => list.keys().map((position) => list.toSpliced(position, 1));
  const STEPS = [
    ['documents', fewer],
    ['indexes', fewer],
    ['command', (command) => smaller(command, { hoist: !command.insert })],
    ...(example.validator ? [['validator', (validator) => smaller(validator, { hoist: false })]] : []),
    ['documents', (documents) => smaller(documents, { hoist: false })],
  ];
  let best = example;
  for (const [part, candidates] of STEPS) {
    best = await shrink(best, part, candidates, stillDiffers);
  }
  return best;
}
