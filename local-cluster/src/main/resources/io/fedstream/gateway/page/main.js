/** @file Chooses what the page shows: the form for a token, the list of tasks, or one task. */

import { accountLinks } from "./account.js";
import { Api, Problem } from "./api.js";
import { h } from "./dom.js";
import { persist, showOutage } from "./live.js";
import {
	chosenTask,
	forgetToken,
	keepToken,
	keptToken,
	linkTo,
	takeTokenFromLink,
} from "./session.js";
import { signInForm } from "./sign-in.js";
import { showTaskList } from "./task-list.js";
import { showTask } from "./task-view.js";
import { sentence } from "./words.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const account = /** @type {HTMLElement} */ (document.getElementById("account"));

let view = new AbortController();

/** The operator who has just come is taken straight to a sole task. */
let hasJustCome = true;

/** @param {string} [refusal] why the last token was not taken */
async function show(refusal = "") {
	view.abort();
	view = new AbortController();
	const { signal } = view;
	hasJustCome = takeTokenFromLink() || hasJustCome;
	showOutage(null);
	document.title = "fedstream";
	const token = keptToken();
	if (token === null) {
		account.replaceChildren();
		main.replaceChildren(signInForm(refusal, signIn));
		main.querySelector("input")?.focus();
		return;
	}
	main.replaceChildren(h("p", { class: "empty" }, "Loading…"));
	try {
		await showSignedIn(new Api(token, signal));
	} catch (error) {
		if (signal.aborted) return;
		if (error instanceof Problem) return signOut(sentence(error.message));
		main.replaceChildren(
			h("p", { class: "empty" }, `The page has failed, so reload it. ${error}`),
		);
		throw error;
	}
}

/**
 * Goes on until the token or the view ends.
 *
 * @param {Api} api
 */
async function showSignedIn(api) {
	const [caller, listing] = await persist(api, (attempt) =>
		Promise.all([attempt.get("token"), attempt.get("tasks")]),
	);
	const task = caller.task || chosenTask();
	account.replaceChildren(
		...accountLinks(caller, listing.dashboard, () => signOut()),
	);
	if (task) {
		hasJustCome = false;
		await showTask(main, api, caller, task);
	} else {
		await showTaskList(main, api, (tasks) => {
			if (hasJustCome && tasks.length === 1) location.replace(linkTo(tasks[0]));
			hasJustCome &&= tasks.length === 0;
		});
	}
}

/** @param {string} token */
function signIn(token) {
	keepToken(token);
	show();
}

/** @param {string} [refusal] */
function signOut(refusal) {
	forgetToken();
	show(refusal);
}

addEventListener("hashchange", () => show());
show();
