// Opens a page of the brief's `Serve` in the machine's Chrome or Chromium, for a flow that clicks.
// It needs `npm install --no-save playwright-core` in `Setup`. In a script beside this one:
//
//   import { withPage } from "./browser.mjs";
//   await withPage("/inbox", async (page, capture) => {
//     await page.getByRole("button", { name: "Archive" }).click();
//     await capture("archived");
//   });

import { chromium } from "playwright-core";

/**
 * Runs `flow`, and fails if it throws or the page does. `capture` leaves a picture in `$CAPTURES`.
 * @param {string} path
 * @param {(page: import("playwright-core").Page, capture: (name: string) => Promise<unknown>) => Promise<void>} flow
 * @param {{width: number, height: number}} [viewport]
 * @returns {Promise<void>}
 */
export async function withPage(path, flow, viewport = { width: 1280, height: 800 }) {
  const { CAPTURES, LOOP_BROWSER, PORT } = process.env;
  if (!LOOP_BROWSER) throw new Error("Chrome or Chromium was not found: install one, or set `browser`");
  const browser = await chromium.launch({ executablePath: LOOP_BROWSER });
  try {
    const page = await browser.newPage({ viewport, baseURL: `http://localhost:${PORT}` });
    page.setDefaultTimeout(15_000);
    page.on("pageerror", (error) => {
      console.log(`the page threw: ${error.message}`);
      process.exitCode = 1;
    });
    await page.goto(path);
    await flow(page, (name) => page.screenshot({ path: `${CAPTURES ?? "."}/${name}.png`, animations: "disabled" }));
  } finally {
    await browser.close();
  }
}
