// Opens reports in headless Chromium. GREYFIT names the program, and CHROMIUM the browser if it is not on the PATH.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const GREYFIT = process.env.GREYFIT ?? fileURLToPath(new URL("../../target/release/greyfit", import.meta.url));
const MARKUP = "</script><img src=x onerror=alert(1)><!--";
const MODEL = `model Lag "${MARKUP}"
  parameter Real gain(unit = "K") = 1 "${MARKUP}", tau(unit = "s", min = 1) = 500;
  input Real u "${MARKUP}";
  output Real y(unit = "K") "${MARKUP}";
equation
  tau*der(y) = gain*u - y;
end Lag;
`;

const folder = mkdtempSync(join(tmpdir(), "greyfit-"));
let browser;

before(async () => {
  const name = process.env.CHROMIUM ?? "chromium";
  const executablePath = [...process.env.PATH.split(delimiter).map((path) => join(path, name)), name].find(existsSync);
  assert.ok(executablePath, `${name} is not on the PATH`);
  const args = ["--disable-gpu", "--disable-quic"];
  browser = await chromium.launch({ executablePath, args, chromiumSandbox: process.getuid?.() !== 0 });
});

after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

// Fits a lag's exact response, with a little noise, at a row a minute from 1 March 2024.
function report(rows, input = (row) => 1 + (Math.floor(row / 60) % 3)) {
  const lines = ["time,u,y"];
  for (let row = 0, y = 0, seed = 1; row < rows; row++) {
    seed = (seed * 16807) % 2147483647;
    const date = new Date(Date.UTC(2024, 2, 1, 0, row)).toISOString();
    lines.push(`${date},${input(row)},${(y + 0.1 * (seed / 2147483647 - 0.5)).toFixed(4)}`);
    y += (2 * input(row) - y) * -Math.expm1(-60 / 900);
  }
  writeFileSync(join(folder, "model.mo"), MODEL);
  writeFileSync(join(folder, "data.csv"), lines.join("\n"));
  const flags = ["--estimate", "gain,tau", "--hold", "previous", "--timezone", "UTC", "--report", "report.html"];
  execFileSync(GREYFIT, ["fit", "model.mo", "data.csv", ...flags], { cwd: folder });
  return join(folder, "report.html");
}

// Lets `look` use the page, and fails on any error, dialog or request meanwhile.
async function visit(path, look) {
  const page = await browser.newPage({ offline: true, timezoneId: "America/Denver" });
  const url = pathToFileURL(path).href;
  const faults = [];
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url() !== url && faults.push(request.url()));
  await page.goto(url);
  await look(page);
  await page.close();
  assert.deepEqual(faults, []);
}

// For each figure, how many opaque pixels lie within its axes. The grid is too pale to count.
const ink = (page) =>
  page.$$eval("figure", (figures) =>
    figures.map((figure) => {
      const { offsetLeft, offsetTop, offsetWidth, offsetHeight } = figure.querySelector(".u-over");
      const copy = new OffscreenCanvas(offsetWidth, offsetHeight).getContext("2d");
      copy.drawImage(figure.querySelector("canvas"), -offsetLeft, -offsetTop);
      const { data } = copy.getImageData(0, 0, offsetWidth, offsetHeight);
      return data.filter((red, index) => index % 4 === 0 && red < 200 && data[index + 3] > 128).length;
    }),
  );

test("the plots are drawn, and a user's markup is shown as text", () =>
  visit(report(400), async (page) => {
    const counts = await ink(page);
    assert.ok(counts.length >= 6 && counts.every((count) => count > 50), String(counts));
    assert.equal(await page.textContent(".subtitle"), MARKUP);
    assert.equal(await page.textContent("figcaption"), `y (K): ${MARKUP}`);
    assert.equal(await page.locator("img").count(), 0);
  }));

test("a plot shows values and the data's own dates on hover, and zooms", () =>
  visit(report(400), async (page) => {
    const area = page.locator(".u-over").first();
    await area.scrollIntoViewIfNeeded();
    const { x, y, width } = await area.boundingBox();
    const legendAtLeft = async () => {
      await page.mouse.move(x + 1, y + 50);
      await page.evaluate(() => new Promise(requestAnimationFrame));
      return page.locator("figure").first().locator(".u-value").allTextContents();
    };
    const [date, measured] = await legendAtLeft();
    assert.match(date, /^2024-03-01 00:0[01]:00$/);
    assert.ok(measured !== "" && Math.abs(Number(measured)) < 0.2, measured);
    await page.mouse.move(x + width / 2, y + 50);
    await page.mouse.down();
    await page.mouse.move(x + width * 0.75, y + 50, { steps: 4 });
    await page.mouse.up();
    assert.match((await legendAtLeft())[0], /^2024-03-01 03:(19|20|21):00$/);
  }));

test("on paper, the plots fit the page and the model is unfolded", () =>
  visit(report(400), async (page) => {
    await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
    const widths = await page.$$eval("canvas", (canvases) => canvases.map((canvas) => canvas.clientWidth));
    assert.ok(widths.every((width) => width > 200 && width <= 680), String(widths));
    assert.ok(await page.locator("pre").last().isVisible());
  }));

test("a year at a row a minute stays under 10 MB and keeps a peak of one row", () => {
  const path = report(525600, (row) => (row === 300007 ? 7.25 : 1 + (Math.floor(row / 600) % 3)));
  assert.ok(statSync(path).size < 10e6);
  return visit(path, async (page) => {
    assert.ok((await ink(page)).every((count) => count > 50));
    const plots = JSON.parse(await page.textContent("#plots"));
    assert.ok(plots.some(({ series }) => series[0].label === "input" && series[0].values.includes(7.25)));
  });
});
