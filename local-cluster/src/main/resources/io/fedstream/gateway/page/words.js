/** @file Puts numbers, times and codes into words. */

export const NOTHING = "–";

const FINISHES = new Map([
	["LAST_ROUND", "Reached its last round"],
	["NO_IMPROVEMENT", "Stopped early"],
	["BUDGET_SPENT", "Spent its privacy budget"],
	["STOPPED", "Stopped by a coordinator"],
	["TOO_FEW_SITES", "Had too few sites"],
	["FAILED", "Failed"],
]);

/**
 * Four digits.
 *
 * @param {?number} [value]
 */
export function number(value) {
	if (value == null) return NOTHING;
	const size = Math.abs(value);
	if (size >= 1e7 || (size > 0 && size < 1e-3))
		return value.toExponential(2).replace(/\.?0+e/, "e");
	if (size >= 1e3) return Math.round(value).toLocaleString("en");
	return String(Number(value.toPrecision(4)));
}

/**
 * Prints a column's numbers with the same decimals, so that the eye can compare them.
 *
 * @param {(?number)[]} column
 * @returns {(value: ?number) => string}
 */
export function aligned(column) {
	const known = column.filter((value) => value !== null);
	const largest = known.reduce(
		(most, value) => Math.max(most, Math.abs(value)),
		0,
	);
	if (known.every(Number.isInteger) || largest < 0.01 || largest >= 100)
		return number;
	return (value) => value?.toFixed(4) ?? NOTHING;
}

/**
 * @param {number} amount
 * @param {string} noun
 */
export function count(amount, noun) {
	return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

/** @param {number} size */
export function bytes(size) {
	const power = Math.min(4, Math.floor(Math.log10(Math.max(1, size)) / 3));
	return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/**
 * As in "2 min 5 s".
 *
 * @param {number} ms
 */
export function span(ms) {
	const seconds = Math.max(0, Math.floor(ms / 1000));
	const minutes = Math.floor(seconds / 60);
	const hours = Math.floor(minutes / 60);
	if (hours >= 48) return `${Math.floor(hours / 24)} d ${hours % 24} h`;
	if (hours > 0) return `${hours} h ${minutes % 60} min`;
	return minutes > 0 ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

/** @param {string | number} time */
export function moment(time) {
	return new Date(time).toLocaleString(undefined, {
		dateStyle: "medium",
		timeStyle: "short",
	});
}

/**
 * The gateway's messages have no capital and no full stop.
 *
 * @param {string} text
 */
export function sentence(text) {
	return text && `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;
}

/**
 * @param {string} reason
 * @returns {{text: string, tone: string}}
 */
export function finishOf(reason) {
	const isFault = reason === "FAILED" || reason === "TOO_FEW_SITES";
	return {
		text: FINISHES.get(reason) ?? reason,
		tone: isFault ? "bad" : "good",
	};
}

/** Puts site-2 before site-10. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;
