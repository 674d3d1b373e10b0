/** @file Tells which sites' changes stand out in a round. docs/page.md states the rule. */

import { median } from "./metrics.js";

const FEWEST_SITES = 3;
const DEVIATIONS = 3.5;

/** Makes the median absolute deviation estimate that of a normal distribution. */
const MAD_TO_DEVIATION = 1.4826;

/** Of the median. Where most sites agree closely, a slight difference would stand out. */
const LEAST_DEVIATION = 0.15;

/** @typedef {{site: string, norm: number, isOutlier: boolean}} Change */

/**
 * @param {import("./types.js").Entry} entry
 * @returns {{median: ?number, changes: Change[]}}
 */
export function changesIn(entry) {
	const norms = Object.entries(entry.sites ?? {}).flatMap(([site, { norm }]) =>
		typeof norm === "number" ? [{ site, norm }] : [],
	);
	if (norms.length === 0) return { median: null, changes: [] };
	const middle = median(norms.map(({ norm }) => norm));
	const mad = median(norms.map(({ norm }) => Math.abs(norm - middle)));
	const limit =
		DEVIATIONS * Math.max(MAD_TO_DEVIATION * mad, LEAST_DEVIATION * middle);
	const changes = norms.map(({ site, norm }) => ({
		site,
		norm,
		isOutlier: norms.length >= FEWEST_SITES && Math.abs(norm - middle) > limit,
	}));
	return { median: middle, changes };
}
