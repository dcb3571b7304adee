import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Period } from "../../../query/answers.js";
import { useSize } from "../hooks.js";
import { axisTop, periodText, timeLabels } from "./axes.js";

const HEIGHT = 132;
const MARGIN = { top: 16, bottom: 20, left: 42 };
const LABEL_PIXELS = 58;

/** What a chart shows of each period. */
export interface Measure {
  /** Bars that share their foot, drawn in this order. */
  layers: { tone: string; value(period: Period): number }[];
  tick(value: number): string;
  /** What the axis counts in, if not in tens. */
  unit?(largest: number): number;
  describe(period: Period): string;
}

interface ChartProps {
  title: string;
  series: Period[];
  measure: Measure;
  /** Instants to point out. */
  marks: { at: number; label: string }[];
  linkOf(period: Period): string;
}

/** Bars over time. Each is a link to its runs; the chart is one stop for Tab, and the arrows move along it. */
export function Chart({ title, series, measure, marks, linkOf }: ChartProps): VNode {
  const box = useRef<HTMLDivElement>(null);
  const { width } = useSize(box);
  const [pointedAt, point] = useState<number>();
  const largest = Math.max(0, ...measure.layers.flatMap(({ value }) => series.map(value)));
  const top = axisTop(largest, measure.unit?.(largest) ?? 1);
  const foot = HEIGHT - MARGIN.bottom;
  const slot = Math.max(0, width - MARGIN.left) / series.length;
  const barWidth = Math.min(28, 0.76 * slot);
  const x = (nth: number): number => MARGIN.left + nth * slot;
  const y = (value: number): number => foot - ((foot - MARGIN.top) * value) / top;
  const [since, until] = [series[0]!.since_ms, series.at(-1)!.until_ms];
  const pointed = series.find((period) => period.since_ms === pointedAt);
  const tabStop = pointed ?? series.findLast(({ count }) => count);

  const onKeyDown = (event: KeyboardEvent): void => {
    const links = [...box.current!.querySelectorAll("a")];
    const at = links.indexOf(event.target as HTMLAnchorElement);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: links.length - 1 }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    links[to]?.focus();
  };
  const column = (period: Period, nth: number): VNode => (
    <a
      key={period.since_ms}
      href={linkOf(period)}
      aria-label={`${periodText(period)}: ${measure.describe(period)}`}
      tabindex={period === tabStop ? 0 : -1}
      onPointerEnter={() => point(period.since_ms)}
      onFocus={() => point(period.since_ms)}
    >
      <rect class="slot" x={x(nth)} y={MARGIN.top} width={slot} height={foot - MARGIN.top} />
      {measure.layers.map(({ tone, value }) => {
        const height = value(period) && Math.max(1.5, foot - y(value(period)));
        const left = x(nth + 0.5) - barWidth / 2;
        return <rect class={`column ${tone}`} x={left} y={foot - height} width={barWidth} height={height} rx="1.5" />;
      })}
    </a>
  );
  return (
    <div
      ref={box}
      class="chart"
      onKeyDown={onKeyDown}
      onPointerLeave={() => point(undefined)}
      onFocusOut={() => point(undefined)}
    >
      <svg width="100%" height={HEIGHT} role="group" aria-label={`${title} over time`}>
        <g aria-hidden="true">
          {(largest ? [0, top / 2, top] : [0]).map((value) => (
            <>
              <line x1={MARGIN.left} x2={width} y1={y(value)} y2={y(value)} />
              <text class="end" x={MARGIN.left - 6} y={y(value) + 4}>
                {value ? measure.tick(value) : 0}
              </text>
            </>
          ))}
          {timeLabels(series, Math.floor((width - MARGIN.left) / LABEL_PIXELS)).map(({ nth, text }) => (
            <text class={x(nth) > width - 20 ? "end" : "middle"} x={x(nth)} y={HEIGHT - 4}>
              {text}
            </text>
          ))}
          {marks.map(({ at, label }, nth) => {
            const left = x((series.length * (at - since)) / (until - since));
            const isCramped = left > width - LABEL_PIXELS - 16;
            return (
              <g class="mark">
                <line x1={left} x2={left} y1={2} y2={foot} />
                <text class={isCramped ? "end" : ""} x={left + (isCramped ? -4 : 4)} y={10}>
                  {nth === 0 && `${label} →`}
                </text>
              </g>
            );
          })}
        </g>
        {series.map((period, nth) => period.count > 0 && column(period, nth))}
      </svg>
      {pointed && (
        <div class={series.indexOf(pointed) < series.length / 2 ? "tip right" : "tip"} aria-hidden="true">
          <strong>{measure.describe(pointed)}</strong>
          {periodText(pointed)}
        </div>
      )}
    </div>
  );
}
