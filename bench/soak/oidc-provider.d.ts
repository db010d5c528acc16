// The package has no types. This is what the soak uses of it.
declare module 'oidc-provider' {
  import type { RequestListener } from 'node:http';

  export interface Client {
    clientId: string;
    clientName: string;
    clientSecret: string;
    redirectUris: string[];
  }

  export default class Provider {
    constructor(issuer: string, configuration: object);
    callback(): RequestListener;
    on(event: string, listener: (context: unknown, client: Client) => void): void;
  }
}
