// What became of an order. It travels as the container's termination message, which takes no rights to write.
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib';
import type { ErrorDetails } from '../../../base/error.ts';
import type { ReleaseResult } from '../../../release/types.ts';

/** The kubelet cuts a message at 4096 bytes. */
const longest = 4000;
const prefix = 'davit:';

interface JobFailure extends Pick<ErrorDetails, 'hint'> {
  code: string;
  message: string;
}

/** Its texts have passed a run's mask. */
export type JobReport = { result: ReleaseResult } | { failure: JobFailure };

function firstHalf<T>(items: readonly T[]): T[] {
  return items.slice(0, items.length >> 1);
}

function shortened(report: JobReport): JobReport {
  if ('failure' in report) {
    const { message, hint } = report.failure;
    const cut = `${message.slice(0, message.length >> 1)} [...]`;
    return { failure: { ...report.failure, message: cut, hint: hint?.slice(0, 1000) } };
  }
  const { objects, warnings } = report.result;
  const notice = "this result is cut short; the Job's log has all of it";
  const others = warnings.filter((warning) => warning !== notice);
  // What was kept is what the user may still have to delete.
  const ranked = objects.toSorted((a, b) => Number(b.change === 'kept') - Number(a.change === 'kept'));
  return { result: { ...report.result, objects: firstHalf(ranked), warnings: [...firstHalf(others), notice] } };
}

export function encodeReport(report: JobReport): string {
  const text = prefix + brotliCompressSync(JSON.stringify(report)).toString('base64');
  return text.length <= longest ? text : encodeReport(shortened(report));
}

/** Undefined for any other message, such as one of the container runtime's. */
export function decodeReport(text: string | undefined): JobReport | undefined {
  if (!text?.startsWith(prefix)) return undefined;
  try {
    const packed = Buffer.from(text.slice(prefix.length), 'base64');
    return JSON.parse(brotliDecompressSync(packed, { maxOutputLength: 2 ** 24 }).toString()) as JobReport;
  } catch {
    return undefined;
  }
}
