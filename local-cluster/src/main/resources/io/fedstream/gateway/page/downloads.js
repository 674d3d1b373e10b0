/** @file Downloads of a task's models and history. */

import { taskPath } from "./api.js";
import { button, fill, h } from "./dom.js";
import { hasHistory } from "./task-feed.js";
import { bytes, sentence } from "./words.js";

/** @typedef {import("./types.js").Result} Result */

/** The other formats' names are their endings. */
const ENDINGS = new Map([
	["tf-checkpoint", "ckpt"],
	["fcp-checkpoint", "fcv1"],
]);

export class Downloads {
	#buttons = h("div", { class: "row" });
	#status = h("span", { class: "quiet", role: "status" });
	/** @type {import("./types.js").TaskState} */
	#state = {};
	#api;
	#task;
	#role;

	element = h(
		"div",
		{ class: "row", role: "group", "aria-label": "Downloads" },
		this.#status,
		this.#buttons,
	);

	/**
	 * @param {import("./api.js").Api} api
	 * @param {string} task
	 * @param {string} role
	 */
	constructor(api, task, role) {
		this.#api = api;
		this.#task = task;
		this.#role = role;
	}

	/** @param {import("./types.js").Snapshot} snapshot */
	show({ state }) {
		this.#state = state;
		fill(
			this.#buttons,
			this.#modelButton("Best model", "bestResult"),
			this.#modelButton("Newest model", "newestResult"),
			state.lastEnded &&
				hasHistory(this.#role) &&
				downloadButton("History", "As JSON", () => this.#saveHistory()),
		);
	}

	/**
	 * It stays the same from round to round, so that no click is lost.
	 *
	 * @param {string} label
	 * @param {"bestResult" | "newestResult"} which
	 */
	#modelButton(label, which) {
		const result = this.#state[which]?.result;
		const about = `${result?.format}, ${bytes(Number(result?.size ?? 0))}`;
		return (
			result &&
			downloadButton(label, about, () =>
				this.#saveModel(/** @type {Result} */ (this.#state[which])),
			)
		);
	}

	/** @param {Result} model */
	async #saveModel({ round, result }) {
		const path = `${taskPath(this.#task)}/rounds/${round}/result`;
		fill(this.#status, `Fetching the model of round ${round}…`);
		try {
			await this.#api.prepare(path);
			this.#save(
				path,
				`${this.#task}-${round}.${ENDINGS.get(result.format) ?? result.format}`,
			);
		} catch (error) {
			fill(this.#status, sentence(/** @type {Error} */ (error).message));
		}
	}

	#saveHistory() {
		const query = this.#role === "coordinator" ? "?sites=true" : "";
		this.#save(
			`${taskPath(this.#task)}/history${query}`,
			`${this.#task}-history.json`,
		);
	}

	/**
	 * By a form, so that the browser writes the answer straight to disk, and no address holds the token.
	 *
	 * @param {string} path
	 * @param {string} filename
	 */
	#save(path, filename) {
		const target = `download-${performance.now()}`;
		const frame = h("iframe", { name: target, hidden: true });
		const form = h(
			"form",
			{ method: "post", action: `v1/${path}`, target, hidden: true },
			h("input", {
				type: "hidden",
				name: "access_token",
				value: this.#api.token,
			}),
			h("input", { type: "hidden", name: "filename", value: filename }),
		);
		this.element.append(frame, form);
		// A file is saved and never loaded, so only a refusal is.
		frame.addEventListener("load", () => {
			if (frame.contentDocument?.URL === "about:blank") return;
			fill(this.#status, "The download failed, so try again.");
			frame.remove();
		});
		fill(this.#status);
		form.submit();
		form.remove();
	}
}

/**
 * @param {string} label
 * @param {string} title
 * @param {() => unknown} save
 */
function downloadButton(label, title, save) {
	return button(label, save, {
		class: "download",
		title,
		"aria-label": `Download ${label}`,
	});
}
