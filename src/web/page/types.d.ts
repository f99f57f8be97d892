// The answers that the page reads. `schema/openapi.json` has them whole, before they are presented.

export type Parameters = Record<string, string | number | boolean | null | undefined>;
export type Child = Node | string | number | false | null | undefined | Child[];
export type Strength = "proven" | "likely" | "unknown";
/** Pieces of text, each with its tone. */
export type Line = [string, string][];

/** Where answers come from: the server, or the report's own file. */
export interface Source {
  isLive: boolean;
  get(route: string, parameters: Parameters): Promise<unknown>;
}

export interface Screen {
  title: string;
  body: Child;
}

export interface Refusal {
  message: string;
  hints: string[];
  reason?: string;
}

export interface Id {
  target: string;
  group: string;
  kind: string;
  namespace: string;
  name: string;
}

export interface Diff {
  path: string;
  lines: Line[];
}

export interface Person {
  user: string;
  role?: string;
  acted_as?: string;
  controller?: string;
  tool?: string;
  pod?: string;
}

export interface NamedPerson extends Person {
  strength: Strength;
  evidence: string;
  time: string;
  entry?: string;
  claimed?: string;
}

export interface Authorship {
  person?: NamedPerson;
  candidates?: Person[];
  other_candidates?: boolean;
}

export interface Step extends Authorship {
  event: number;
  time: string;
  resource?: Id | null;
  summary: string;
  strength?: Strength | null;
  file?: string;
  line?: number;
  commit?: string;
  /** Set if the step is what changed in a source's repository. */
  traced?: object;
  message?: string;
  impact?: string;
  origin?: string;
  unexplained?: boolean;
  prior?: boolean;
  /** In a report: it is here only as a cause. */
  outside?: boolean;
  changes?: Diff[];
  stack_resources?: Line[];
  /** In a report: how many more changes it has. */
  left_out?: number;
  notes?: string[];
  because?: Step[];
  after?: Step[];
}

export interface Compacted {
  through: number;
  time: string;
}

export interface Why {
  id: Id;
  holding: Step | null;
  last_change: Step | null;
  last_write: Step | null;
  creation?: Step;
  declared?: Step;
  condition?: Step;
  nodegroup?: string;
  compacted?: Compacted;
}

export interface WhyEvent {
  explanation: Step;
  effects: Step[];
  more: boolean;
  compacted?: Compacted;
}

export interface Field {
  path: string;
  value: string;
}

export interface Row extends Authorship {
  key: string;
  event: number;
  time: string;
  who: string;
  what: string;
  message?: string;
  impact?: string;
  strength?: Strength;
  resource?: Id;
  span: [number, number];
  /** In a report: all that it counts. */
  events?: number[];
  partial?: boolean;
  fight?: { edits: number; repairs: number; since: string; against: { who: string; edits: number }[]; roots: number[] };
  matched?: Field & { resource: Id };
}

export interface Rows {
  rows: Row[];
  last: number;
  read_since?: string;
  more?: boolean;
  note?: string;
  compacted?: Compacted;
}

export interface Effects {
  effects: Step[];
  next?: number;
}

export interface Activity {
  start: string;
  step_seconds: number;
  events: number[];
}

export interface Names {
  namespaces: string[];
  kinds: string[];
  sets: string[];
}

export interface Head {
  seq: number;
  time: string | null;
  history: string;
  redacted: number;
  ingested: boolean;
  needs_activation: boolean;
  daemon: boolean;
  user?: string;
  leadership?: Leadership;
}

export interface Leadership {
  role: "leader" | "standby";
  term: number;
  leader?: string;
  problems?: { kind: string; message: string; hints?: string[] }[];
}

export interface Pause {
  scope: "resource" | "annotation" | "set" | "all";
  event: number;
  since: string;
  until?: string;
  who: string;
  message: string;
}

