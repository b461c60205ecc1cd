// The two kinds of plot: bars of what is coming, and a line through what has been. A pointer over either reads it out.
/* global count, duration, setText */
/* exported Plot, remember */

const WIDTH = 1000;
const HEIGHT = 100;
const LINE_SHARE = 0.85; // Of the height, so that a level line does not look like a lid.
const PAST_MIN_MS = 10_000;
const PAST_MAX_MS = 600_000;

/** @typedef {{at: number, value: number, beside?: number, afterGap: boolean}} Sample `beside` is drawn dashed. */
/** @typedef {[string, string]} Caption A figure, and the words that follow it. */

/** @type {(samples: Sample[], sample: Sample) => void} */
function remember(samples, sample) {
  samples.push(sample);
  const firstKept = samples.findIndex(({ at }) => at >= sample.at - PAST_MAX_MS);
  samples.splice(0, firstKept);
}

class Plot {
  #figure;
  /** @type {number | undefined} How far along the pointer is, from 0 to 1. */
  #pointer;
  /** @type {Caption} */
  #caption = ['', ''];
  /** @type {(along: number) => {x: number, width: number, caption: Caption} | undefined} */
  #read = () => undefined;

  /** @param {HTMLElement} figure */
  constructor(figure) {
    this.#figure = figure;
    figure.append(document.querySelector('#plot').content.cloneNode(true));
    const svg = figure.querySelector('svg');
    svg.addEventListener('pointermove', ({ clientX }) => {
      const { left, width } = svg.getBoundingClientRect();
      this.#point(Math.min(Math.max((clientX - left) / width, 0), 0.9999));
    });
    svg.addEventListener('pointerleave', () => this.#point(undefined));
  }

  /** @type {(caption: Caption, counts: number[], stepMs: number) => void} */
  showBars(caption, counts, stepMs) {
    const peak = Math.max(...counts);
    const width = WIDTH / counts.length;
    const bars = counts.map((value, i) => {
      const top = HEIGHT - Math.max(2, (value / peak) * HEIGHT);
      return value > 0 ? `M${(i + 0.08) * width},${HEIGHT}V${top}h${0.84 * width}V${HEIGHT}Z` : '';
    });
    this.#read = (along) => {
      const i = Math.floor(along * counts.length);
      const when = `in ${duration(i * stepMs)} to ${duration((i + 1) * stepMs)}`;
      return { x: i * width, width, caption: [count(counts[i]), when] };
    };
    const scale = peak > 0 ? `peak ${count(peak)} per ${duration(stepMs)}` : '';
    this.#draw(caption, { area: bars.join('') }, ['now', scale, `+${duration(counts.length * stepMs)}`]);
  }

  /** @type {(caption: Caption, samples: Sample[], format: (value: number) => string) => void} */
  showLine(caption, samples, format) {
    if (samples.length === 0) {
      this.#draw(caption, {}, ['', '', 'now']);
      return;
    }
    const last = samples.at(-1);
    const spanMs = Math.max(last.at - samples[0].at, PAST_MIN_MS);
    const peak = Math.max(...samples.map(({ value }) => value));
    const top = Math.max(1, ...samples.map(({ value, beside = 0 }) => Math.max(value, beside))) / LINE_SHARE;
    const x = ({ at }) => WIDTH * (1 - (last.at - at) / spanMs);
    const point = (sample, field) => `${x(sample)},${HEIGHT * (1 - sample[field] / top)}`;
    const runs = [];
    for (const sample of samples) {
      if (sample.afterGap || runs.length === 0) {
        runs.push([]);
      }
      runs.at(-1).push(sample);
    }
    const trace = (field) => runs.map((run) => `M${run.map((sample) => point(sample, field)).join('L')}`);
    const lines = trace('value');
    const dashes = last.beside === undefined ? '' : trace('beside').join('');
    const area = runs.map((run, i) => `${lines[i]}V${HEIGHT}H${x(run[0])}Z`).join('');
    this.#read = (along) => {
      const sample = samples.find((candidate) => x(candidate) >= along * WIDTH);
      return { x: x(sample) - 4, width: 8, caption: [format(sample.value), `${duration(last.at - sample.at)} ago`] };
    };
    const axis = [`−${duration(spanMs)}`, peak > 0 ? `peak ${format(peak)}` : '', 'now'];
    this.#draw(caption, { area, line: lines.join(''), dashes, dot: `M${point(last, 'value')}h0` }, axis);
  }

  /** @type {(caption: Caption, paths: Record<string, string>, axis: string[]) => void} */
  #draw(caption, paths, axis) {
    const figure = this.#figure;
    this.#caption = caption;
    for (const path of figure.querySelectorAll('path')) {
      path.setAttribute('d', paths[path.classList[0]] ?? '');
    }
    figure.querySelectorAll('.axis span').forEach((label, i) => setText(label, axis[i]));
    figure.querySelector('svg').ariaLabel = `${figure.firstElementChild.textContent}: ${caption.join(' ')}`;
    this.#point(this.#pointer);
  }

  /** @param {number | undefined} along */
  #point(along) {
    this.#pointer = along;
    const { x = 0, width = 0, caption = this.#caption } = (along !== undefined && this.#read(along)) || {};
    const cursor = this.#figure.querySelector('.cursor');
    cursor.setAttribute('x', x);
    cursor.setAttribute('width', width);
    this.#figure.querySelectorAll('figcaption > *').forEach((part, i) => setText(part, caption[i]));
  }
}
