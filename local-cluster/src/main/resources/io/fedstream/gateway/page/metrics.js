/** @file Picks the numbers out of metrics, which may hold lists too. */

import { byName } from "./words.js";

/** @typedef {import("./types.js").Metrics} Metrics */

/**
 * @param {Metrics | undefined} metrics
 * @param {string} name
 * @returns {?number}
 */
export function numberIn(metrics, name) {
	const value = metrics?.[name];
	return typeof value === "number" ? value : null;
}

/**
 * @param {(Metrics | undefined)[]} all
 * @param {string} [first]
 * @returns {string[]}
 */
export function namesIn(all, first) {
	const names = new Set();
	for (const metrics of all) {
		for (const name in metrics) {
			if (numberIn(metrics, name) !== null) names.add(name);
		}
	}
	return [...names].sort(
		(a, b) => Number(b === first) - Number(a === first) || byName(a, b),
	);
}

/**
 * @param {number[]} values not empty
 * @returns {number}
 */
export function median(values) {
	const sorted = values.toSorted((a, b) => a - b);
	return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}
