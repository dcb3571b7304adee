/** Times have microseconds at best. */
const MIN_WIDTH_MILLIS = 0.01;

/** The part of a run's time that is in view, in milliseconds from its start. A change gives a new one. */
export class TimeWindow {
  readonly length: number;
  readonly from: number;
  readonly width: number;

  constructor(length: number, from: number = 0, width: number = length) {
    this.length = length;
    this.width = Math.min(length, Math.max(MIN_WIDTH_MILLIS, width));
    this.from = Math.max(0, Math.min(from, length - this.width));
  }

  get isWhole(): boolean {
    return this.width === this.length;
  }

  /** Where a time lies: 0 at the left edge, 1 at the right. */
  share(time: number): number {
    return (time - this.from) / this.width;
  }

  at(from: number, width: number): TimeWindow {
    return new TimeWindow(this.length, from, width);
  }

  /** For a run that has grown. A view of the whole stays one, and a zoomed view stays where it is. */
  over(length: number): TimeWindow {
    return this.isWhole ? new TimeWindow(length) : new TimeWindow(length, this.from, this.width);
  }

  /** What lies at `anchor`, a share of the view, stays where it is. */
  zoomed(factor: number, anchor: number): TimeWindow {
    const width = Math.max(MIN_WIDTH_MILLIS, this.width / factor);
    return this.at(this.from + anchor * (this.width - width), width);
  }

  panned(share: number): TimeWindow {
    return this.at(this.from + share * this.width, this.width);
  }

  fittedTo({ start, end }: Stretch): TimeWindow {
    const width = end - start || 1;
    return this.at(start - 0.05 * width, 1.1 * width);
  }

  /** At the same scale, and moved only if next to nothing of the stretch is in view. */
  showing({ start, end }: Stretch): TimeWindow {
    if (this.share(end) > 0.02 && this.share(start) < 0.98) return this;
    return this.at(start - Math.max(0.05 * this.width, (this.width - (end - start)) / 2), this.width);
  }

  /** Round times in view, about `count` of them, and the step between them. */
  ticks(count: number): { step: number; times: number[] } {
    const end = this.from + this.width;
    const rough = this.width / count;
    const unit = [3_600_000, 60_000].find((size) => rough >= size / 2) ?? 1;
    const power = unit * 10 ** Math.floor(Math.log10(rough / unit));
    const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough)!;
    const times: number[] = [];
    for (let nth = Math.ceil(this.from / step); nth * step < end; nth++) times.push(nth * step);
    return { step, times };
  }
}

interface Stretch {
  start: number;
  end: number;
}
