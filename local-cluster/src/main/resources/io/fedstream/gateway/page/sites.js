/** @file The table of sites, which can be sorted and searched. */

import { button, fill, h, named, table } from "./dom.js";
import { siteColumns } from "./site-columns.js";
import { newestNumbers, siteRows } from "./site-rows.js";
import { studyMetric } from "./task-state.js";
import { byName, count } from "./words.js";

/** @typedef {import("./site-columns.js").Column} Column */
/** @typedef {import("./site-rows.js").SiteRow} SiteRow */
/** @typedef {import("./types.js").Snapshot} Snapshot */
/** @typedef {Pick<Column, "label" | "kind" | "isNumber">} Heading */

const ROWS_AT_ONCE = 25;
const NAME = { label: "Site" };

export class Sites {
	#search = h("input", {
		type: "search",
		placeholder: "Find a site",
		"aria-label": "Find a site",
		oninput: () => this.#draw(),
	});
	#head = h("tr");
	#body = h("tbody");
	#foot = h("p", { class: "row quiet footnote" });
	/** @type {?Snapshot} */
	#shown = null;
	/** @type {Map<string, SiteRow>} */
	#numbers = new Map();
	#order = { key: keyOf(NAME), direction: 1 };
	#limit = ROWS_AT_ONCE;
	/** @type {?string} */
	#picked = null;
	#onPick;

	element = h(
		"section",
		{ class: "card stack" },
		h("div", { class: "heading" }, h("h2", {}, "Sites"), this.#search),
		table("Sites", h("thead", {}, this.#head), this.#body),
		this.#foot,
	);

	/** @param {(site: ?string) => void} onPick */
	constructor(onPick) {
		this.#onPick = onPick;
	}

	/** @param {Snapshot} snapshot */
	show(snapshot) {
		if (snapshot.recent !== this.#shown?.recent)
			this.#numbers = newestNumbers(snapshot.recent);
		this.#shown = snapshot;
		this.#draw();
	}

	#draw() {
		const { state, progress } = /** @type {Snapshot} */ (this.#shown);
		const all = siteRows(this.#numbers, progress?.sites ?? []);
		const columns = siteColumns(all, studyMetric(state));
		const sought = this.#search.value.trim().toLowerCase();
		const found = all.filter((row) =>
			row.client.toLowerCase().includes(sought),
		);
		const rows = found.sort(this.#comparing(columns)).slice(0, this.#limit);
		const total = Math.max(all.length, progress?.totalSites ?? 0);
		const more = () => {
			this.#limit *= 4;
			this.#draw();
		};
		this.element.hidden = all.length === 0;
		this.#search.hidden = all.length <= ROWS_AT_ONCE && !sought;
		fill(
			this.#head,
			...[NAME, ...columns].map((column) => this.#heading(column)),
		);
		fill(this.#body, ...rows.map((row) => this.#row(row, columns)));
		fill(
			this.#foot,
			rows.length < total && `${rows.length} of ${count(total, "site")}. `,
			this.#numbers.size > 0 && "Choose a site to draw its own curves above.",
			rows.length < found.length &&
				button("Show more sites", more, { class: "link" }),
		);
	}

	/**
	 * Sites without a value come last in either direction.
	 *
	 * @param {Column[]} columns
	 */
	#comparing(columns) {
		const { key, direction } = this.#order;
		const rank = columns.find((column) => keyOf(column) === key)?.rank;
		return (/** @type {SiteRow} */ a, /** @type {SiteRow} */ b) => {
			if (!rank) return direction * byName(a.client, b.client);
			const [x, y] = [rank(a), rank(b)];
			const difference =
				x === null || y === null
					? Number(x === null) - Number(y === null)
					: direction * (x - y);
			return difference || byName(a.client, b.client);
		};
	}

	/** @param {Heading} column */
	#heading(column) {
		const key = keyOf(column);
		const onclick = () => {
			this.#order = {
				key,
				direction: this.#order.key === key ? -this.#order.direction : 1,
			};
			this.#draw();
		};
		const sorted = this.#order.direction > 0 ? "ascending" : "descending";
		return h(
			"th",
			{
				scope: "col",
				class: column.isNumber && "number",
				"aria-sort": this.#order.key === key && sorted,
			},
			h(
				"button",
				{ type: "button", class: "bare", "data-key": key, onclick },
				column.kind && h("small", {}, `${column.kind} `),
				named(column.label),
			),
		);
	}

	/**
	 * @param {SiteRow} row
	 * @param {Column[]} columns
	 */
	#row(row, columns) {
		const { client } = row;
		const onclick = () => {
			this.#picked = this.#picked === client ? null : client;
			this.#onPick(this.#picked);
			this.#draw();
		};
		const pressed = String(this.#picked === client);
		const picker = {
			type: "button",
			class: "bare",
			"data-key": client,
			"aria-pressed": pressed,
			onclick,
		};
		return h(
			"tr",
			{},
			h("th", { scope: "row" }, h("button", picker, named(client))),
			...columns.map((column) => column.cell(row)),
		);
	}
}

/** @param {Heading} column */
function keyOf({ kind, label }) {
	return `${kind ?? ""}/${label}`;
}
