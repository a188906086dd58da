// Opens the page named by the argument with the project's own Playwright or Puppeteer, and fails on console errors.
// Without an argument, it fails only if there is no library or no browser. It runs at the project's root.

const { once } = require("node:events");
const { existsSync, readFileSync, statSync } = require("node:fs");
const { createServer } = require("node:http");
const path = require("node:path");

const LIBRARIES = ["playwright", "@playwright/test", "playwright-core", "puppeteer", "puppeteer-core"];
const BROWSERS = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
// A browser guesses other types, but refuses these if they are not declared.
/** @type {Record<string, string>} */
const TYPES = {
  ".html": "text/html",
  ".htm": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".css": "text/css",
  ".json": "application/json",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

/**
 * What Playwright and Puppeteer have in common.
 * @typedef {{ type(): string, text(): string, location(): { url?: string } }} Message
 * @typedef {{ on(event: string, listener: (message: Message) => void): void, goto(url: string): Promise<unknown> }} Tab
 * @returns {Promise<() => Promise<{ newPage(): Promise<Tab>, close(): Promise<void> }>>}
 */
async function findBrowser() {
  const name = LIBRARIES.find((name) => existsSync(path.join("node_modules", name)));
  if (!name) throw new Error("the project has neither Playwright nor Puppeteer");
  const library = await import(name);
  const driver = library.chromium ?? library.default.chromium ?? library.default;
  // The -core packages have no browser of their own to name.
  const own = await (async () => driver.executablePath())().catch(() => "");
  const folders = process.env.PATH?.split(path.delimiter) ?? [];
  const onPath = folders.flatMap((dir) => BROWSERS.map((name) => path.join(dir, name)));
  const executablePath = [own, ...onPath].find(existsSync);
  if (!executablePath) throw new Error("no browser is installed");
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
  if (process.getuid?.() === 0) args.push("--no-sandbox");
  return () => driver.launch({ executablePath, args });
}

/**
 * Modules and fetch do not work from file: URLs. A path from "/" may mean the project's root or the page's folder.
 * @param {string} page
 */
async function serve(page) {
  const server = createServer((request, response) => {
    const wanted = path.join("/", require("node:querystring").unescape(request.url?.split("?")[0] ?? ""));
    const candidates = [".", path.dirname(page)].map((folder) => path.join(folder, wanted));
    const file = candidates.find((file) => existsSync(file) && statSync(file).isFile());
    if (!file) return response.writeHead(wanted === "/favicon.ico" ? 204 : 404).end();
    response.writeHead(200, { "Content-Type": TYPES[path.extname(file).toLowerCase()] ?? "application/octet-stream" });
    response.end(readFileSync(file));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return `http://127.0.0.1:${port}/`;
}

/** @param {string | undefined} page */
async function consoleErrors(page) {
  const launch = await findBrowser();
  if (!page) return [];
  const site = await serve(page);
  const browser = await launch();
  try {
    /** @type {string[]} */
    const errors = [];
    const tab = await browser.newPage();
    tab.on("pageerror", (error) => errors.push(String(error)));
    tab.on("console", (message) => {
      if (message.type() === "error") errors.push(`${message.text()} (${message.location().url?.replace(site, "")})`);
    });
    await tab.goto(site + page.split("/").map(encodeURIComponent).join("/"));
    // Scripts often do their work just after the page has loaded.
    await new Promise((resolve) => setTimeout(resolve, 500));
    return errors;
  } finally {
    await browser.close();
  }
}

consoleErrors(process.argv[1])
  .catch((error) => [error.message])
  .then((errors) => process.stderr.write(errors.join("; "), () => process.exit(errors.length ? 1 : 0)));
