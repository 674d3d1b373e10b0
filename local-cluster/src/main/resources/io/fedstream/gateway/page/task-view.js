/** @file Lays out one task, and keeps its parts up to date. */

import { Curves } from "./curves.js";
import { h, named } from "./dom.js";
import { Downloads } from "./downloads.js";
import { Figures } from "./figures.js";
import { Invitations } from "./invitations.js";
import { RoundCard } from "./round-card.js";
import { Sites } from "./sites.js";
import { followTask, hasHistory } from "./task-feed.js";
import { finish } from "./task-state.js";

/** @typedef {import("./types.js").Snapshot} Snapshot */

/**
 * @param {HTMLElement} main
 * @param {import("./api.js").Api} api
 * @param {import("./types.js").Invitation} caller
 * @param {string} task
 */
export async function showTask(main, api, caller, task) {
	const downloads = new Downloads(api, task, caller.role);
	/** @type {{element: HTMLElement, show: (snapshot: Snapshot) => void}[]} */
	const parts = [new RoundCard(api, task, caller.role), new Figures()];
	/** @type {HTMLElement[]} */
	const notes = [];
	if (hasHistory(caller.role)) {
		const curves = new Curves(api.signal);
		parts.push(curves);
		if (caller.role === "coordinator") {
			parts.push(
				new Sites((site) => curves.pick(site)),
				new Invitations(api, task, caller),
			);
		}
	} else {
		notes.push(
			h(
				"p",
				{ class: "quiet" },
				"The curves need a viewer's token, or a coordinator's.",
			),
		);
	}
	const title = h(
		"div",
		{ class: "heading" },
		h("h1", {}, named(task)),
		downloads.element,
	);

	await followTask(api, caller.role, task, (snapshot) => {
		api.signal.throwIfAborted();
		if (!title.isConnected) {
			main.replaceChildren(
				title,
				...parts.map((part) => part.element),
				...notes,
			);
		}
		for (const part of [downloads, ...parts]) part.show(snapshot);
		const { state } = snapshot;
		const stage = state.open
			? `Round ${state.open.round}`
			: finish(state) && "Finished";
		document.title = [stage, task, "fedstream"].filter(Boolean).join(" · ");
	});
}
