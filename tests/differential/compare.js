// Runs generated cases through a judge, and collects the distinct differences, each reduced.
// A judge takes a case and gives {expected, actual, indexed}, or only {expected} when all is well.
import { BSON } from 'mongodb';
import { capabilities } from '../e2e/support/capabilities.js';
import { generate } from './generate/index.js';
import { operandCases } from './generate/operands.js';
import { show } from './notation.js';
import { reduce } from './reduce.js';
import { Target, writes } from './target.js';

const OPERATOR_KINDS = ['queryOperators', 'updateOperators', 'expressions', 'accumulators', 'windowOperators', 'stages'];
const REFUSALS_BY_AN_INDEX = [171, 16766, 7246301, 11000]; // Arrays that it cannot hold, and a duplicate key.

const targets = (server, lane, isEbb) => [
  new Target(server, { lane, indexed: false }),
  new Target(server, { lane, indexed: true, validates: isEbb, holdsExpired: isEbb }),
];
/** A search of text, or near a point, fails without an index. */
const needsIndex = ({ command }) => /"\$(text|near|nearSphere|geoNear)":/.test(JSON.stringify(command));
const same = (a, b) => BSON.serialize(a).equals(BSON.serialize(b)) || show(a) === show(b);

/** Under $pow, decimals are compared to 30 digits, and without the sign of an overflow or underflow. */
function sameFor(example) {
  const rounded = (answer) => show(answer).replace(/(?<="\$numberDecimal":")[^"]+/g, toThirtyDigits);
  const hasPower = JSON.stringify([example.command, example.validator]).includes('"$pow":');
  return (a, b) => same(a, b) || (hasPower && rounded(a) === rounded(b));
}

function toThirtyDigits(decimal) {
  const [, sign, whole = 0, fraction = '', exponent = 0] = /^(-?)(\d+)?(?:\.(\d+))?(?:E(.+))?/.exec(decimal);
  const digits = `${BigInt(whole + fraction)}`;
  if (digits.length < 34) {
    return decimal.replace(/^-(?=Infinity|0E-6176)/, '');
  }
  const kept = `${(BigInt(digits) + 5000n) / 10000n}`;
  return `${sign}${kept.slice(0, 30)}E${Number(exponent) - fraction.length + kept.length}`;
}

/**
 * mongod fails on an $elemMatch of $all if it splits or moves the $match that holds it. If it moves them into its unpacking
 * of a time series, it loses the $match before a $sample, and fails on some windows. So it is told to do none of that.
 */
function withFixedMatches(example) {
  const { pipeline } = example.command;
  const isFragile = (stage, at) =>
    (at > 0 && /"\$elemMatch":.*"\$all":/.test(JSON.stringify(stage?.$match))) ||
    (example.options?.timeseries && (stage?.$sample ?? stage?.$setWindowFields));
  if (!Array.isArray(pipeline) || !pipeline.some(isFragile)) {
    return example;
  }
  const fix = (stage, at) => (isFragile(stage, at) ? [{ $_internalInhibitOptimization: {} }, stage] : [stage]);
  return { ...example, command: { ...example.command, pipeline: pipeline.flatMap(fix) } };
}

/** Ebb must answer as mongod does, with the indexes and without. */
export function againstMongod(ebb, mongod, lane) {
  const peer = (target) => ({ answer: (example) => target.answer(withFixedMatches(example)) });
  const all = [...targets(ebb, lane, true), ...targets(mongod, lane, false).map(peer)];
  return async (example) => {
    const isAlike = sameFor(example);
    if (needsIndex(example)) {
      const [actual, expected] = await Promise.all([all[1], all[3]].map((target) => target.answer(example)));
      return isAlike(actual, expected) ? { expected } : { expected, actual, indexed: true };
    }
    const asked = writes(example) ? all : all.slice(0, -1);
    const [plain, indexed, expected, written] = await Promise.all(asked.map((target) => target.answer(example)));
    if (!isAlike(plain, expected)) {
      return { expected, actual: plain, indexed: false };
    }
    // Where an index changes what mongod reads, the answer that does not depend on a plan is right too. So mongod's
    // indexes are asked about a read only if Ebb's give another answer.
    const expectedIndexed = written ?? (isAlike(indexed, expected) ? expected : await all.at(-1).answer(example));
    if (!isAlike(indexed, expectedIndexed) && (refusedByIndex(expectedIndexed) || !isAlike(indexed, expected))) {
      return { expected: expectedIndexed, actual: indexed, indexed: true };
    }
    return { expected };
  };
}

/** An index must change no answer, except by refusing a write. */
export function againstItself(ebb) {
  const both = targets(ebb, 0, true);
  return async (example) => {
    const [expected, actual] = await Promise.all(both.map((target) => target.answer(example)));
    const agree = same(actual, expected) || refusedByIndex(actual);
    if (needsIndex(example) && !actual.error && !actual.invalid) {
      return { expected: actual }; // geo.test.js and index-kinds.test.js in tests/e2e work such answers out.
    }
    return agree ? { expected } : { expected, actual, indexed: true };
  };
}

