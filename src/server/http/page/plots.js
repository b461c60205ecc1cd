// The two kinds of plot: bars of what is coming, and a line through what has been. A pointer, a finger or the arrow
// keys read either out.
/* global duration, setText */
/* exported Plot */

const WIDTH = 1000;
const HEIGHT = 100;
const LINE_SHARE = 0.85; // Of the height, so that a level line does not look like a lid.
const PAST_STEPS_MIN = 6;
const PAGE_STEPS = 10;

/** @typedef {[string, string]} Caption A figure, and the words that follow it. */
/** @typedef {{x: number, width: number, caption: () => Caption}} Stop A place that can be read out. */
/**
 * The last value is that of now, and each before it the peak of one step; null where the server saw nothing. `beside`
 * is drawn dashed.
 * @typedef {{values: (number | null)[], beside?: (number | null)[], stepMs: number}} Past
 */

/** @type {Record<string, (at: number, last: number) => number | undefined>} */
const MOVES = {
  ArrowLeft: (at) => at - 1,
  ArrowRight: (at) => at + 1,
  PageUp: (at) => at - PAGE_STEPS,
  PageDown: (at) => at + PAGE_STEPS,
  Home: () => 0,
  End: (_, last) => last,
  Escape: () => undefined,
};

class Plot {
  #figure;
  #svg;
  /** @type {Caption} */
  #caption = ['', ''];
  /** @type {Stop[]} */
  #stops = [];
  /** The stop that is now, where the keys begin. */
  #now = 0;
  /** @type {number | undefined} Where the cursor is. It stays in place as the figures move. */
  #x;

  /** @param {HTMLElement} figure */
  constructor(figure) {
    this.#figure = figure;
    figure.append(document.querySelector('#plot').content.cloneNode(true));
    const svg = (this.#svg = figure.querySelector('svg'));
    const follow = ({ clientX }) => {
      const { left, width } = svg.getBoundingClientRect();
      this.#point(((clientX - left) / width) * WIDTH);
    };
    svg.addEventListener('pointerdown', follow);
    svg.addEventListener('pointermove', follow);
    // A finger hides what it touches, so its reading stays until something else is touched.
    svg.addEventListener('pointerleave', ({ pointerType }) => pointerType === 'touch' || this.#point(undefined));
    svg.addEventListener('pointerup', () => svg.focus({ preventScroll: true }));
    svg.addEventListener('pointercancel', () => this.#point(undefined));
    svg.addEventListener('blur', () => this.#point(undefined));
    svg.addEventListener('keydown', (event) => this.#press(event));
  }

  /** @type {(caption: Caption, counts: number[], stepMs: number, format: (value: number) => string) => void} */
  showBars(caption, counts, stepMs, format) {
    const peak = Math.max(...counts);
    const width = WIDTH / counts.length;
    const bars = counts.map((value, i) => {
      const top = HEIGHT - Math.max(2, (value / peak) * HEIGHT);
      return value > 0 ? `M${(i + 0.08) * width},${HEIGHT}V${top}h${0.84 * width}V${HEIGHT}Z` : '';
    });
    this.#now = 0;
    this.#stops = counts.map((value, i) => ({
      x: (i + 0.5) * width,
      width,
      caption: () => [format(value), `in ${duration(i * stepMs)} to ${duration((i + 1) * stepMs)}`],
    }));
    const scale = peak > 0 ? `peak ${format(peak)} per ${duration(stepMs)}` : '';
    this.#draw(caption, { area: bars.join('') }, ['now', scale, `+${duration(counts.length * stepMs)}`]);
  }

  /** @type {(caption: Caption, past: Past, format: (value: number) => string) => void} */
  showLine(caption, { values, beside = [], stepMs }, format) {
    const steps = Math.max(values.length - 1, PAST_STEPS_MIN);
    const peak = Math.max(0, ...values);
    const top = Math.max(1, peak, ...beside) / LINE_SHARE;
    const x = (line, i) => WIDTH * (1 - (line.length - 1 - i) / steps);
    const point = (line, i) => `${x(line, i)},${HEIGHT * (1 - line[i] / top)}`;
    const begins = (line, i) => (line[i - 1] ?? null) === null;
    const trace = (line) =>
      line.map((value, i) => (value === null ? '' : `${begins(line, i) ? 'M' : 'L'}${point(line, i)}h0`)).join('');
    const area = values.map((value, i) => {
      const start = begins(values, i) ? `M${x(values, i)},${HEIGHT}` : '';
      return value === null ? '' : `${start}L${point(values, i)}${(values[i + 1] ?? null) === null ? `V${HEIGHT}Z` : ''}`;
    });
    const last = (this.#now = values.length - 1);
    this.#stops = values.map((value, i) => ({
      x: x(values, i),
      width: 8,
      caption: () => [value === null ? 'Not seen' : format(value), i < last ? `${duration((last - i) * stepMs)} ago` : 'now'],
    }));
    const dot = values[last] === null ? '' : `M${point(values, last)}h0`;
    const axis = [`−${duration(steps * stepMs)}`, peak > 0 ? `peak ${format(peak)}` : '', 'now'];
    this.#draw(caption, { area: area.join(''), line: trace(values), dashes: trace(beside), dot }, axis);
  }

  /** @type {(caption: Caption, paths: Record<string, string>, axis: string[]) => void} */
  #draw(caption, paths, axis) {
    const figure = this.#figure;
    this.#caption = caption;
    for (const path of figure.querySelectorAll('path')) {
      path.setAttribute('d', paths[path.classList[0]] ?? '');
    }
    figure.querySelectorAll('.axis span').forEach((label, i) => setText(label, axis[i]));
    this.#svg.ariaLabel = `${figure.firstElementChild.textContent}: ${caption.join(' ')}`;
    this.#point(this.#x);
  }

  /** @type {(x: number) => number} */
  #nearest(x) {
    const distances = this.#stops.map((stop) => Math.abs(stop.x - x));
    return distances.indexOf(Math.min(...distances));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (!Object.hasOwn(MOVES, event.key) || event.altKey || event.ctrlKey || event.metaKey) {
      return;
    }
    event.preventDefault();
    const last = this.#stops.length - 1;
    const isFirstArrow = this.#x === undefined && event.key.startsWith('Arrow');
    const to = isFirstArrow ? this.#now : MOVES[event.key](this.#x === undefined ? this.#now : this.#nearest(this.#x), last);
    this.#point(to === undefined ? undefined : this.#stops[Math.min(Math.max(to, 0), last)].x);
    setText(document.querySelector('#spoken'), this.#figure.querySelector('figcaption').textContent);
  }

  /** @param {number | undefined} x */
  #point(x) {
    this.#x = x;
    const stop = x === undefined ? undefined : this.#stops[this.#nearest(x)];
    const caption = stop?.caption() ?? this.#caption;
    const cursor = this.#figure.querySelector('.cursor');
    cursor.setAttribute('x', stop ? stop.x - stop.width / 2 : 0);
    cursor.setAttribute('width', stop?.width ?? 0);
    this.#figure.querySelectorAll('figcaption > *').forEach((part, i) => setText(part, caption[i]));
  }
}
