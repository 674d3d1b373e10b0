/** @file The operator's list of tasks. */

import { badge, fill, h, named, table, tableHead } from "./dom.js";
import { repeat } from "./live.js";
import { linkTo } from "./session.js";
import { finishOf, NOTHING } from "./words.js";

/** @typedef {{task: string, round: number, running: boolean, bestRound: ?number, finishReason: ?string}} Row */

const REFRESH_MS = 2_000;

/**
 * @param {HTMLElement} main
 * @param {import("./api.js").Api} api
 * @param {(tasks: string[]) => void} onListed
 */
export async function showTaskList(main, api, onListed) {
	const rows = h("tbody");
	const list = table(
		"Tasks",
		tableHead("Task", "State", "Round", "Best round"),
		rows,
	);
	const empty = h(
		"div",
		{ class: "empty" },
		h("h2", {}, "No task has started yet"),
		h(
			"p",
			{},
			"Start one with ",
			h("code", {}, "fedstream round start"),
			" or from Python, and it shows here at once.",
		),
	);
	const card = h("section", { class: "card" });
	main.replaceChildren(h("h1", {}, "Tasks"), card);
	await repeat(api, REFRESH_MS, async (attempt) => {
		/** @type {{tasks: Row[]}} */
		const { tasks } = await attempt.get("tasks");
		fill(
			rows,
			...tasks
				.toSorted((a, b) => Number(b.running) - Number(a.running))
				.map(rowOf),
		);
		fill(card, tasks.length > 0 ? list : empty);
		onListed(tasks.map((row) => row.task));
	});
}

/** @param {Row} row */
function rowOf({ task, round, running, bestRound, finishReason }) {
	const state = finishReason
		? finishOf(finishReason)
		: {
				text: running ? "Running" : "No open round",
				tone: running ? "busy" : "plain",
			};
	return h(
		"tr",
		{},
		h(
			"th",
			{ scope: "row" },
			h("a", { href: linkTo(task), "data-key": task }, named(task)),
		),
		h("td", {}, badge(state.text, state.tone)),
		h("td", {}, String(round)),
		h("td", {}, String(bestRound ?? NOTHING)),
	);
}
