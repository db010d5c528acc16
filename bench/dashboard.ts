import assert from 'node:assert/strict';
import { once } from 'node:events';
import type { Browser, Page } from 'playwright-core';
import { launchBrowser } from '../test/support/browser.ts';
import { seedRecords } from './list.ts';
import { units } from './objects.ts';
import { counted, type Figure, type Measured, type SuiteOptions, seconds, type Table } from './support/figures.ts';
import { Samples } from './support/timing.ts';
import { secondsOf, usageIn, type Workbench, withWorkbench } from './support/workbench.ts';

const targetSeconds = 2;

/** Starts `davit ui` and opens its address in a tab with nothing cached. `work` is given its start, and a reading of its CPU time. */
async function inDashboard(
  bench: Workbench,
  browser: Browser,
  work: (page: Page, startedAt: number, cpuSeconds: () => number) => Promise<void>,
): Promise<void> {
  const page = await browser.newPage();
  const startedAt = performance.now();
  const ui = bench.startDavit(['ui']);
  try {
    await Promise.race([once(ui.child.stdout, 'data'), ui.result]);
    assert.match(ui.output.stdout, /^http:/, ui.output.stderr);
    await page.goto(ui.output.stdout.trim(), { waitUntil: 'commit' });
    await work(page, startedAt, () => usageIn(`/proc/${ui.child.pid}`).cpuSeconds);
  } finally {
    await page.close();
    ui.child.kill('SIGINT');
    await ui.result;
  }
}

/** Looks at each frame, where a locator would back off to every half second. */
async function shown(page: Page, selector: string, text = ''): Promise<void> {
  const isThere = `[...document.querySelectorAll(${JSON.stringify(selector)})].some((one) => one.textContent.includes(${JSON.stringify(text)}))`;
  await page.evaluate(`new Promise((resolve, reject) => {
    const look = () => (${isThere} ? resolve() : requestAnimationFrame(look));
    setTimeout(() => reject(new Error(document.body.innerText)), 60000);
    look();
  })`);
}

function figuresOf(samples: Samples, name: string): Figure[] {
  return [name, `${name} CPU`].map((one) => seconds(samples.median(one)));
}

async function timeOverview(bench: Workbench, browser: Browser, count: number, rounds: number): Promise<Table> {
  await seedRecords(bench, count);
  const samples = new Samples();
  // The first run of a command on a machine also writes its code cache.
  for (let round = 0; round <= rounds; round++) {
    await inDashboard(bench, browser, async (page, startedAt, cpuSeconds) => {
      const note = (name: string): void => {
        if (round === 0) return;
        samples.add(name, (performance.now() - startedAt) / 1000);
        samples.add(`${name} CPU`, cpuSeconds());
      };
      await shown(page, '[role=status].count', `${counted(count)} items`);
      await shown(page, 'table.rows tbody tr');
      note('usable');
      await shown(page, 'table.rows tbody tr', 'starter');
      note('charts');
      const search = async (): Promise<void> => {
        await page.getByRole('searchbox').fill(`web-${count - 1}`);
        await shown(page, '[role=status].count', `1 of ${counted(count)}`);
      };
      samples.add('search', await secondsOf(search));
    });
  }
  const usable = samples.median('usable');
  return {
    header: [
      `The overview, ${counted(count)} releases of 5 revisions`,
      'Time',
      "Davit's CPU",
      `Under ${targetSeconds} s`,
    ],
    rows: [
      [
        'From `davit ui` until every release is listed',
        ...figuresOf(samples, 'usable'),
        usable < targetSeconds ? 'yes' : 'NO',
      ],
      ['Until their charts are shown too', ...figuresOf(samples, 'charts'), ''],
      ['A search', seconds(samples.median('search')), '', ''],
    ],
  };
}

async function timeRelease(bench: Workbench, browser: Browser, count: number, rounds: number): Promise<Table> {
  const chart = bench.writeFolder('many', {
    'Chart.yaml': 'apiVersion: v2\nname: many\nversion: 1.0.0\n',
    'templates/units.yaml': units,
  });
  for (const edition of ['first', 'second'])
    await bench.davit([
      'upgrade',
      '--install',
      'many',
      chart,
      '-n',
      'default',
      '--set',
      `units=${count / 5},edition=${edition}`,
    ]);
  const tabs = {
    'Objects and their health': ['', 'table.objects tbody tr', 'unit-'],
    'The diff of two revisions that differ in every object': ['/history', 'main', 'edition: second'],
    Drift: ['/drift', 'main', 'No drift'],
  } as const;
  const samples = new Samples();
  for (let round = 0; round < rounds; round++) {
    await inDashboard(bench, browser, async (page, _, cpuSeconds) => {
      await shown(page, 'table.rows tbody tr', 'many');
      for (const [title, [tab, selector, text]] of Object.entries(tabs)) {
        const open = async (): Promise<void> => {
          await page.evaluate(`location.hash = '#/helm/default/many${tab}'`);
          await shown(page, selector, text);
        };
        const before = cpuSeconds();
        samples.add(title, await secondsOf(open));
        samples.add(`${title} CPU`, cpuSeconds() - before);
      }
    });
  }
  return {
    header: [`The page of a release of ${counted(count)} objects`, 'Time', "Davit's CPU"],
    rows: Object.keys(tabs).map((title) => [title, ...figuresOf(samples, title)]),
  };
}

/** In Chromium, which is running already. */
export async function benchDashboard({ sized, repeats }: SuiteOptions): Promise<Measured> {
  const browser = await launchBrowser();
  try {
    const overview = await withWorkbench((bench) => timeOverview(bench, browser, sized(1000), repeats(5)));
    const release = await withWorkbench((bench) => timeRelease(bench, browser, sized(2000), repeats(3)));
    return { tables: [overview, release] };
  } finally {
    await browser.close();
  }
}
