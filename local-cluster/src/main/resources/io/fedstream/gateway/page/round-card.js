/** @file Says where a task stands: what its open round waits for, or why none is open. */

import { actionButtons } from "./actions.js";
import { now } from "./api.js";
import { badge, fill, h, named } from "./dom.js";
import { finish, isBetweenRounds } from "./task-state.js";
import { byName, count, finishOf, sentence, span } from "./words.js";

/** @typedef {import("./types.js").Progress} Progress */
/** @typedef {import("./types.js").TaskState} TaskState */
/** @typedef {NonNullable<TaskState["open"]>} OpenRound */

const NAMED_SITES = 12;

/** The job's sentence adds nothing to these reasons. */
const OBVIOUS = new Set(["LAST_ROUND", "STOPPED"]);

export class RoundCard {
	#title = h("div", { class: "row" });
	#actions = h("div", { class: "row" });
	#clock = h("p", { class: "quiet" });
	#details = h("div", { class: "stack" });
	/** @type {OpenRound | undefined} */
	#open;
	#buttonsFor;

	element = h(
		"section",
		{ class: "card stack", "aria-label": "Round" },
		h(
			"div",
			{ class: "heading" },
			h("div", {}, this.#title, this.#clock),
			this.#actions,
		),
		this.#details,
	);

	/**
	 * @param {import("./api.js").Api} api
	 * @param {string} task
	 * @param {string} role
	 */
	constructor(api, task, role) {
		this.#buttonsFor =
			role === "coordinator"
				? actionButtons(api, task, () => this.#open)
				: () => [];

		const timer = setInterval(() => this.#showClock(), 1000);
		api.signal.addEventListener("abort", () => clearInterval(timer));
	}

	/** @param {import("./types.js").Snapshot} snapshot */
	show({ state, progress }) {
		const { open } = state;
		this.#open = open;
		this.#showClock();
		fill(this.#actions, ...this.#buttonsFor());
		if (open) {
			const isClosed = progress?.closing || open.secure?.closed;
			const stage = isClosed ? "Closing" : "Open";
			fill(this.#title, h("h2", {}, titleOf(open)), badge(stage, "busy"));
			fill(
				this.#details,
				...(progress ? waitingFor(open, progress) : []),
				holders("offer", open.secure?.missingOffers),
				holders("answer", open.secure?.missingAnswers),
			);
		} else {
			const { title, mark, text } = atRest(state);
			fill(this.#title, h("h2", {}, title), mark);
			fill(this.#details, text && h("p", { class: "quiet" }, text));
		}
	}

	#showClock() {
		const open = this.#open;
		const parts = open
			? [`Open for ${span(now() - Number(open.startedAtMs))}`]
			: [];
		if (open?.deadlineMs) {
			const leftMs = Number(open.deadlineMs) - now();
			parts.push(
				leftMs > 0 ? `deadline in ${span(leftMs)}` : "the deadline has passed",
			);
		} else if (open) {
			parts.push("no deadline");
		}
		fill(this.#clock, parts.join(" · "));
	}
}

/** @param {OpenRound} open */
function titleOf({ round, start }) {
	if (start.resolved?.scoresOnly) return `Round ${round}: final scores`;
	const last = (start.repeat ?? start.async)?.lastRound;
	return last ? `Round ${round} of ${last}` : `Round ${round}`;
}

/**
 * @param {OpenRound} open
 * @param {Progress} progress
 */
function waitingFor({ start, secure }, { included, totalMissing, sites }) {
	const noun = start.resolved?.scoresOnly ? "score" : "update";
	const wanted = Number(start.goal ?? 0) || included + totalMissing;
	const tally =
		wanted >= Math.max(1, included)
			? `${included} of ${count(wanted, noun)}`
			: count(included, noun);
	const missing = sites
		.filter((site) => site.missing)
		.map((site) => site.client);
	const names = missing.sort(byName).slice(0, NAMED_SITES);
	return [
		h("progress", {
			max: Math.max(1, wanted),
			value: included,
			"aria-label": tally,
		}),
		h(
			"div",
			{ class: "heading" },
			h("strong", {}, tally),
			totalMissing > 0 &&
				!secure?.closed &&
				h(
					"p",
					{ class: "row missing" },
					h("span", { class: "quiet" }, "Waiting for "),
					...names.map((name) => h("span", { class: "chip" }, named(name))),
					totalMissing > names.length &&
						` and ${totalMissing - names.length} more`,
				),
		),
	];
}

/**
 * The key holders of a secure round that have yet to send something.
 *
 * @param {string} what
 * @param {string[]} [names]
 */
function holders(what, names = []) {
	return (
		names.length > 0 &&
		h(
			"p",
			{ class: "row missing" },
			h("span", { class: "quiet" }, `Waiting for the ${what} of `),
			...names.map((name) => h("span", { class: "chip" }, named(name))),
		)
	);
}

/**
 * @param {TaskState} state
 * @returns {{title: string, mark?: HTMLElement, text: string}}
 */
function atRest(state) {
	const ended = state.lastEnded;
	const finished = finish(state);
	if (state.deleted)
		return { title: "Deleted", text: "The task's models are gone." };
	if (finished) {
		const { text, tone } = finishOf(finished.reason);
		const why = OBVIOUS.has(finished.reason)
			? ""
			: sentence(finished.message ?? "");
		return {
			title: "Finished",
			mark: badge(text, tone),
			text: `It ended with round ${finished.round ?? 0}. ${why}`,
		};
	}
	if (!ended) {
		return {
			title: "Not started",
			text: "The first round shows here as soon as it opens.",
		};
	}
	const next = isBetweenRounds(state)
		? "The next is about to open."
		: "No round is open.";
	return {
		title: `Round ${ended.round}`,
		mark:
			ended.code === "OK"
				? badge("Completed", "good")
				: badge("Aborted", "bad"),
		text: `${sentence(ended.message)} ${next}`,
	};
}
