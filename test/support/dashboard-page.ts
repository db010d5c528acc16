import type { Browser, BrowserContextOptions, Locator, Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { eventually, type RunOptions, startDavit } from './cluster.ts';
import type { Started } from './process.ts';

/** Runs in the page, before its own scripts: reports policy violations, and every byte that `fetch` receives. */
function listenIn() {
  addEventListener('securitypolicyviolation', (event) => console.error(`policy: ${event.violatedDirective}`));
  const fetch = window.fetch.bind(window);
  window.fetch = async (...request) => {
    const response = await fetch(...request);
    const text = response.clone().body.pipeThrough(new TextDecoderStream());
    text.pipeTo(new WritableStream({ write: (chunk) => window.noteReceived(chunk) })).catch(() => {});
    return response;
  };
}

/** Runs in the page: the visible texts whose contrast with their ground is under 4.5. */
function faintTexts() {
  const canvas = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) =>
      byte <= 10 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const groundsOf = (element) =>
    element ? [...groundsOf(element.parentElement), getComputedStyle(element).backgroundColor] : [];
  return [...document.querySelectorAll('#app *')]
    .filter((element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim()))
    .filter((element) => element.checkVisibility() && !element.closest('[aria-disabled="true"]'))
    .filter((element) => {
      const ratio = luminance([getComputedStyle(element).color]) / luminance(groundsOf(element));
      return Math.max(ratio, 1 / ratio) < 4.5;
    })
    .map((element) => element.textContent);
}

/** A `davit ui` of a test's own, open in a browser. The test fails if the page errs, or asks another host for anything. */
export class DashboardPage {
  readonly page: Page;
  readonly process: Started;
  readonly url: URL;
  readonly dialog: Locator;
  readonly main: Locator;
  /** All that the page has fetched, the live stream included. */
  received = '';
  /** Chromium logs each refused or broken request. A test that causes some says which. */
  expectedErrors: RegExp | undefined;

  private constructor(page: Page, started: Started) {
    this.page = page;
    this.process = started;
    this.url = new URL(started.output.stdout.trim());
    this.dialog = page.getByRole('dialog');
    this.main = page.getByRole('main');
  }

  static async open(browser: Browser, args: string[], options: BrowserContextOptions & RunOptions = {}) {
    const { kubeconfig, ...screen } = options;
    const started = startDavit(['ui', '--no-open', ...args], { kubeconfig });
    const context = await browser.newContext({ reducedMotion: 'reduce', ...screen });
    context.setDefaultTimeout(30_000);
    const page = await context.newPage();
    await eventually(() => expect(started.output.stdout, started.output.stderr).toMatch(/\n$/));
    const ui = new DashboardPage(page, started);

    const faults: string[] = [];
    page.on('console', (message) => faults.push(message.text()));
    page.on('pageerror', (error) => faults.push(String(error)));
    context.on('request', (request) => {
      if (new URL(request.url()).origin !== ui.url.origin) faults.push(`asked for ${request.url()}`);
    });
    await page.exposeFunction('noteReceived', (chunk: string) => {
      ui.received += chunk;
    });
    await page.addInitScript(listenIn);
    onTestFinished(async () => {
      await context.close();
      started.child.kill('SIGTERM');
      expect(faults.filter((fault) => !ui.expectedErrors?.test(fault))).toEqual([]);
    });
    await page.goto(ui.url.href);
    return ui;
  }

  async go(path: string): Promise<void> {
    await this.page.goto(`${this.url.origin}/#/${path}`);
  }

  follow(name: string, within = this.main): Promise<void> {
    return within.getByRole('link', { name, exact: true }).click();
  }

  press(name: string, within = this.main): Promise<void> {
    return within.getByRole('button', { name, exact: true }).click();
  }

  /** Waits until the element's text, with its white space folded, has all of these. */
  shows(where: Locator, ...texts: string[]): Promise<void> {
    return eventually(async () => {
      const shown = (await where.innerText()).replace(/\s+/g, ' ');
      for (const text of texts) expect(shown).toContain(text);
    });
  }

  /** Waits until the table has these rows, in this order. */
  lists(...names: string[]): Promise<void> {
    return eventually(async () => expect(await this.page.locator('.rows tbody a').allTextContents()).toEqual(names));
  }

  /** Waits until the graph's nodes are in these states. */
  draws(states: Record<string, string>): Promise<void> {
    return eventually(async () => {
      const drawn = await this.page
        .locator('.node')
        .evaluateAll((nodes) => nodes.map((node) => [node.querySelector('strong').textContent, node.dataset.state]));
      expect(Object.fromEntries(drawn)).toEqual(states);
    });
  }

  /** Accepts the plan in the dialog, waits for its success, and closes the dialog. */
  async accept(button: string): Promise<void> {
    await this.press(button, this.dialog);
    await this.dialog.getByRole('button', { name: 'Done' }).waitFor();
    expect(await this.dialog.getByRole('alert').innerText()).toMatch(/^Done/);
    await this.press('Done', this.dialog);
  }

  /** What holds on every page: it fits 360 px, its controls have names, and its text can be read in both themes. */
  async audit(): Promise<void> {
    const { page } = this;
    await page.locator('.loading').first().waitFor({ state: 'detached' });
    expect(await page.locator('body').ariaSnapshot()).not.toMatch(
      /- (button|link|textbox|searchbox|combobox|checkbox|switch|radio|dialog)( \[.*\])?:?$/m,
    );
    for (const colorScheme of ['dark', 'light'] as const) {
      await page.emulateMedia({ colorScheme });
      expect(await page.evaluate(faintTexts), colorScheme).toEqual([]);
    }
    const size = page.viewportSize();
    await page.setViewportSize({ width: 360, height: 740 });
    const cutOff = await page
      .locator('html, .card, .dialog-body')
      .evaluateAll((boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.innerText));
    expect(cutOff).toEqual([]);
    await page.setViewportSize(size);
  }
}
