export { DavitError } from './base/error.ts';
export type { Json, JsonObject } from './base/json.ts';
export type { PostRender } from './chart/post-render/types.ts';
export type { Chart, ChartMetadata, Hook, LookupQuery, ManifestDocument, Rendered } from './chart/types.ts';
export type { Failure, Outcome, ProgressEvent } from './graph/converge.ts';
export { type AppSummary, listApps } from './kinds/app/status.ts';
export type { DeclaredResult as RunResult, ResourceOutcome } from './kinds/declared.ts';
export type { Kube, ObjectRef } from './kube/types.ts';
export { type LoadChartOptions, loadChart, type RenderChartOptions, render } from './library/charts.ts';
export {
  apply,
  type ConnectOptions,
  connect,
  type PlanOptions,
  plan,
  type Resources,
  RunError,
  type RunOptions,
  remove,
} from './library/resources.ts';
export type { FieldChange, ObjectPlan, ReleasePlan } from './release/plan.ts';
export type { ObjectChange, ReleaseResult } from './release/types.ts';
export type { ChartSource, SourceCredentials } from './source/types.ts';
export type { ResourceInput } from './spec/resources.ts';
