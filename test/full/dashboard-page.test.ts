import { afterAll, expect, test } from 'vitest';
import { launchBrowser } from '../support/browser.ts';
import { catalogFiles } from '../support/catalogs.ts';
import { davit, eventually, newNamespace, succeed, writeChart, writeFolder } from '../support/cluster.ts';
import { DashboardPage } from '../support/dashboard-page.ts';

const browser = await launchBrowser();
afterAll(() => browser.close());

const markup = '<img src=x onerror=alert(1)><script>alert(2)</script><a href="javascript:alert(3)">here</a>';
const chart = writeChart({
  'templates/NOTES.txt': '{{ .Values.text }} Log in with {{ .Values.password }}.',
  'templates/all.yaml': `
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ .Values.password | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: page}
data: {text: {{ .Values.text | quote }}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  annotations:
    sandbox.davit.dev/crash-loop: "true"
    sandbox.davit.dev/log: {{ printf "%s refused %s" .Values.text .Values.password | quote }}
spec:
  containers: [{name: web, image: "web:1", envFrom: [{secretRef: {name: login}}]}]
`,
});

const namespace = await newNamespace();
const passwords = ['first-tiller-8841', 'second-keel-2207'];
for (const [index, password] of passwords.entries()) {
  const input = JSON.stringify({ password, text: `${markup} ${index} ${'long'.repeat(60)}` });
  const args = ['upgrade', '--install', 'web', chart, '-n', namespace, '-f', '-', '--description', markup];
  await succeed(davit(args, { input }));
}

test("a chart's and a catalogue's text stays text, and no secret value reaches the browser", async () => {
  const references = [
    { label: 'Script', url: 'javascript:alert(4)' },
    { label: markup, url: 'http://127.0.0.1:9/manual' },
  ];
  const valueDefinitions = {
    constructor: { type: 'text', metadata: { label: markup, description: markup }, targets: [] },
  };
  const entry = { shortDescription: markup, longDescription: markup, iconUrl: 'http://127.0.0.1:9/icon.png' };
  const catalog = writeFolder(catalogFiles({ odd: { 'v1.0.0': { ...entry, references, valueDefinitions } } }));
  const ui = await DashboardPage.open(browser, ['-n', namespace, '--catalog', catalog]);
  const { page, main, dialog } = ui;
  const staysText = async (where, ...texts) => {
    await ui.shows(where, markup, ...texts);
    expect(await where.locator('img, script, a:not([href^="#/"], [href^="http://127.0.0.1:9/"])').count()).toBe(0);
    await ui.audit();
  };
  await ui.follow('web');
  await staysText(main, 'refused');
  const tabs = { Values: 'password:', Notes: 'Log in with', Manifest: 'kind: Secret', History: 'Changed Secret' };
  for (const [tab, text] of Object.entries(tabs)) {
    await ui.follow(tab);
    await staysText(main, text);
  }
  await ui.press('Roll back');
  await staysText(dialog, 'Change Secret login');
  await ui.go('catalogues');
  await ui.follow('odd');
  await staysText(main, 'Links');
  expect(await main.locator('a[target="_blank"]').getAttribute('rel')).toBe('noopener noreferrer');
  expect(await page.getByRole('textbox', { name: markup }).inputValue()).toBe('');

  expect(ui.received).toContain('"type":"snapshot"');
  expect(ui.received).toContain('Log in with');
  for (const password of passwords)
    for (const form of [password, btoa(password)]) expect(ui.received).not.toContain(form);
});

