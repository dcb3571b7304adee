/** A page of the console. It is kept when the user leaves, so that coming back reads nothing. */
export interface View {
  readonly element: HTMLElement;
  /** Called each time it is put on the page. */
  shown?(parameters: URLSearchParams): void;
  /** By `KeyboardEvent.key`, for keys pressed outside a field. */
  readonly keys?: Record<string, (event: KeyboardEvent) => void>;
}

export function hashOf(path: string, parameters: Record<string, string | undefined> = {}): string {
  const query = new URLSearchParams(Object.entries(parameters).filter((pair): pair is [string, string] => !!pair[1]));
  return `#/${path}${query.size ? `?${query}` : ""}`;
}

export const runHash = (traceId: string, span?: string): string => hashOf(`runs/${traceId}`, { span });
