import { type Report, REPORT_KEY } from "../query/report.js";
import { peekState } from "../store/peek.js";
import { statePath } from "../store/store.js";
import { contains } from "./scope.js";

/** What a state says of the daemons that have used it. */
interface Use {
  /** Those that the last one watched; none if no daemon has reported. */
  paths: string[];
  /** The journals that it found there. */
  journals: string[];
  /** In a state of 0.1.0, which all projects shared: the journals and files that were read outside `paths`. */
  earlierSources: string[];
}

/** It neither changes nor migrates the state. Undefined if the state cannot be read. */
export function lastUseOf(stateDir: string): Use | undefined {
  try {
    const { value: report, format1Sources: sources } = peekState<Report>(statePath(stateDir), REPORT_KEY);
    const { paths = [], journals = [] } = report ?? {};
    return {
      paths,
      journals: journals.map(({ path }) => path),
      earlierSources: sources.filter((source) => !paths.some((path) => contains(path, source))),
    };
  } catch {
    return undefined;
  }
}
