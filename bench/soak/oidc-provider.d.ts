// The package has no types. This is what the soak uses of it.
declare module 'oidc-provider' {
  import type { RequestListener } from 'node:http';

  export interface Client {
    client_id: string;
    client_name: string;
    client_secret: string;
    redirect_uris: string[];
  }

  export default class Provider {
    constructor(issuer: string, configuration: object);
    callback(): RequestListener;
    on(event: string, listener: (context: { body: Client }, client: { clientId: string }) => void): void;
  }
}
