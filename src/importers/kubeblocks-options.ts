import type { ReleaseFields } from '../spec/release.ts';
import type { Place } from './foreign-object.ts';

interface InstallOptions {
  /** Of a chart in a registry. Helm ignores it for an archive. */
  version?: string;
  chart: Partial<Pick<ReleaseFields['chart'], 'plainHttp' | 'passCredentials'>>;
  fields: Partial<Omit<ReleaseFields, 'chart'>>;
}

/** Helm's switches, by the field that each sets. */
const switches = new Map([
  ['wait', 'wait'],
  ['atomic', 'rollbackOnFailure'],
  ['rollback-on-failure', 'rollbackOnFailure'],
  ['no-hooks', 'skipHooks'],
  ['skip-crds', 'skipCrds'],
  ['skip-schema-validation', 'skipSchemaValidation'],
  ['take-ownership', 'takeOwnership'],
] as const);
const chartSwitches = new Map([
  ['plain-http', 'plainHttp'],
  ['pass-credentials', 'passCredentials'],
] as const);
/** What Davit always does, or what changes only Helm's output. */
const implied = ['install', 'create-namespace', 'cleanup-on-fail', 'wait-for-jobs', 'debug'];

/** KubeBlocks hands these to Helm as flags, whatever they are. Here each has its field, or is refused. */
export function convertInstallOptions(options: Record<string, string | null>, place: Place): InstallOptions {
  const converted: InstallOptions = { chart: {}, fields: {} };
  for (const [flag, given] of Object.entries(options)) {
    const value = given ?? '';
    const [field, chartField] = [switches.get(flag as never), chartSwitches.get(flag as never)];
    const isOn = value !== 'false';
    if ((field ?? chartField) && !['', 'true', 'false'].includes(value))
      place.at(flag).fault('must be empty, "true" or "false"');
    else if (field) converted.fields[field] = isOn;
    else if (chartField) converted.chart[chartField] = isOn;
    else if (flag === 'version') converted.version = value || undefined;
    else if (flag === 'timeout') converted.fields.timeout = value;
    else if (flag === 'history-max')
      converted.fields.historyLimit = /^\d+$/.test(value)
        ? Number(value)
        : place.at(flag).fault('must be a whole number');
    else if (!implied.includes(flag) || !isOn)
      place.at(flag).refuse('remove it; a login goes in chart.secretRef, and values in installValues');
  }
  return converted;
}
