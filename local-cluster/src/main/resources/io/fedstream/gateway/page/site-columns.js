/** @file The columns of the table of sites, after the name. */

import { badge, h, named } from "./dom.js";
import { namesIn, numberIn } from "./metrics.js";
import { aligned, moment, NOTHING } from "./words.js";

/** @typedef {import("./site-rows.js").SiteRow} SiteRow */

/**
 * @typedef {object} Column
 * @property {string} label
 * @property {string} [kind] tells a score from a metric of the same name
 * @property {boolean} [isNumber]
 * @property {(row: SiteRow) => ?number} rank
 * @property {(row: SiteRow) => HTMLElement} cell
 */

/** Of scores, and of metrics. */
const MOST_COLUMNS = 6;

/** Those that need attention come first. */
const STATES = new Map([
	["REJECTED", ["Rejected", "bad"]],
	["WAITING", ["Waiting", "warn"]],
	["SCORED", ["Has scored", "busy"]],
	["SENT", ["Sent", "good"]],
	["NOT_DRAWN", ["Not drawn", "plain"]],
	["NOT_ADMITTED", ["Not admitted", "plain"]],
	["UNKNOWN", ["Unknown", "plain"]],
]);

/**
 * Leaves out those that would be empty.
 *
 * @param {SiteRow[]} rows
 * @param {string} [metric]
 * @returns {Column[]}
 */
export function siteColumns(rows, metric) {
	/**
	 * @param {"scores" | "update"} part
	 * @param {string} kind
	 */
	const numbers = (part, kind) =>
		namesIn(
			rows.map((row) => row[part]?.values),
			metric,
		)
			.slice(0, MOST_COLUMNS)
			.map((name) => ({
				...numberColumn(rows, name, part, (row) =>
					numberIn(row[part]?.values, name),
				),
				kind,
			}));
	return [
		stateColumn,
		...numbers("scores", "score"),
		...numbers("update", "training"),
		// A secure round hides every weight, as 0.
		numberColumn(rows, "Weight", "update", (row) =>
			rows.some((any) => any.update?.weight)
				? (row.update?.weight ?? null)
				: null,
		),
		changeColumn(rows),
		rejectionColumn,
	].filter((column) => rows.some((row) => column.rank(row) !== null));
}

/** @type {Column} */
const stateColumn = {
	label: "This round",
	rank({ standing }) {
		const place = [...STATES.keys()].indexOf(standing?.state ?? "");
		return place < 0 ? null : place;
	},
	cell({ standing }) {
		const state = STATES.get(standing?.state ?? "");
		return h("td", {}, state ? badge(state[0], state[1]) : NOTHING);
	},
};

/** @type {Column} */
const rejectionColumn = {
	label: "Last rejection",
	rank: ({ standing }) =>
		standing?.lastRejection ? -Date.parse(standing.lastRejection.time) : null,
	cell({ standing }) {
		const last = standing?.lastRejection;
		if (!last) return h("td", { class: "quiet" }, NOTHING);
		const what = `${last.score ? ", of a score" : ""}${last.round === null ? "" : `, round ${last.round}`}`;
		return h(
			"td",
			{ class: "rejection", title: moment(last.time) },
			h("code", {}, last.cause),
			what,
			h("div", { class: "quiet" }, named(last.message)),
		);
	},
};

/**
 * A number that is older than its column's newest says which round it is from.
 *
 * @param {SiteRow[]} rows
 * @param {string} label
 * @param {"scores" | "update" | "change"} part
 * @param {(row: SiteRow) => ?number} rank
 * @returns {Column}
 */
function numberColumn(rows, label, part, rank) {
	const newest = rows.reduce(
		(most, row) => Math.max(most, row[part]?.round ?? 0),
		0,
	);
	const print = aligned(rows.map(rank));
	return {
		label,
		isNumber: true,
		rank,
		cell(row) {
			const round = row[part]?.round ?? newest;
			const isOld = round < newest && rank(row) !== null;
			const age = isOld && h("small", { class: "quiet" }, ` round ${round}`);
			return h("td", { class: "number" }, print(rank(row)), age);
		},
	};
}

/**
 * @param {SiteRow[]} rows
 * @returns {Column}
 */
function changeColumn(rows) {
	const column = numberColumn(
		rows,
		"Change",
		"change",
		(row) => row.change?.norm ?? null,
	);
	return {
		...column,
		cell(row) {
			const cell = column.cell(row);
			if (row.change?.isOutlier) cell.prepend(badge("Outlier", "bad"), " ");
			return cell;
		},
	};
}
