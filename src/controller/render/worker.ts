import { parentPort } from 'node:worker_threads';
import { chartFromFiles } from '../../chart/load.ts';
import type { Chart } from '../../chart/types.ts';
import { DavitError, messageOf } from '../../base/error.ts';
import { runRenderJob } from '../../release/render/job.ts';
import type { RenderReply, RenderRequest } from './pool.ts';

const charts = new Map<string, Chart>();

function answer({ digest, files, forget, job }: RenderRequest): RenderReply {
  try {
    for (const old of forget) charts.delete(old);
    if (files) {
      // A Buffer arrives as a plain Uint8Array.
      const restored = files.map(({ name, data }) => ({
        name,
        data: Buffer.from(data.buffer, data.byteOffset, data.length),
      }));
      charts.set(digest, chartFromFiles(restored));
    }
    return { outcome: runRenderJob({ ...job, chart: charts.get(digest) as Chart }) };
  } catch (error) {
    const known = error instanceof DavitError ? error : undefined;
    return { failure: { code: known?.code ?? 'internal', message: messageOf(error), hint: known?.hint } };
  }
}

parentPort?.on('message', (request: RenderRequest) => parentPort?.postMessage(answer(request)));
