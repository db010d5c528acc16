import { benchApps } from './apps.ts';
import { benchCatalog } from './catalog.ts';
import { benchCharts } from './charts.ts';
import { benchController, benchControllerGrowth, benchRecovery } from './controller.ts';
import { benchDashboard } from './dashboard.ts';
import { benchFleet } from './fleet.ts';
import { benchList } from './list.ts';
import { benchObjects } from './objects.ts';
import { benchPackages } from './packages.ts';
import { benchRelease } from './release.ts';
import { benchRender } from './render.ts';
import { benchRenderGrowth } from './render-growth.ts';
import { benchStack } from './stack.ts';
import type { Measured, SuiteOptions } from './support/figures.ts';

export type Suite = (options: SuiteOptions) => Promise<Measured>;

/** Those with targets come first, in the order of the page's table. */
export const suites: Record<string, Suite> = {
  fleet: benchFleet,
  charts: benchCharts,
  release: benchRelease,
  list: benchList,
  render: benchRender,
  controller: benchController,
  recovery: benchRecovery,
  stack: benchStack,
  catalog: benchCatalog,
  packages: benchPackages,
  apps: benchApps,
  objects: benchObjects,
  dashboard: benchDashboard,
  'controller-growth': benchControllerGrowth,
  'render-growth': benchRenderGrowth,
};
