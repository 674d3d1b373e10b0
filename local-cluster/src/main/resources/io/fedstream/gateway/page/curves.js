/** @file Chooses the charts of a task, and what each of them shows. */

import { Chart } from "./chart.js";
import { button, fill, h } from "./dom.js";
import { namesIn, numberIn } from "./metrics.js";
import { changesIn } from "./outliers.js";
import { bestRound, studyMetric } from "./task-state.js";
import { byName, count } from "./words.js";

/** @typedef {import("./chart.js").Plot} Plot */
/** @typedef {import("./types.js").Entry} Entry */
/** @typedef {import("./types.js").Snapshot} Snapshot */

/** Sites choose the names, so there may be any number of them. */
const METRICS_AT_ONCE = 10;
const NAMED_OUTLIERS = 3;

export class Curves {
	#grid = h("div", { class: "charts" });
	#foot = h("div");
	/** @type {Map<string, Chart>} */
	#charts = new Map();
	/** @type {?Snapshot} */
	#shown = null;
	/** @type {?string} */
	#site = null;
	#limit = METRICS_AT_ONCE;

	element = h("section", { "aria-label": "Curves" }, this.#grid, this.#foot);

	/** @param {AbortSignal} signal ends the charts */
	constructor(signal) {
		signal.addEventListener("abort", () => this.#place(new Map()));
	}

	/** @param {Snapshot} snapshot */
	show(snapshot) {
		const old = this.#shown;
		this.#shown = snapshot;
		if (
			old?.history !== snapshot.history ||
			bestRound(old.state) !== bestRound(snapshot.state)
		) {
			this.#draw();
		}
	}

	/**
	 * Draws one site's own numbers beside the means.
	 *
	 * @param {?string} site
	 */
	pick(site) {
		this.#site = site;
		this.#draw();
	}

	#draw() {
		const snapshot = /** @type {Snapshot} */ (this.#shown);
		const all = snapshot.history.flatMap((entry) => [
			entry.scores,
			entry.metrics,
		]);
		const names = namesIn(all, studyMetric(snapshot.state));
		/** @type {[string, Plot][]} */
		const plots = [
			...names
				.slice(0, this.#limit)
				.map(
					(name) =>
						/** @type {[string, Plot]} */ ([
							`metric ${name}`,
							metricPlot(snapshot, name, this.#site),
						]),
				),
			["changes", changePlot(snapshot, this.#site)],
			["epsilon", epsilonPlot(snapshot)],
		];
		this.#place(new Map(plots.filter(([, plot]) => plot.lines.length > 0)));
		const more = () => {
			this.#limit += METRICS_AT_ONCE;
			this.#draw();
		};
		const hint =
			"Curves show here once a round has ended in which sites sent metrics or scores.";
		fill(
			this.#foot,
			this.#charts.size === 0 && h("p", { class: "card empty" }, hint),
			names.length > this.#limit &&
				button("Show more metrics", more, { class: "link" }),
		);
	}

	/** @param {Map<string, Plot>} plots */
	#place(plots) {
		for (const [key, chart] of this.#charts) {
			if (!plots.has(key)) {
				chart.remove();
				this.#charts.delete(key);
			}
		}
		const placed = [...plots].map(([key, plot], i) => {
			const chart = this.#charts.get(key) ?? new Chart();
			this.#charts.set(key, chart);
			const there = this.#grid.children[i] ?? null;
			if (there !== chart.element)
				this.#grid.insertBefore(chart.element, there);
			return { chart, plot };
		});
		// Only now does each have its width.
		for (const { chart, plot } of placed) chart.show(plot);
	}
}

/**
 * A line, unless it would have no point.
 *
 * @param {string} label
 * @param {string} colour
 * @param {(?number)[]} values
 */
function line(label, colour, values, isDashed = false) {
	return values.some((value) => value !== null)
		? [{ label, colour, values, isDashed }]
		: [];
}

/**
 * @param {Snapshot} snapshot
 * @param {string} name
 * @param {?string} site
 * @returns {Plot}
 */
function metricPlot({ state, history, recent }, name, site) {
	const entries = history.filter((entry) => entry.trains);
	const sitesByRound = new Map(
		recent.map((entry) => [entry.round, entry.sites]),
	);
	const means = (/** @type {"scores" | "metrics"} */ kind) =>
		entries.map((entry) => numberIn(entry[kind], name));
	const own = (/** @type {"scores" | "metrics"} */ kind) =>
		site === null
			? []
			: entries.map((entry) =>
					numberIn(sitesByRound.get(entry.round)?.[site]?.[kind], name),
				);
	return {
		title: name,
		note: "weighted mean of the sites",
		rounds: entries.map((entry) => entry.round),
		best: bestRound(state),
		lines: [
			...line("score", "--score", means("scores")),
			...line("training", "--training", means("metrics")),
			...line(`${site} score`, "--picked", own("scores")),
			...line(`${site} training`, "--picked", own("metrics"), true),
		],
	};
}

/**
 * @param {Snapshot} snapshot
 * @param {?string} site
 * @returns {Plot}
 */
function changePlot({ recent }, site) {
	const entries = recent.filter((entry) => entry.trains);
	const rounds = entries.map(changesIn);
	const own = rounds.map(
		({ changes }) => changes.find((one) => one.site === site)?.norm ?? null,
	);
	const outliers = rounds.flatMap(({ changes }) =>
		changes.filter((one) => one.isOutlier),
	);
	return {
		title: "Size of each site's change",
		note: outlierNote(outliers.map((one) => one.site)),
		rounds: entries.map((entry) => entry.round),
		lines: [
			...line(
				"median",
				"--score",
				rounds.map((round) => round.median),
			),
			...line(site ?? "", "--picked", own),
		],
		dots: rounds.flatMap(({ changes }, i) =>
			changes.map(({ norm, isOutlier }) => ({
				round: entries[i].round,
				value: norm,
				isOutlier,
			})),
		),
	};
}

/** @param {string[]} sites each once for every round in which it stood out */
function outlierNote(sites) {
	const groups = [...Map.groupBy(sites, (site) => site)];
	groups.sort(([a, ofA], [b, ofB]) => ofB.length - ofA.length || byName(a, b));
	const names = groups
		.slice(0, NAMED_OUTLIERS)
		.map(([site, times]) => `${site} (${count(times.length, "round")})`);
	const rest =
		groups.length > names.length
			? ` and ${groups.length - names.length} more`
			: "";
	return names.length > 0
		? `◆ outliers: ${names.join(", ")}${rest}`
		: "no outliers";
}

/**
 * @param {Snapshot} snapshot
 * @returns {Plot}
 */
function epsilonPlot({ history }) {
	return {
		title: "Privacy spent",
		note: "by all rounds so far",
		rounds: history.map((entry) => entry.round),
		lines: line(
			"ε",
			"--score",
			history.map((entry) => entry.epsilon),
		),
	};
}
