/** @file What a coordinator can do to the open round. */

import { taskPath } from "./api.js";
import { confirm } from "./confirm.js";
import { button, field, h } from "./dom.js";

/** @typedef {NonNullable<import("./types.js").TaskState["open"]>} OpenRound */

/**
 * @param {import("./api.js").Api} api
 * @param {string} task
 * @param {() => OpenRound | undefined} openRound
 * @returns {() => import("./dom.js").Child[]} gives the buttons that suit the open round
 */
export function actionButtons(api, task, openRound) {
	/**
	 * The command is for the round that the question named, even if another has opened since.
	 *
	 * @param {string} label
	 * @param {(open: OpenRound) => Question} ask
	 */
	function action(label, ask) {
		return button(label, () => {
			const open = openRound();
			if (!open) return;
			const { command, ...question } = ask(open);
			// With the same id, a second try after a lost answer takes effect once.
			const commandId = crypto.getRandomValues(new Uint32Array(4)).join("-");
			confirm(api.signal, { label, ...question }, () =>
				api.send("POST", `${taskPath(task)}/commands`, {
					round: open.round,
					commandId,
					...command(),
				}),
			);
		});
	}
	return () => {
		const open = openRound();
		return [
			open?.deadlineMs && action("Extend", extend),
			open && action("Complete", complete),
			open && repeats(open) && action("Stop", stop),
			open && action("Abort", abort),
		];
	};
}

/** @typedef {Omit<import("./confirm.js").Question, "label"> & {command: () => object}} Question */

/** @param {OpenRound} open */
function repeats({ start }) {
	return Boolean(start.repeat ?? start.async);
}

/**
 * @param {OpenRound} open
 * @returns {Question}
 */
function extend({ round }) {
	const minutes = h("input", {
		type: "number",
		min: 1,
		max: 525_600,
		value: 10,
		required: true,
	});
	return {
		title: `Extend round ${round}?`,
		text: "This moves its deadline, from now if it has passed.",
		field: field("Minutes", minutes),
		command: () => ({ extend: { by: `${minutes.valueAsNumber * 60}s` } }),
	};
}

/**
 * @param {OpenRound} open
 * @returns {Question}
 */
function complete(open) {
	const next =
		repeats(open) && !open.start.resolved?.scoresOnly
			? " Then the next round opens."
			: "";
	return {
		title: `Complete round ${open.round}?`,
		text: `It closes with what has come so far, and aborts if that is too little.${next}`,
		command: () => ({ complete: {} }),
	};
}

/**
 * @param {OpenRound} open
 * @returns {Question}
 */
function stop({ start }) {
	return {
		title: start.repeat ? "Stop the study?" : "Stop the run?",
		text: "The open round closes with what has come so far, and no further round opens.",
		isGrave: true,
		command: () => ({ complete: { last: true } }),
	};
}

/**
 * @param {OpenRound} open
 * @returns {Question}
 */
function abort(open) {
	const reason = h("input", { maxlength: 200 });
	const next = repeats(open) ? " No further round opens." : "";
	return {
		title: `Abort round ${open.round}?`,
		text: `Its updates are dropped, and it has no result.${next}`,
		field: field("Reason (optional)", reason),
		isGrave: true,
		command: () => ({ abort: { message: reason.value } }),
	};
}
