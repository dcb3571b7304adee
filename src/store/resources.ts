import type { ResourceAttributes, StoredResources } from "../otlp/request.js";
import { MAX_RESOURCE_NUMBER } from "../otlp/resource-marks.js";
import { Glob } from "../sources/glob.js";
import type { StateDatabase } from "./database.js";

const PROJECTS_KEY = "project_resources";

/** The whole resource of the runs that are found under a path or a glob. */
export interface ProjectResource {
  path: string;
  resource: ResourceAttributes;
}

/** The resources that spans are marked with: see otlp/resource-marks.ts. They outlive the settings that gave them. */
export class Resources {
  readonly #db: StateDatabase;
  readonly #known = new Map<number, ResourceAttributes | undefined>();
  /** The deepest first. */
  readonly #projects: { glob: Glob; number: number }[];

  /** Without `projects`, those of the last start apply. */
  constructor(db: StateDatabase, projects: ProjectResource[] | undefined) {
    this.#db = db;
    let numbered = db.meta<[path: string, number: number][]>(PROJECTS_KEY) ?? [];
    const last = numbered.map(([path, number]) => ({ path, resource: this.get(number) }));
    // A start with the same projects writes nothing, and so works on a full disk.
    if (projects && JSON.stringify(projects) !== JSON.stringify(last))
      db.transaction(() => {
        numbered = projects.map(({ path, resource }) => [path, this.#numberOf(resource)]);
        db.setMeta(PROJECTS_KEY, numbered);
        this.#known.clear();
      });
    this.#projects = numbered
      .map(([path, number]) => ({ glob: new Glob(path), number }))
      .sort((a, b) => b.glob.depth - a.glob.depth || Number(b.glob.isPlain) - Number(a.glob.isPlain));
  }

  /** Undefined if no span has ever been marked. */
  get stored(): StoredResources | undefined {
    return this.#db.value("SELECT 1 FROM resources LIMIT 1") ? (number) => this.get(number) : undefined;
  }

  /** Undefined for the general resource. */
  numberFor(source: string): number | undefined {
    return this.#projects.find(({ glob }) => glob.covers(source))?.number;
  }

  get(number: number): ResourceAttributes | undefined {
    if (!this.#known.has(number)) {
      const text = this.#db.value<string>("SELECT attributes FROM resources WHERE id = ?", number);
      this.#known.set(number, text === undefined ? undefined : (JSON.parse(text) as ResourceAttributes));
    }
    return this.#known.get(number);
  }

  /** When the numbers run out, the one that was last configured longest ago is given anew. */
  #numberOf(resource: ResourceAttributes): number {
    const attributes = JSON.stringify(resource);
    const sql = `REPLACE INTO resources VALUES (coalesce(
      (SELECT id FROM resources WHERE attributes = @attributes),
      nullif(coalesce((SELECT max(id) FROM resources), 0) + 1, ${MAX_RESOURCE_NUMBER + 1}),
      (SELECT id FROM resources ORDER BY configured_at LIMIT 1)), @attributes, @now) RETURNING id`;
    return this.#db.value<number>(sql, { attributes, now: Date.now() })!;
  }
}
