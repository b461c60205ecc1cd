// Runs a command and reduces the reply to what must be the same on every server.
import { isDocument, show } from '../../differential/notation.js';

const VARYING = new Set(['errmsg', 'note', 'msg', 'uuid', 'millis', '$clusterTime', 'operationTime']);
const EXACT = { promoteValues: false, bsonRegExp: true };

function steady(value, database) {
  if (Array.isArray(value)) {
    return value.map((each) => steady(each, database));
  }
  if (isDocument(value)) {
    const fields = Object.entries(value).filter(([name]) => !VARYING.has(name));
    return Object.fromEntries(fields.map(([name, each]) => [name, steady(each, database)]));
  }
  if (value?._bsontype === 'ObjectId') {
    return 'an ObjectId';
  }
  return typeof value === 'string' ? value.replace(database, '$$$$db') : value;
}

/** In a command, "$$db" stands for the database's name, and renameCollection goes to admin. */
async function send(db, command) {
  const named = (value) => (typeof value === 'string' ? value.replace('$$db', db.databaseName) : value);
  const sent = Object.fromEntries(Object.entries(command).map(([name, value]) => [name, named(value)]));
  try {
    return await ('renameCollection' in command ? db.admin() : db).command(sent, EXACT);
  } catch (error) {
    if (error.errorResponse === undefined) {
      throw error;
    }
    return error.errorResponse;
  }
}

/** The reply without `ok`, with its fields sorted, a cursor as its first batch, and no messages or made-up ids. */
export async function answer(db, command) {
  const { cursor, ...rest } = steady(await send(db, command), db.databaseName);
  delete rest.ok;
  if (cursor !== undefined) {
    Object.assign(rest, { batch: cursor.firstBatch, more: show(cursor.id) !== '{"$numberLong":"0"}' });
  }
  return Object.fromEntries(Object.entries(rest).sort(([a], [b]) => a.localeCompare(b)));
}
