// Asks the server for its figures every two seconds, and shows those of the server as a whole.
/* global IndexList, Plot, bytes, count, duration, remember, setList, setText, visible */

const PERIOD_MS = 2000;
const PATIENCE_MS = 15_000;
const RULE_NOTICES_MAX = 5;

/** @type {(values: number[]) => number} */
const sum = (values) => values.reduce((total, value) => total + value, 0);
/** @type {(value: number) => string} */
const perSecond = (value) => `${count(value)}/s`;

/** @type {(rule: object) => [string, string]} For one that is failing or waiting. */
function ruleNotice({ db, collection, name, target, index, failure, pending }) {
  const rule = `Rule ${name} of ${db}.${collection}`;
  return failure
    ? ['notice bad', visible(`${rule} cannot write to ${target} (${failure}). It keeps ${count(pending)} for later.`)]
    : ['notice warn', visible(`${rule} waits for the TTL index ${index}.`)];
}

/** @type {(status: object) => [string, string][]} */
function notices(status) {
  const stuck = [...status.rules.filter((rule) => rule.failing), ...status.rules.filter((rule) => rule.waiting)];
  const leap = duration(status.clockLeapMillis);
  return [
    status.clockGuardTripped && [
      'notice bad',
      `The clock has leapt ${leap} ahead, and expiry keeps to the old time. ` +
        'Correct the clock, or accept it with db.adminCommand({ expiryAcceptClock: 1 }).',
    ],
    status.trouble && ['notice bad', `Not healthy: ${status.trouble}`],
    status.mode === 'brake' && ['notice warn', 'The brake is on (ttlMonitorEnabled is false), so nothing expires.'],
    ...stuck.slice(0, RULE_NOTICES_MAX).map(ruleNotice),
    stuck.length > RULE_NOTICES_MAX && ['notice warn', `${count(stuck.length)} rules are stuck in all; see expiryReport.`],
  ].filter(Boolean);
}

class Tile {
  #plot;
  #format;
  /** @type {Sample[]} */
  #samples = [];

  /** @type {(id: string, format: (value: number) => string) => void} */
  constructor(id, format) {
    this.#plot = new Plot(document.getElementById(id));
    this.#format = format;
  }

  /** @type {(value: number | undefined, words: string, moment: {at: number, afterGap: boolean}) => void} */
  update(value, words, moment) {
    if (value !== undefined) {
      remember(this.#samples, { ...moment, value });
    }
    const last = this.#samples.at(-1);
    this.#plot.showLine([last ? this.#format(last.value) : '–', words], this.#samples, this.#format);
  }
}

class Page {
  #list = new IndexList();
  #removed = new Tile('removed', perSecond);
  #backlog = new Tile('backlog', count);
  #traffic = new Tile('traffic', perSecond);
  #disk = new Tile('disk', bytes);
  /** @type {{status: object, at: number, afterGap: boolean} | undefined} The latest answer. */
  #latest;
  #isGone = false;
  #requests = 0;
  /** @type {number | undefined} */
  #timer;

  /** Only the newest request counts, so that an answer for an earlier span is never shown after a later one. */
  async refresh() {
    clearTimeout(this.#timer);
    const request = ++this.#requests;
    const { status, failure } = await this.#ask();
    if (request !== this.#requests) {
      return;
    }
    this.#timer = setTimeout(() => this.refresh(), PERIOD_MS);
    if (status) {
      this.#show(status);
    } else {
      const since = this.#latest ? ` These figures are from ${new Date(this.#latest.at).toLocaleTimeString()}.` : '';
      setList(document.querySelector('#notices'), 'p', [['notice bad', `${failure}${since} Still trying.`]]);
    }
    this.#isGone = !status;
    document.body.classList.toggle('gone', this.#isGone);
    setText(document.querySelector('#pulse'), status ? 'Live' : 'No answer');
  }

  /** @returns {Promise<{status?: object, failure?: string}>} */
  async #ask() {
    try {
      const address = `status.json?span=${document.querySelector('#span').value}`;
      const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
      return response.ok ? { status: await response.json() } : { failure: `The server answers ${response.status}.` };
    } catch {
      return { failure: 'The server does not answer.' };
    }
  }

  /** @param {object} status */
  #show(status) {
    const role = status.setName ? `${status.state} of ${status.setName}` : 'single server';
    const identity = [status.host, role, `${status.mode === 'brake' ? 'no' : status.mode} expiry`];
    document.title = `Ebb · ${visible(status.host)}`;
    setText(
      document.querySelector('#identity'),
      visible(`${identity.join(' · ')} · up ${duration(status.uptimeMillis)}`),
    );
    setList(document.querySelector('#notices'), 'p', notices(status));
    document.querySelector('main').hidden = false;

    const moment = {
      at: Date.now(),
      afterGap: this.#isGone || status.uptimeMillis < this.#latest?.status.uptimeMillis,
    };
    this.#showTiles(status, moment);
    this.#list.update(status, moment);
    this.#latest = { status, ...moment };
  }

  /** @type {(status: object, moment: {at: number, afterGap: boolean}) => void} */
  #showTiles(status, moment) {
    // A rate needs two answers from one run of the server, so its gap ends one answer later.
    const before = moment.afterGap ? undefined : this.#latest?.status;
    const seconds = (status.uptimeMillis - before?.uptimeMillis) / 1000;
    const rate = (total) => (seconds > 0 ? Math.max(0, total(status) - total(before)) / seconds : undefined);
    const rateMoment = { ...moment, afterGap: this.#latest?.afterGap };
    const removed = rate(({ removedDocuments }) => removedDocuments);
    const operations = rate((figures) => sum(Object.values(figures.operations)));
    this.#removed.update(removed, `${count(status.removedDocuments)} since the start`, rateMoment);
    this.#traffic.update(operations, `${count(status.connections)} connected`, rateMoment);

    const indexes = status.collections.flatMap((collection) => collection.indexes);
    const held = sum(indexes.map((index) => (index.held ? index.backlog : 0)));
    const backlog = sum(indexes.map((index) => index.backlog));
    this.#backlog.update(backlog, held > 0 ? `${count(held)} held on purpose` : 'expired, not yet removed', moment);
    const room = `${bytes(status.diskFreeBytes)} free of ${bytes(status.diskTotalBytes)}`;
    this.#disk.update(status.tableFileBytes, room, moment);
  }
}

const page = new Page();
document.querySelector('#span').addEventListener('change', () => page.refresh());
page.refresh();
