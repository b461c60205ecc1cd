// Asks the server for its figures every two seconds, and shows those of the server as a whole.
/* global IndexList, Plot, about, bytes, count, duration, isLate, neverWords, pastBacklog, setList, setText, visible */

const PERIOD_MS = 2000;
const SILENCE_MS = 2500; // With the period, this is how long a hung server goes unnoticed.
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

/** @type {(status: object) => object[]} */
const indexesOf = (status) => status.collections.flatMap((collection) => collection.indexes);

/** @type {(status: object) => [string, string][]} */
function indexNotices(status) {
  const late = indexesOf(status).filter(isLate);
  const worst = duration(late.reduce((worstMs, index) => Math.max(worstMs, index.overdueMillis), 0));
  const where = `${count(late.length)} ind${late.length === 1 ? 'ex' : 'exes'}`;
  const isUndated = (index) => index.neverExpire > 0;
  const [first, ...others] = status.collections.filter(({ indexes }) => indexes.some(isUndated));
  const index = first?.indexes.find(isUndated);
  const more = others.length > 0 ? ` Nor will some in ${count(others.length)} more collection${others.length === 1 ? '' : 's'}.` : '';
  return [
    late.length > 0 && ['notice bad', `Removal is late in ${where}, by up to ${worst}. See the log and db.currentOp().`],
    first && [
      'notice warn',
      visible(`In ${first.db}.${first.name}, ${neverWords(index.neverExpire, index.neverExpireEstimated)}.${more}`),
    ],
  ];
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
    status.state === 'secondary' && [
      'notice held',
      status.knowsPrimary
        ? 'This member is a secondary. The primary removes what expires, and counts the removals.'
        : 'This member is a secondary and knows of no primary, so nothing is removed.',
    ],
    ...indexNotices(status),
    ...stuck.slice(0, RULE_NOTICES_MAX).map(ruleNotice),
    stuck.length > RULE_NOTICES_MAX && ['notice warn', `${count(stuck.length)} rules are stuck in all; see expiryReport.`],
  ].filter(Boolean);
}

/** The controls are kept in the address, so that a reload or a link shows the same view. */
function keepControlsInAddress() {
  const controls = [...document.querySelectorAll('#filter, #order, #span, #past')];
  const defaultOf = (control) => control.options?.[0].value ?? '';
  for (const control of controls) {
    const given = new URLSearchParams(location.search).get(control.id);
    const isKnown = given !== null && (!control.options || [...control.options].some(({ value }) => value === given));
    control.value = isKnown ? given : defaultOf(control);
    control.addEventListener('input', () => {
      const address = new URL(location.href);
      const changed = controls.filter((each) => each.value !== defaultOf(each));
      address.search = new URLSearchParams(changed.map(({ id, value }) => [id, value]));
      history.replaceState(null, '', address);
    });
  }
}

class Page {
  #list = new IndexList();
  #removed = new Plot(document.querySelector('#removed'));
  #backlog = new Plot(document.querySelector('#backlog'));
  #traffic = new Plot(document.querySelector('#traffic'));
  #disk = new Plot(document.querySelector('#disk'));
  /** @type {Date | undefined} */
  #answeredAt;
  #requests = 0;
  /** @type {number | undefined} */
  #timer;

  /** Only the newest request counts, so that an answer for an earlier span is never shown after a later one. */
  async refresh() {
    clearTimeout(this.#timer);
    const request = ++this.#requests;
    this.#timer = setTimeout(() => this.#showFailure('The server does not answer.'), SILENCE_MS);
    const { status, failure } = await this.#ask();
    if (request !== this.#requests) {
      return;
    }
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.refresh(), PERIOD_MS);
    if (status) {
      this.#show(status);
    } else {
      this.#showFailure(failure);
    }
  }

  /** @returns {Promise<{status?: object, failure?: string}>} */
  async #ask() {
    try {
      const address = `status.json?span=${document.querySelector('#span').value}&past=${document.querySelector('#past').value}`;
      const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
      return response.ok ? { status: await response.json() } : { failure: `The server answers ${response.status}.` };
    } catch {
      return { failure: 'The server does not answer.' };
    }
  }

  /** @param {string} failure */
  #showFailure(failure) {
    const since = this.#answeredAt ? ` These figures are from ${this.#answeredAt.toLocaleTimeString()}.` : '';
    setList(document.querySelector('#notices'), 'p', [['notice bad', `${failure}${since} Still trying.`]]);
    setText(document.querySelector('#pulse'), 'No answer');
    document.body.classList.add('gone');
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
    setText(document.querySelector('#pulse'), 'Live');
    document.body.classList.remove('gone');
    this.#answeredAt = new Date();
    this.#showTiles(status);
    this.#list.update(status);
  }

  /** @param {object} status */
  #showTiles(status) {
    const upTo = (field, now) => ({ values: [...status.past[field], now], stepMs: status.past.stepSeconds * 1000 });
    const showRate = (plot, field, words) => {
      const rate = status[field] >= 0 ? status[field] : null; // There is none in the server's first seconds.
      plot.showLine([rate === null ? '–' : perSecond(rate), words], upTo(field, rate), perSecond);
    };
    showRate(this.#removed, 'removedPerSecond', `${count(status.removedDocuments)} since the start`);
    showRate(this.#traffic, 'operationsPerSecond', `${count(status.connections)} connected`);

    const behind = indexesOf(status).filter((index) => index.backlog > 0);
    const held = behind.filter((index) => index.held);
    const backlogOf = (indexes) => sum(indexes.map((index) => index.backlog));
    const total = (indexes) => about(backlogOf(indexes), indexes.some((index) => index.estimated));
    const words = held.length > 0 ? `${total(held)} held on purpose` : 'expired, not yet removed';
    this.#backlog.showLine([total(behind), words], upTo('backlog', backlogOf(behind)), pastBacklog(status));

    const used = status.tableFileBytes + status.logBytes;
    const room = `${bytes(status.diskFreeBytes)} free of ${bytes(status.diskTotalBytes)}`;
    this.#disk.showLine([bytes(used), room], upTo('diskBytes', used), bytes);
  }
}

keepControlsInAddress();
const page = new Page();
document.querySelectorAll('#span, #past').forEach((select) => select.addEventListener('change', () => page.refresh()));
document.addEventListener('visibilitychange', () => document.hidden || page.refresh());
page.refresh();
