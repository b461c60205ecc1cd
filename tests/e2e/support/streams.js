// Reading change streams.
import { waitFor } from './index.js';

export const IMAGES_ON = { changeStreamPreAndPostImages: { enabled: true } };
export const WITH_IMAGES = { fullDocumentBeforeChange: 'whenAvailable' };
export const HISTORY_LOST = { code: 286, errorLabels: ['NonResumableChangeStreamError'] };

/** The reply to a `$changeStream` with these options, which reads nothing unless it is given a `batchSize`. */
export function aggregateStream(db, name, options, { stages = [], batchSize = 0, session } = {}) {
  const pipeline = [{ $changeStream: options }, ...stages];
  return db.command({ aggregate: name, pipeline, cursor: { batchSize } }, { session });
}

/** A token for the present. From here on the collection's changes are recorded. */
export async function tokenNow(collection) {
  return (await aggregateStream(collection.db, collection.collectionName, {})).cursor.postBatchResumeToken;
}

/** A stream that has started by the time it is returned, and ends with the test `t`. */
export async function watch(t, target, options = {}, stages = []) {
  const stream = target.watch(stages, { maxAwaitTimeMS: 20, ...options });
  t.after(() => stream.close());
  const early = await stream.tryNext();
  return Object.assign(stream, { early: early ? [early] : [] });
}

/** The next `count` events. */
export async function take(stream, count) {
  const events = stream.early.splice(0);
  await waitFor(`${count} events`, async () => {
    for (let event; events.length < count && (event = await stream.tryNext()); ) {
      events.push(event);
    }
    return events.length === count;
  });
  return events;
}

/** All the events that there are by now. */
export async function drain(stream) {
  const events = stream.early.splice(0);
  for (let event; (event = await stream.tryNext()); ) {
    events.push(event);
    if (event.operationType === 'invalidate') {
      break;
    }
  }
  return events;
}

/** "insert 1", "expire 2", "drop c": enough to tell events apart. */
export function brief({ operationType, expired, documentKey, ns }) {
  return `${expired ? 'expire' : operationType} ${documentKey?._id ?? ns?.coll ?? ''}`.trim();
}

export async function historyStatus(server) {
  return (await server.admin({ serverStatus: 1 })).changeStreams;
}
