// BSON values as text that keeps every type and the order of fields: Extended JSON, in which a bare whole number is
// an int and a bare fraction is a double.
import { BSON } from 'mongodb';

const WRAPPER = /^\$(number(Long|Double|Decimal)|date|oid|binary|timestamp|regularExpression|minKey|maxKey)$/;

export function isDocument(value) {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

export function show(value) {
  if (value?._bsontype === 'Int32') {
    return String(value.value);
  }
  if (Array.isArray(value)) {
    return `[${value.map(show).join(',')}]`;
  }
  if (isDocument(value)) {
    return `{${Object.entries(value)
      .map(([name, each]) => `${JSON.stringify(name)}:${show(each)}`)
      .join(',')}}`;
  }
  if (value instanceof Date) {
    return Number.isNaN(+value) ? '"a date beyond JavaScript\'s range"' : `{"$date":{"$numberLong":"${+value}"}}`;
  }
  const isBare = value?._bsontype === 'Double' && value.value % 1;
  return !value?._bsontype || isBare ? JSON.stringify(value) : BSON.EJSON.stringify(value, { relaxed: false });
}

/** The driver's own parser would take the query operator $regex for a value. */
export function parse(text) {
  const revive = (value) => {
    if (Array.isArray(value)) {
      return value.map(revive);
    }
    if (!isDocument(value)) {
      return value;
    }
    if (WRAPPER.test(Object.keys(value)[0])) {
      return BSON.EJSON.deserialize(value, { relaxed: false });
    }
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, revive(each)]));
  };
  return revive(JSON.parse(text));
}