test('the keyboard alone reaches a plan, whose dialog holds the focus and gives it back', async () => {
  const ui = await DashboardPage.open(browser, ['-n', namespace]);
  const { page, dialog } = ui;
  const { keyboard } = page;
  const focused = () =>
    page.evaluate(() => {
      const element = document.activeElement;
      const isRinged = [null, '::after'].some((part) => getComputedStyle(element, part).outlineStyle === 'solid');
      const name = element.getAttribute('aria-label') ?? element.textContent;
      return { name, isRinged, isInDialog: element.closest('dialog') !== null };
    });
  const tabThrough = async (...names) => {
    for (const name of names) {
      await keyboard.press('Tab');
      expect(await focused()).toMatchObject({ name, isRinged: true });
    }
  };
  await ui.lists('web');
  await tabThrough('Skip to the content', 'Overview', 'Catalogues', 'Add-ons', 'Apps', 'Activity', 'System theme');
  await ui.main.focus();
  await keyboard.type('/web');
  expect(await page.getByRole('searchbox').inputValue()).toBe('web');
  await tabThrough('Kind', 'Namespace', 'web');
  await keyboard.press('Enter');
  await ui.shows(ui.main, 'Helm release in', 'Objects');
  expect(await page.title()).toBe('web · Davit');
  await tabThrough('Overview', namespace, 'Roll back');
  await keyboard.press('Enter');
  await ui.shows(dialog, 'This is the plan');

  for (const key of ['Shift+Tab', 'Tab']) {
    const seen = [];
    for (let turn = 0; turn < 12; turn++) {
      await keyboard.press(key);
      seen.push(await focused());
    }
    expect(seen.filter(({ isInDialog, isRinged }) => !isInDialog || !isRinged)).toEqual([]);
    expect(seen.map(({ name }) => name)).toEqual(expect.arrayContaining(['Close', 'Cancel', 'Roll back']));
  }
  await keyboard.press('Escape');
  await dialog.waitFor({ state: 'detached' });
  expect(await focused()).toEqual({ name: 'Roll back', isRinged: true, isInDialog: false });
});

test("the theme is the system's until one is chosen, and the choice is kept", async () => {
  const { page } = await DashboardPage.open(browser, ['-n', namespace], { colorScheme: 'dark' });
  const isDark = () =>
    page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.documentElement).backgroundColor)[0]) < 128);
  expect(await isDark()).toBe(true);
  await page.getByRole('radio', { name: 'Light theme' }).check();
  await page.reload();
  expect(await isDark()).toBe(false);
  await page.getByRole('radio', { name: 'System theme' }).check();
  expect(await isDark()).toBe(true);
});

test('the page says when it loads, finds nothing, has a wrong token or loses its connection, and recovers', async () => {
  const ui = await DashboardPage.open(browser, ['-n', namespace]);
  const { page, main } = ui;
  ui.expectedErrors = /status of 40[14]|net::ERR_/;
  await ui.lists('web');
  const empties = {
    apps: 'No apps yet',
    addons: 'No add-ons yet',
    catalogues: 'No catalogues yet',
    activity: 'No activity yet',
    [`helm/${namespace}/gone`]: 'gone is not in',
    [`stack/${namespace}/lost`]: 'lost is not in',
    '%E0%A4%A': 'There is no such page',
  };
  for (const [path, text] of Object.entries(empties)) {
    await ui.go(path);
    await ui.shows(main, text);
  }

  const held = new Promise((resolve) => void page.route('**/api/release/revision?*', resolve, { times: 1 }));
  await ui.go(`helm/${namespace}/web/notes`);
  await ui.shows(main, 'Loading the notes');
  await (await held).abort();
  await ui.shows(main, 'Could not load the notes');
  await ui.audit();
  await ui.press('Try again');
  await ui.shows(main, 'Log in with');

  await page.goto(`${ui.url.origin}/#token=wrong`);
  await ui.shows(main, 'This page needs its token');
  expect(await page.evaluate(() => localStorage.getItem('davit.token'))).toBeNull();
  await ui.audit();
  await page.route('**/api/live', (route) => route.abort());
  await page.goto(ui.url.href);
  await ui.shows(main, 'The connection to Davit is lost');
  expect(await main.innerText()).not.toContain('Nothing is deployed');
  await page.unroute('**/api/live');
  await ui.lists('web');

  // A hidden tab lets go, and comes back with the token of its own run, whatever another tab has stored since.
  const setHidden = (value) =>
    page.evaluate((hidden) => {
      Object.defineProperty(document, 'hidden', { value: hidden, configurable: true });
      localStorage.setItem('davit.token', 'of-a-later-run');
      document.dispatchEvent(new Event('visibilitychange'));
    }, value);
  await Promise.all([page.waitForEvent('requestfailed'), setHidden(true)]);
  const [stream] = await Promise.all([page.waitForResponse('**/api/live'), setHidden(false)]);
  expect(stream.status()).toBe(200);

  ui.process.child.kill('SIGTERM');
  await ui.shows(main, 'The connection to Davit is lost', 'may be out of date');
  await eventually(async () => expect(await page.getByRole('banner').innerText()).toContain('Offline'));
  await ui.lists('web');
  await ui.audit();
});
