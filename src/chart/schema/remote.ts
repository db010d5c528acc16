import { DavitError } from '../../base/error.ts';
import { RemoteSchemaError } from './document.ts';

const MAX_DOCUMENTS = 100;

/** Runs a render again and again, each time with one more of the documents that its schemas refer to by URL. */
export async function withRemoteSchemas<T>(
  render: (remoteSchemas: ReadonlyMap<string, Buffer>) => T | Promise<T>,
  download: (url: string) => Promise<Buffer>,
): Promise<T> {
  const documents = new Map<string, Buffer>();
  while (documents.size <= MAX_DOCUMENTS) {
    try {
      return await render(documents);
    } catch (error) {
      if (!(error instanceof RemoteSchemaError) || documents.has(error.url)) throw error;
      documents.set(error.url, await download(error.url));
    }
  }
  throw new DavitError('chart-limit', `the values schema passed the limit of ${MAX_DOCUMENTS} remote documents`);
}
