/** @file The form that asks for a token. */

import { field, h } from "./dom.js";

/**
 * @param {string} refusal
 * @param {(token: string) => void} signIn
 * @returns {HTMLElement}
 */
export function signInForm(refusal, signIn) {
	const token = h("input", {
		type: "password",
		required: true,
		autocomplete: "off",
	});
	/** @param {Event} event */
	function onsubmit(event) {
		event.preventDefault();
		signIn(token.value);
	}
	return h(
		"form",
		{ class: "card sign-in", onsubmit },
		h("h1", {}, "Sign in"),
		h(
			"p",
			{ class: "quiet" },
			"Paste a token from your coordinator, or open the link that ",
			h("code", {}, "fedstream up"),
			" has printed. Each start prints a new one.",
		),
		field("Token", token),
		h("p", { class: "error", role: "alert" }, refusal),
		h("button", { class: "primary" }, "Sign in"),
	);
}