function refusedByIndex({ error, refused = [] }) {
  return (
    error === 'any' ||
    [error, ...refused.map(({ code }) => Number(code))].some((code) => REFUSALS_BY_AN_INDEX.includes(code))
  );
}

function outcome({ error, refused, unreadable }) {
  return unreadable ?? error ?? refused?.[0].code.valueOf() ?? 'ok';
}

const kindOf = ({ expected, actual, indexed }) => actual && `${outcome(expected)} ${outcome(actual)} ${indexed}`;

function isFruitful({ n, returned, written, replaced }) {
  return Number(n) > 0 || [returned, written, replaced].some((list) => list?.length > 0);
}

/** A row for regressions.jsonl, with what Ebb answered instead. */
async function reduced(judge, example, verdict) {
  const start = verdict.indexed ? example : { ...example, indexes: [] };
  // A smaller case cannot be set up if an index refuses what is left of a document.
  const stillDiffers = async (candidate) => (await judge(candidate).then(kindOf, () => null)) === kindOf(verdict);
  const small = await reduce(start, stillDiffers);
  const again = await judge(small);
  const { expected, actual } = again.actual ? again : verdict;
  return { row: { ...small, expected }, actual };
}

/** The round's reads all at once, then its writes. Gives {example, operators, verdict} for each. */
async function judgeRound(judge, round) {
  const judgeAll = (cases) => Promise.all(cases.map(async (each) => ({ ...each, verdict: await judge(each.example) })));
  const reads = await judgeAll(round.filter(({ example }) => !writes(example)));
  return [...reads, ...(await judgeAll(round.filter(({ example }) => writes(example))))];
}

/** An operator may have been drawn and then overwritten by another under the same name. */
function rowsUsed(example, operators) {
  const text = JSON.stringify([example.command, example.validator]);
  return operators.filter(([, name]) => text.includes(`"${name}":`)).map((row) => row.join(' '));
}

/**
 * The judges work side by side, each on databases of its own.
 * Stops early at `differencesMax`. `onDifference` gets each new one; `onProgress` gets the totals now and then.
 * `unproven` in the result lists the rows of the operator tables that took part in no operation with a result.
 */
export async function compare(judges, { seed, operations, only, differencesMax, onDifference, onProgress }) {
  const tables = capabilities();
  const unproven = new Set(OPERATOR_KINDS.flatMap((kind) => tables[kind].map((name) => `${kind} ${name}`)));
  // These need a mongod in a replica set. tests/e2e/streams.test.js holds its answers.
  ['$changeStream', '$changeStreamSplitLargeEvent'].forEach((name) => unproven.delete(`stages ${name}`));
  unproven.delete('stages $listSessions'); // It differs on purpose (docs/compatibility.md).
  const seen = new Set();
  const totals = { operations: 0, fruitful: 0, differences: 0, rows: unproven.size };
  const report = async (judge, example, verdict) => {
    const difference = await reduced(judge, example, verdict);
    const names = new Set(show([difference.row.command, difference.row.validator]).match(/"\$[a-z]\w{2,}":/gi));
    const identity = `${kindOf(verdict)} ${[...names].sort()}`;
    if (!seen.has(identity)) {
      seen.add(identity);
      onDifference(difference);
    }
  };
  const rounds = generate(seed, operations, only);
  const work = async (judge) => {
    for (const round of rounds) {
      for (const { example, operators, verdict } of await judgeRound(judge, round)) {
        if (isFruitful(verdict.expected)) {
          totals.fruitful++;
          rowsUsed(example, operators).forEach((row) => unproven.delete(row));
        }
        if (++totals.operations % 10_000 === 0) {
          onProgress?.(totals);
        }
        if (verdict.actual && totals.differences++ < differencesMax) {
          await report(judge, example, verdict);
        }
      }
      if (totals.differences >= differencesMax) {
        return;
      }
    }
  };
  await Promise.all(judges.map(work));
  return { ...totals, unproven: [...unproven] };
}

/** Sends every case of generate/operands.js to both servers. They read no collection, and are small already. */
export async function compareOperands(ebb, mongod, { differencesMax, onDifference }) {
  const both = [ebb, mongod].map((server) => new Target(server, { indexed: false }));
  const totals = { operations: 0, differences: 0 };
  const judge = async (example) => {
    const [actual, expected] = await Promise.all(both.map((target) => target.answer(example)));
    if (!sameFor(example)(actual, expected) && totals.differences++ < differencesMax) {
      onDifference({ row: { ...example, expected }, actual });
    }
  };
  for (const examples of operandCases()) {
    await Promise.all(examples.map(judge));
    totals.operations += examples.length;
  }
  return totals;
}
