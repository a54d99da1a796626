/** Which files are checks, for the gates that `reach` has followed at the base. */
import { posix } from 'node:path';
import { programOf, resolve } from './calls.ts';
import type { Checks, Ecosystem, Mixed } from './ecosystem.ts';
import { foldersOf, inSourceFolder, isCode, namedAsCheck, namedAsData, namedAsTest } from './paths.ts';
import { isUtility, type Reach } from './reach.ts';
import { referencesOf } from './references.ts';

export type Role = 'test' | 'data' | 'settings' | 'script';

/** The keys under which settings name a file to load. Under others, such as `include`, they name the source. */
const LOADS =
  /setup|teardown|extend|preset|plugin|environment|reporter|runner|transform|resolver|serializer|sequencer|processor|loader|config|^(require|file|path|projects?|addopts)$/i;
const IMPORTS = /^(import|from|require)$/;

export class CheckFiles {
  /** Whether a gate may run tests. One that only lints or greps has them as its subject. */
  readonly runsTests: boolean;
  private readonly active: Checks[];
  private readonly settings: RegExp[];
  private readonly mixed: Mixed[];
  private readonly loaded = new Set<string>();
  private readonly searched = new Set<string>();

  constructor(
    readonly reach: Reach,
    private readonly ecosystems: Ecosystem[],
    private readonly dir: string,
  ) {
    const blind = reach.unknown.length > 0;
    const may = (tool?: RegExp) => !tool || blind || reach.names(tool);
    const programs = [...new Set(reach.calls.filter((call) => !isUtility(call)).map(programOf))];
    this.active = ecosystems.flatMap(({ checks, programs: own }) =>
      checks && (blind || !own || programs.some((name) => own.test(name))) ? checks : [],
    );
    this.settings = this.active.flatMap(({ settings }) =>
      settings.flatMap(([files, readBy]) => (may(readBy) ? files : [])),
    );
    this.mixed = this.active.flatMap(({ mixed = [] }) =>
      mixed.filter(({ readBy }) => !readBy || reach.names(readBy)),
    );
    this.runsTests =
      blind ||
      reach.scripts.size + reach.subjects.size > 0 ||
      this.active.some(({ runners }) => runners && reach.names(runners));
    for (const [path, role] of reach.named) if (role === 'settings') this.load(path);
    for (const folder of reach.folders) this.search(folder);
  }

  /** The folder in which the gates run says nothing of what it holds. */
  inProject(path: string): string {
    return path.startsWith(`${this.dir}/`) ? path.slice(this.dir.length + 1) : path;
  }

  /** By its name alone, whatever the gates run. */
  nameOf(path: string): 'test' | 'data' | undefined {
    const name = this.inProject(path);
    if (namedAsData(name)) return 'data';
    if (!namedAsTest(name) && !this.ecosystems.some(({ checks }) => checks?.tests?.test(name)))
      return undefined;
    return isCode(name) || /\.(bats|feature)$/.test(name) ? 'test' : 'data';
  }

  /** Undefined for the work, and for a mixed file. */
  roleOf(path: string): Role | undefined {
    if (this.settings.some((files) => files.test(path))) return 'settings';
    const named = this.runsTests ? this.nameOf(path) : undefined;
    if (named) return named;
    if (this.reach.scripts.has(path)) return 'script';
    if (this.mixedOf(path)?.role === 'settings') return undefined;
    for (const folder of foldersOf(path)) this.search(folder);
    return this.loaded.has(path) ? 'settings' : this.reach.named.get(path);
  }

  mixedOf(path: string): Mixed | undefined {
    return this.mixed.find(({ files, when }) => files.test(path) && when?.(path, this.reach) !== false);
  }

  shadows(path: string): boolean {
    const { files } = this.reach;
    // An import without an extension would find it before the helper or the fixture of that name.
    const stem = /^(.*?)(\/index|\/__init__)?\.([cm]?[jt]sx?|py)$/s.exec(path)?.[1];
    const endings = ['.js', '.ts', '.json', '.py', '/index.js', '/index.ts', '/__init__.py'];
    if (this.runsTests && this.nameOf(path) && stem && endings.some((ending) => files.kind(stem + ending)))
      return true;
    return this.active.some(({ shadows }) => shadows?.(path, files, this.reach));
  }

  /** The ecosystem that would lock `path` or whose lock it is. */
  lockerOf(path: string): Checks | undefined {
    return this.active.find(
      ({ locks, mixed }) =>
        locks && [locks, ...(mixed ?? []).map(({ files }) => files)].some((files) => files.test(path)),
    );
  }

  isManifest(path: string): boolean {
    return this.ecosystems.some(({ checks }) => checks?.manifest?.test(path));
  }

  private search(folder: string): void {
    if (this.searched.has(folder)) return;
    this.searched.add(folder);
    const { files } = this.reach;
    for (const path of files.list(folder).map((name) => resolve(folder, name))) {
      if (this.settings.some((each) => each.test(path)) && !path.endsWith('ignore')) this.load(path);
      const mixed = this.mixedOf(path);
      if (mixed?.role !== 'settings' || this.lockerOf(path)?.locks?.test(path)) continue;
      try {
        // Laid back over nothing, a mixed file is its checks alone.
        const context = { path, base: files, reach: this.reach, relock: false };
        this.loadNamed(
          path,
          mixed.layBack(files.read(path) ?? '', '', context).text.replace(/"scripts": ?\{[^}]*\}/, ''),
        );
      } catch {}
    }
  }

  private load(path: string): void {
    const { files } = this.reach;
    if (this.loaded.has(path) || files.kind(path) !== 'file') return;
    this.loaded.add(path).add(files.real(path));
    this.loadNamed(path);
  }

  /** A file that sets tests up imports the program too, so there only a name tells a check. */
  private loadNamed(path: string, text?: string): void {
    const isConfig =
      /config|rc\b/.test(posix.basename(path)) ||
      !isCode(path) ||
      /\b(rules|test): ?\{/.test(this.reach.files.read(path) ?? '');
    for (const { path: other, key } of referencesOf(this.reach.files, path, text)) {
      const imported = IMPORTS.test(key) && isCode(path);
      const helps = namedAsCheck(other) || /setup|matchers|mock|fixture|plugin/i.test(posix.basename(other));
      const loads = imported
        ? !inSourceFolder(other) && (isConfig || helps)
        : LOADS.test(key) &&
          (isConfig || /plugin/.test(key)) &&
          !(/^(file|path)$/.test(key) && inSourceFolder(other));
      if ((loads || (IMPORTS.test(key) && !isCode(path))) && !this.isManifest(other)) this.load(other);
    }
  }
}
