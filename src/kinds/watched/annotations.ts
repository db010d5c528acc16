import { tryParseDuration } from '../../base/duration.ts';
import { DavitError } from '../../base/error.ts';
import type { KubeObject } from '../../kube/types.ts';
import { apiGroup } from '../../spec/fields.ts';

const sdkPrefix = 'helm.sdk.operatorframework.io';

/** Operator SDK's finalizer, and the name that it had before version 1. */
export const sdkFinalizers = [`${sdkPrefix}/uninstall-release`, 'uninstall-helm-release'];

export const annotationNames = {
  period: `${sdkPrefix}/reconcile-period`,
  uninstallWait: `${sdkPrefix}/uninstall-wait`,
  deleteData: `${apiGroup}/delete-data`,
  recreate: `${apiGroup}/recreate`,
  sdkOverrides: `${apiGroup}/sdk-overrides`,
};

/** What a watched resource asks for beside its values. */
export interface Wishes {
  /** Undefined if the annotation is absent, zero or invalid. */
  periodMs: number | undefined;
  /** Why the resource cannot be deployed. It can still be deleted. */
  fault: DavitError | undefined;
  uninstallWait: boolean;
  deleteData: boolean;
  recreate: string[];
  sdkOverrides: boolean;
}

export function wishesOf({ metadata }: KubeObject): Wishes {
  const text = (name: keyof typeof annotationNames): string => metadata.annotations?.[annotationNames[name]] ?? '';
  const isOn = (name: keyof typeof annotationNames): boolean => /^(1|t|T|true|True|TRUE)$/.test(text(name));
  const periodMs = tryParseDuration(text('period') || '0') ?? -1;
  const problem = `the annotation ${annotationNames.period} must be a duration, such as 30s or 5m`;
  return {
    periodMs: periodMs > 0 ? periodMs : undefined,
    fault: periodMs < 0 ? new DavitError('invalid-resource', problem) : undefined,
    uninstallWait: isOn('uninstallWait'),
    deleteData: isOn('deleteData'),
    recreate: text('recreate').match(/[^\s,]+/g) ?? [],
    sdkOverrides: isOn('sdkOverrides'),
  };
}

export function hasSdkFinalizer({ metadata }: KubeObject): boolean {
  return sdkFinalizers.some((name) => metadata.finalizers?.includes(name));
}
