import type { VNode } from "preact";

interface SortHeadingProps {
  title: string;
  class?: string;
  /** Undefined unless the table is sorted by this column. */
  isDescending: boolean | undefined;
  /** Undefined if it cannot be. */
  onSort: (() => void) | undefined;
}

export const SortHeading = ({ title, class: kind, isDescending, onSort }: SortHeadingProps): VNode => (
  <th
    scope="col"
    class={kind}
    aria-sort={isDescending === undefined ? undefined : isDescending ? "descending" : "ascending"}
  >
    {onSort ? (
      <button type="button" onClick={onSort}>
        {title}
      </button>
    ) : (
      title
    )}
  </th>
);
