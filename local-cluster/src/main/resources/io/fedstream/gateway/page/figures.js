/** @file The few numbers that sum up a task. */

import { fill, h, named } from "./dom.js";
import { median, numberIn } from "./metrics.js";
import { bestRound, studyMetric } from "./task-state.js";
import { moment, number, span } from "./words.js";

/** @typedef {import("./types.js").Snapshot} Snapshot */

const TIMED_ROUNDS = 20;

export class Figures {
	element = h("dl", { class: "figures" });

	/** @param {Snapshot} snapshot */
	show(snapshot) {
		fill(
			this.element,
			...[best, patience, rounds, pace, privacy].map((make) => make(snapshot)),
		);
	}
}

/**
 * @param {import("./dom.js").Child} label
 * @param {string} value
 * @param {string} note
 */
function figure(label, value, note) {
	return h(
		"div",
		{ class: "card" },
		h("dt", {}, label),
		h("dd", { class: "value" }, value),
		h("dd", { class: "quiet" }, note),
	);
}

/** @param {Snapshot} snapshot */
function best({ state, history }) {
	const round = bestRound(state);
	const metric = studyMetric(state);
	if (round === null || !metric) return null;
	const value = numberIn(
		history.findLast((entry) => entry.round === round)?.scores,
		metric,
	);
	const label = h("span", {}, "Best ", named(metric));
	return value === null
		? figure(label, `Round ${round}`, "")
		: figure(label, number(value), `from round ${round}`);
}

/**
 * Only a coordinator is told the count.
 *
 * @param {Snapshot} snapshot
 */
function patience({ state: { study }, progress }) {
	if (!progress || !study?.repeat.patience) return null;
	const used = `${study.sinceBest ?? 0} of ${study.repeat.patience}`;
	return figure("Patience used", used, "since the best");
}

/** @param {Snapshot} snapshot */
function rounds({ history }) {
	const last = history.at(-1);
	if (!last) return null;
	const aborted = history.filter((entry) => entry.code !== "OK").length;
	const note = aborted > 0 ? `${aborted} aborted` : moment(last.closedAt);
	return figure("Rounds ended", history.length.toLocaleString("en"), note);
}

/** @param {Snapshot} snapshot */
function pace({ history }) {
	const times = history
		.slice(-TIMED_ROUNDS - 1)
		.map((entry) => Date.parse(entry.closedAt));
	const gaps = times.slice(1).map((time, i) => time - times[i]);
	if (gaps.length === 0) return null;
	const ms = median(gaps);
	const time =
		ms < 10_000 ? `${Number((ms / 1000).toPrecision(2))} s` : span(ms);
	return figure("Time per round", time, `median of ${gaps.length}`);
}

/** @param {Snapshot} snapshot */
function privacy({ state: { privacy } }) {
	if (!privacy?.epsilon) return null;
	const budget =
		privacy.maxEpsilon === undefined ? "" : ` of ${number(privacy.maxEpsilon)}`;
	return figure(
		"ε spent",
		number(privacy.epsilon) + budget,
		`at δ = ${number(privacy.delta ?? 0)}`,
	);
}
