/** @file Builds elements. Text only ever becomes a text node, so no name can become markup. */

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} [attributes] a function listens, and false or null leaves one out
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
	const element = document.createElement(tag);
	for (const [name, value] of Object.entries(attributes)) {
		if (typeof value === "function") {
			element.addEventListener(
				name.replace(/^on/, ""),
				/** @type {EventListener} */ (value),
			);
		} else if (value !== false && value != null) {
			element.setAttribute(name, value === true ? "" : String(value));
		}
	}
	element.append(...nodes(children));
	return element;
}

/**
 * Replaces only the children that differ, so that news disturbs no selection. The focus passes to
 * the element with the same `data-key`.
 *
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
	const focused = document.activeElement;
	const key = parent.contains(focused) && focused?.getAttribute("data-key");
	const old = [...parent.childNodes];
	const fresh = nodes(children);
	fresh.forEach((child, i) => {
		if (!old[i]) parent.append(child);
		else if (!old[i].isEqualNode(child)) old[i].replaceWith(child);
	});
	for (const rest of old.slice(fresh.length)) rest.remove();
	if (key && !focused?.isConnected) {
		const twin = parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
		if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
	}
}

/**
 * A user's text, which cannot turn the direction of what is around it.
 *
 * @param {string} text
 */
export function named(text) {
	return h("bdi", {}, text);
}

/**
 * @param {string} text
 * @param {string} [tone] good, warn, bad or busy
 */
export function badge(text, tone = "plain") {
	return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {string} text
 * @param {() => unknown} onclick
 * @param {Record<string, unknown>} [more]
 */
export function button(text, onclick, more = {}) {
	return h(
		"button",
		{ type: "button", "data-key": text, onclick, ...more },
		text,
	);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
	return h("label", { class: "field" }, h("span", {}, label), control);
}

/**
 * A table that a narrow screen scrolls sideways.
 *
 * @param {string} label
 * @param {...Child} parts
 */
export function table(label, ...parts) {
	const region = {
		class: "scroll",
		role: "region",
		"aria-label": label,
		tabindex: 0,
	};
	return h("div", region, h("table", {}, ...parts));
}

/** @param {...string} labels */
export function tableHead(...labels) {
	return h(
		"thead",
		{},
		h("tr", {}, ...labels.map((label) => h("th", { scope: "col" }, label))),
	);
}

/**
 * @param {Child[]} children
 * @returns {Node[]}
 */
function nodes(children) {
	return children.flatMap((child) =>
		child
			? [typeof child === "string" ? document.createTextNode(child) : child]
			: [],
	);
}
