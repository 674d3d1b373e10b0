/** @file Keeps the token for this tab, and the chosen task in the address. */

// Gateways behind one proxy differ only in their paths.
const KEY = `fedstream ${location.pathname}`;

/**
 * Moves a link's token out of the address bar.
 *
 * @returns {boolean} whether there was one
 */
export function takeTokenFromLink() {
	const fields = new URLSearchParams(location.hash.slice(1));
	const token = fields.get("token");
	if (token === null) return false;
	fields.delete("token");
	history.replaceState(
		null,
		"",
		location.pathname + (fields.size > 0 ? `#${fields}` : ""),
	);
	keepToken(token);
	return true;
}

/** @param {string} token */
export function keepToken(token) {
	sessionStorage.setItem(KEY, token.trim());
}

/** @returns {?string} */
export function keptToken() {
	return sessionStorage.getItem(KEY);
}

export function forgetToken() {
	sessionStorage.removeItem(KEY);
}

/** @returns {?string} */
export function chosenTask() {
	return new URLSearchParams(location.hash.slice(1)).get("task");
}

/**
 * @param {string} task
 * @returns {string}
 */
export function linkTo(task) {
	return `#${new URLSearchParams({ task })}`;
}
