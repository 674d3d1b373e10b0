/** @file Repeats requests through outages, and says when there is one. */

import { Problem } from "./api.js";
import { fill, h } from "./dom.js";
import { sentence } from "./words.js";

/** @typedef {import("./api.js").Api} Api */

const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 5_000;

/**
 * Runs the step until it succeeds. Throws if the token has ended, or the API's signal has.
 *
 * @template T
 * @param {Api} api
 * @param {(api: Api, isRetry: boolean) => Promise<T>} step
 * @returns {Promise<T>}
 */
export async function persist(api, step) {
	for (let failures = 0; ; failures++) {
		const attempt = new AbortController();
		addEventListener("offline", () => attempt.abort(), {
			signal: attempt.signal,
		});
		try {
			const value = await step(api.until(attempt.signal), failures > 0);
			showOutage(null);
			return value;
		} catch (error) {
			api.signal.throwIfAborted();
			if (!(error instanceof Problem) || error.status === 401) throw error;
			showOutage(error);
		} finally {
			attempt.abort();
		}
		await pause(Math.min(LAST_RETRY_MS, FIRST_RETRY_MS * 2 ** failures));
	}
}

/**
 * Persists with the step again and again, while the page can be seen. A browser has only six
 * connections to a gateway, so hidden tabs must not hold them.
 *
 * @param {Api} api
 * @param {number} pauseMs
 * @param {(api: Api, isRetry: boolean) => Promise<void>} step
 * @returns {Promise<never>}
 */
export async function repeat(api, pauseMs, step) {
	for (;;) {
		await persist(api, step);
		await pause(pauseMs);
		while (document.hidden) {
			await new Promise((shown) =>
				document.addEventListener("visibilitychange", shown, { once: true }),
			);
		}
	}
}

/** @param {?Problem} problem */
export function showOutage(problem) {
	const isOffline =
		problem !== null && [0, 502, 503, 504].includes(problem.status);
	document.body.classList.toggle("stale", problem !== null);
	fill(
		/** @type {HTMLElement} */ (document.getElementById("outage")),
		problem &&
			h(
				"p",
				{},
				h("strong", {}, isOffline ? "Offline. " : "Not up to date. "),
				`${sentence(problem.message)} The page keeps trying.`,
			),
	);
}

/** @param {number} ms */
function pause(ms) {
	return new Promise((resolve) => setTimeout(resolve, ms));
}
