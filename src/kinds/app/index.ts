export { convergeApp } from './converge.ts';
export { appNode } from './nodes.ts';
export { offlineNodes } from './offline.ts';
export { operate } from './operate.ts';
export { neededFirst, removedAfter } from './order.ts';
export { planApp, planning, planUninstallApp } from './plan.ts';
export { readAppRecord } from './record.ts';
export { uninstallApp } from './uninstall.ts';
