/** @file Gathers what is known of each site: its state, and its newest numbers. */

import { changesIn } from "./outliers.js";

/** @typedef {import("./types.js").Metrics} Metrics */

/**
 * @typedef {object} SiteRow
 * @property {string} client
 * @property {import("./types.js").SiteState} [standing]
 * @property {{round: number, values: Metrics}} [scores]
 * @property {{round: number, values: Metrics, weight: number}} [update]
 * @property {{round: number, norm: number, isOutlier: boolean}} [change]
 */

/**
 * @param {import("./types.js").Entry[]} recent
 * @returns {Map<string, SiteRow>}
 */
export function newestNumbers(recent) {
	/** @type {Map<string, SiteRow>} */
	const rows = new Map();
	for (const entry of recent) {
		const { round } = entry;
		const changes = new Map(
			changesIn(entry).changes.map((change) => [change.site, change]),
		);
		for (const [client, { weight, metrics, scores }] of Object.entries(
			entry.sites ?? {},
		)) {
			const row = rows.get(client) ?? { client };
			const change = changes.get(client);
			if (Object.keys(scores ?? {}).length > 0)
				row.scores = { round, values: scores };
			if (weight != null) row.update = { round, values: metrics, weight };
			if (change) row.change = { round, ...change };
			rows.set(client, row);
		}
	}
	return rows;
}

/**
 * @param {Map<string, SiteRow>} numbers
 * @param {import("./types.js").SiteState[]} standings
 * @returns {SiteRow[]}
 */
export function siteRows(numbers, standings) {
	const rows = new Map(numbers);
	for (const standing of standings) {
		rows.set(standing.client, {
			...rows.get(standing.client),
			client: standing.client,
			standing,
		});
	}
	return [...rows.values()];
}
