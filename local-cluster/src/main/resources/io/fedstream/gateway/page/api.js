/** @file Requests to the gateway. Paths are relative, so that a proxy may add a prefix. */

/** Beyond what a request was asked to wait. A connection can die without a sign. */
const PATIENCE_MS = 45_000;

/** An answer that is no success. Its status is 0 if none came. */
export class Problem extends Error {
	/**
	 * @param {number} status
	 * @param {string} detail
	 */
	constructor(status, detail) {
		super(detail);
		this.status = status;
	}
}

let clockOffsetMs = 0;

/** @returns {number} the gateway's time, since deadlines do not go by this device's */
export function now() {
	return Date.now() + clockOffsetMs;
}

/**
 * Browsers drop "." and ".." from a path, even if encoded.
 *
 * @param {string} name
 */
export function segment(name) {
	return name === "." || name === ".." ? `${name};` : encodeURIComponent(name);
}

/**
 * @param {string} task
 * @returns {string}
 */
export function taskPath(task) {
	return `tasks/${segment(task)}`;
}

export class Api {
	/**
	 * @param {string} token
	 * @param {AbortSignal} signal ends all of its requests
	 */
	constructor(token, signal) {
		this.token = token;
		this.signal = signal;
	}

	/**
	 * @param {AbortSignal} signal
	 * @returns {Api} one whose requests that signal ends too
	 */
	until(signal) {
		return new Api(this.token, AbortSignal.any([this.signal, signal]));
	}

	/**
	 * @param {string} path
	 * @param {Record<string, string | number | boolean>} [query]
	 * @returns {Promise<any>}
	 */
	async get(path, query = {}) {
		const search = new URLSearchParams(
			Object.entries(query).map(([k, v]) => [k, String(v)]),
		);
		const target = search.size > 0 ? `${path}?${search}` : path;
		return JSON.parse(
			await this.#fetch(
				target,
				{},
				PATIENCE_MS + 1000 * Number(query.wait ?? 0),
			),
		);
	}

	/**
	 * @param {string} method
	 * @param {string} path
	 * @param {object} [body]
	 * @returns {Promise<any>}
	 */
	async send(method, path, body) {
		const headers = { "Content-Type": "application/json" };
		const request = { method, headers, body: JSON.stringify(body) };
		return JSON.parse(await this.#fetch(path, request, PATIENCE_MS));
	}

	/**
	 * Returns once the gateway has a file ready, which takes long for a large one.
	 *
	 * @param {string} path
	 */
	async prepare(path) {
		await this.#fetch(
			path,
			{ headers: { Range: "bytes=0-0" } },
			20 * PATIENCE_MS,
		);
	}

	/**
	 * @param {string} path
	 * @param {RequestInit} request
	 * @param {number} patienceMs
	 */
	async #fetch(path, request, patienceMs) {
		// fetch throws for other characters just as it does for an outage.
		if (!/^[!-~]{1,200}$/.test(this.token))
			throw new Problem(401, "that is not a token");
		let response;
		let text;
		try {
			response = await fetch(`v1/${path}`, {
				...request,
				headers: { ...request.headers, Authorization: `Bearer ${this.token}` },
				cache: "no-store",
				signal: AbortSignal.any([this.signal, AbortSignal.timeout(patienceMs)]),
			});
			noteClock(response);
			text = await response.text();
		} catch {
			throw new Problem(0, "the gateway does not answer");
		}
		if (response.ok) return text;
		const isOwn =
			response.headers.get("Content-Type") === "application/problem+json";
		throw new Problem(
			response.status,
			isOwn
				? JSON.parse(text).detail
				: `a proxy answered with status ${response.status}`,
		);
	}
}

/**
 * The header is cut to seconds, and dates from before a wait.
 *
 * @param {Response} response
 */
function noteClock(response) {
	const offsetMs = Date.parse(response.headers.get("Date") ?? "") - Date.now();
	if (Number.isFinite(offsetMs) && !/[?&]wait=[1-9]/.test(response.url)) {
		clockOffsetMs = Math.abs(offsetMs) > 5_000 ? offsetMs : 0;
	}
}
