/** @file Asks before something is done, and stays open to say if it was refused. */

import { button, fill, h } from "./dom.js";
import { sentence } from "./words.js";

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} text
 * @property {string} label of the button that does it
 * @property {HTMLElement} [field]
 * @property {boolean} [isGrave]
 */

/**
 * @param {AbortSignal} signal closes the dialog
 * @param {Question} question
 * @param {() => Promise<unknown>} act
 */
export function confirm(signal, { title, text, label, field, isGrave }, act) {
	const refusal = h("p", { class: "error", role: "alert" });
	const submit = h("button", { class: isGrave ? "danger" : "primary" }, label);
	/** @type {HTMLDialogElement} */
	const dialog = h(
		"dialog",
		{ class: "card", "aria-label": title, onclose: () => dialog.remove() },
		h(
			"form",
			{ class: "stack", onsubmit },
			h("h2", {}, title),
			h("p", {}, text),
			field,
			refusal,
			h(
				"div",
				{ class: "row end" },
				button("Cancel", () => dialog.close()),
				submit,
			),
		),
	);

	/** @param {Event} event */
	async function onsubmit(event) {
		event.preventDefault();
		submit.disabled = true;
		try {
			await act();
			dialog.close();
		} catch (error) {
			fill(refusal, sentence(/** @type {Error} */ (error).message));
			submit.disabled = false;
			submit.focus();
		}
	}

	signal.addEventListener("abort", () => dialog.close());
	document.body.append(dialog);
	dialog.showModal();
}
