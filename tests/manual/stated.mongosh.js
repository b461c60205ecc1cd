// Checks a result that the manual states. An object matches on the fields that are stated, and numbers by value.

function matchesStated(actual, stated) {
  if (stated === null || typeof stated !== 'object') {
    return actual === stated;
  }
  if (actual === null || typeof actual !== 'object' || (Array.isArray(stated) && actual.length !== stated.length)) {
    return false;
  }
  return Object.keys(stated).every((name) => matchesStated(actual[name], stated[name]));
}

globalThis.expectStated = (result, stated) => {
  const [got, wanted] = [result?.toArray ? result.toArray() : result, stated].map((value) => EJSON.stringify(value));
  if (!matchesStated(JSON.parse(got), JSON.parse(wanted))) {
    throw new Error(`the page states ${wanted}, but the result is ${got}`);
  }
};