export interface Status {
  id: Id;
  name: string;
  set: string | null;
  source: { file: string; line: number } | null;
  sync: string;
  message: string;
  hint?: string;
  health: { state: string; detail?: string };
  has_problem: boolean;
  problem?: string;
  notes?: string[];
  pause?: Pause;
  drift?: Diff[];
  added_by_others?: Diff[];
}

export interface FirstOf<T> {
  total: number;
  items: T[];
}

export interface SetSummary {
  name: string;
  targets: string[];
  size: number;
  health: Record<string, number>;
  problems: number;
  paused: number;
  has_hidden_problem?: boolean;
  pause?: Pause;
  last_change: (Authorship & { event: number; time: string; command: string; message?: string }) | null;
}

export interface Machines {
  desired: number | null;
  ready: number | null;
  up_to_date: number | null;
}

export interface Cluster {
  id: Id;
  version: string | null;
  wanted_version: string | null;
  control_plane: Machines;
  workers: Machines;
  rollout: string;
  rollout_detail: string | null;
  out_of_sync: { id: Id; message: string }[];
  updates: string[] | null;
}

export interface Target {
  name: string;
  managed: number;
  problems: number;
  unreadable?: string;
  observed: { kind: string; objects?: number; unreadable?: string }[];
}

export interface SourceStatus {
  name: string;
  state: "synced" | "pending" | "proposed" | "held" | "failed" | "paused";
  follows: string;
  commit: string | null;
  tag?: string;
  committed: string | null;
  checked: string | null;
  error?: { message: string; details?: string[]; hints?: string[] };
  paused?: string;
  settings: { path: string };
}

export interface Overview {
  seq: number;
  problems: FirstOf<Status>;
  waiting: FirstOf<Status>;
  unhealthy: FirstOf<Status>;
  sets: FirstOf<SetSummary>;
  sources: FirstOf<SourceStatus>;
  proposals: Proposal[];
  receivers: { name: string; problem?: string }[];
  clusters: FirstOf<Cluster>;
  targets: Target[];
  audit_logs: { source: string; target: string | null; until: string | null; problem?: string }[];
}

export interface ObjectDetails {
  status: Status;
  declared: boolean;
  exists: boolean;
  difference: Line[] | null;
}

export interface Blame {
  lines: {
    text: string;
    by?: string;
    field?: { path: string; event: number; time: string; unwatched_since: string | null };
  }[];
  deleted: number | null;
  managed_by: string | null;
  redacted: boolean;
}

export interface Version {
  event: number;
  at: number;
  time: string;
  summary: string;
  exists: boolean;
}

export interface Neighbour {
  id: Id;
  through: string;
  recorded: boolean;
}

export interface Report {
  digest: string | null;
  change: number | null;
  restores: { event: number; time: string } | null;
  target: string | null;
  ending: Line[];
  summary: { title: string; lines: [string[], string | null][] }[];
  outages: Line[];
  resources: { id: Id; row: Line; lines: Line[] }[];
  remarks: Line[];
  acts: boolean;
  done: boolean;
  proposal: number | null;
}

export interface Proposal {
  id: number;
  set: string;
  state: "waiting" | "approved" | "rejected" | "superseded";
  digest: string;
  time: string;
  command: string;
  author: string;
  author_proven: boolean;
  message?: string;
  commit?: { id: string; subject: string };
  commits?: { id: string; subject: string; author: string; email: string }[];
  ended?: { event: number; by?: string; message?: string };
}

export interface ProposalDetails {
  proposal: Proposal;
  plan: Report;
  has_hidden: boolean;
  is_own: boolean;
}

/** What a report embeds. The numbers are positions in its lists. */
export interface Embedded {
  rows: { row: Row; effects: [number, Strength][]; sets: string[] }[];
  events: Record<string, number>;
  steps: (Step & { about?: number; changed?: number[]; links?: [number, Strength | null][] })[];
  resources: Id[];
  changes: Diff[];
  compacted?: Compacted;
  scope: { since: string | null; namespace: string | null; target: string | null };
}
