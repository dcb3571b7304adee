/** What is sent whatever chance says. */
export interface Keep {
  failed?: boolean;
  governed?: boolean;
  slowerThanMillis?: number;
  costlierThan?: { micros: number; currency: string };
}

export interface Sampling {
  /** Of ordinary runs, from 0 up to but not including 1. */
  share: number;
  keep: Keep;
  /** Runs in a caller's trace are all sent, as by a parent-based sampler. */
  followsCaller?: boolean;
}

/** By attribute: texts with `${attribute}` or `${attribute/divisor}` in them. The first that a span can fill is used. */
export type Templates = Record<string, string[]>;

/** What a file in `mappings/backends` adds to spans. */
export interface Preset {
  attributes?: Templates;
  root_attributes?: Templates;
  /** A span in error gets an event named `exception`. */
  exception_events?: boolean;
  /** A span that ended well gets the status OK, in place of none. */
  ok_status?: boolean;
  /** Every span ends a microsecond later, so that none has a duration of 0 and each still lies in its parent. */
  positive_durations?: boolean;
  /** Approvals, questions, refusals and limits hit become spans too, with these attributes. */
  event_spans?: Record<string, string>;
}

/** What is done to one destination's spans. A destination that gets them as they are stored has none. */
export interface Processing {
  sampling?: Sampling | undefined;
  maxTraceBytes?: number | undefined;
  /** It gets level `summary` of spans that are stored at `full`. */
  isSummarised?: boolean | undefined;
  backend?: { name: string; preset: Preset } | undefined;
}

/** What a destination was not sent, on purpose. */
export interface LeftOut {
  sampled_out_runs: number;
  sampled_out_spans: number;
  /** Over the cap on a trace's size. */
  omitted_spans: number;
}

export const nothingLeftOut = (): LeftOut => ({ sampled_out_runs: 0, sampled_out_spans: 0, omitted_spans: 0 });
