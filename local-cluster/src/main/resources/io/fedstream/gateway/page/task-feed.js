/** @file Follows one task with a single long poll, and fetches only what is new. */

import { taskPath } from "./api.js";
import { persist, repeat } from "./live.js";
import { isBetweenRounds, lastEnded } from "./task-state.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Entry} Entry */
/** @typedef {import("./types.js").Snapshot} Snapshot */

/** Below the time after which proxies commonly give up. */
const WAIT_SECONDS = 25;

/** However fast the rounds come. */
const PAUSE_MS = 400;

/** Sites are fetched for as many of the newest rounds as have about this many of them together. */
const RECENT_SITES = 5_000;
const FEWEST_RECENT_ROUNDS = 3;
const MOST_RECENT_ROUNDS = 200;

/**
 * @param {Api} api
 * @param {string} role
 * @param {string} task
 * @param {(snapshot: Snapshot) => void} show
 */
export async function followTask(api, role, task, show) {
	const path = taskPath(task);
	/** @type {Snapshot} */
	const known = { state: {}, progress: null, history: [], recent: [] };
	let stateVersion = -1;
	let historyThrough = -1;

	/**
	 * @param {Api} attempt
	 * @param {number} wait
	 */
	async function look(attempt, wait) {
		if (role !== "coordinator")
			return readState(attempt, { seen: stateVersion, wait });
		const seen = known.progress?.version ?? "";
		known.progress = await attempt.get(`${path}/progress`, { seen, wait });
		if (known.progress?.stateVersion !== stateVersion)
			await readState(attempt, {});
	}

	/**
	 * @param {Api} attempt
	 * @param {Record<string, number>} query
	 */
	async function readState(attempt, query) {
		const { version, state } = await attempt.get(`${path}/state`, query);
		stateVersion = version;
		known.state = state;
	}

	/** @param {Api} attempt */
	async function extendHistory(attempt) {
		// The newest result's scores come with a later round, so its entry is fetched again.
		const from =
			known.history.findLast((entry) => entry.code === "OK" && entry.trains)
				?.round ?? 0;
		const history = joined(
			known.history,
			from,
			await attempt.get(`${path}/history`, { from }),
		);
		if (role === "coordinator" && history.length > 0) {
			const oldest = oldestRecent(history);
			const query = { from: Math.max(from, oldest), sites: true };
			const recent = joined(
				known.recent,
				query.from,
				await attempt.get(`${path}/history`, query),
			);
			known.recent = recent.filter((entry) => entry.round >= oldest);
		}
		known.history = history;
	}

	/** @param {Api} attempt */
	async function showWithHistory(attempt) {
		if (hasHistory(role) && lastEnded(known.state) !== historyThrough) {
			await extendHistory(attempt);
			historyThrough = lastEnded(known.state);
		}
		show({ ...known });
	}

	// The curves do not wait for the progress, for which a new gateway must read every receipt.
	await persist(api, async (attempt) => {
		await readState(attempt, {});
		await showWithHistory(attempt);
	});
	await repeat(api, PAUSE_MS, async (attempt, isRetry) => {
		await look(attempt, isRetry ? 0 : WAIT_SECONDS);
		const isTorn =
			known.progress !== null && known.progress.stateVersion !== stateVersion;
		if (isTorn || isBetweenRounds(known.state)) await look(attempt, 1);
		await showWithHistory(attempt);
	});
}

/** @param {string} role */
export function hasHistory(role) {
	return role === "coordinator" || role === "viewer";
}

/**
 * @param {Entry[]} old
 * @param {number} from
 * @param {Entry[]} fresh
 */
function joined(old, from, fresh) {
	return old.filter((entry) => entry.round < from).concat(fresh);
}

/**
 * @param {Entry[]} history
 * @returns {number}
 */
function oldestRecent(history) {
	const newest = history.slice(-MOST_RECENT_ROUNDS);
	const sites = Math.max(
		1,
		...newest.map((entry) => Math.max(entry.members, entry.scorers)),
	);
	return newest.slice(
		-Math.max(FEWEST_RECENT_ROUNDS, Math.floor(RECENT_SITES / sites)),
	)[0].round;
}
