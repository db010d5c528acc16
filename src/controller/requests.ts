export * from '../kinds/requests.ts';
