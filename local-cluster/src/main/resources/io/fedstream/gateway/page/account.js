/** @file The links at the top: who is signed in, and where else they can go. */

import { button, h, named } from "./dom.js";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/**
 * @param {import("./types.js").Invitation} caller
 * @param {?string} dashboard
 * @param {() => void} signOut
 * @returns {HTMLElement[]}
 */
export function accountLinks(caller, dashboard, signOut) {
	const isOperator = caller.task === "";
	const outside = { href: dashboard, target: "_blank", rel: "noreferrer" };
	return [
		...(isOperator ? [h("a", { href: "#tasks" }, "All tasks")] : []),
		...(dashboard && isReachable(dashboard)
			? [h("a", outside, "Flink dashboard")]
			: []),
		isOperator
			? h("span", { class: "quiet" }, "Operator")
			: h(
					"span",
					{ class: "quiet" },
					named(caller.client),
					` (${caller.role})`,
				),
		button("Sign out", signOut, { class: "link" }),
	];
}

/**
 * An address on the gateway's loopback is of no use to a browser elsewhere.
 *
 * @param {string} url
 */
function isReachable(url) {
	return (
		!LOOPBACK.test(new URL(url).hostname) || LOOPBACK.test(location.hostname)
	);
}
