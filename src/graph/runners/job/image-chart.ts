import type { Chart } from '../../../chart/types.ts';
import { sha256 } from '../../../source/digest.ts';

/** Stands for a chart that only the Job can read. As with a pod, the image's name says whether anything has changed. */
export function chartInImage({ image, path }: { image: string; path: string }): Chart {
  return {
    metadata: { apiVersion: 'v2', name: path, version: image },
    lock: undefined,
    values: {},
    schema: undefined,
    templates: [],
    files: [],
    subcharts: [],
    raw: [],
    digest: sha256(`${image}\0${path}`),
  };
}
