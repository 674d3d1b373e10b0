/** @file Lists who has a token for a task, and lets a coordinator invite and revoke. */

import { segment, taskPath } from "./api.js";
import { confirm } from "./confirm.js";
import { button, field, fill, h, named, table, tableHead } from "./dom.js";
import { count, moment, sentence } from "./words.js";

/** @typedef {import("./types.js").Invitation} Invitation */

export class Invitations {
	#client = h("input", {
		required: true,
		autocomplete: "off",
		autocapitalize: "none",
		spellcheck: "false",
	});
	#role = h("select");
	#days = h("input", {
		type: "number",
		min: 1,
		max: 3650,
		value: 365,
		required: true,
	});
	#total = h("span", { class: "quiet" });
	#outcome = h("div", { class: "stack", role: "status" });
	#rows = h("tbody");
	#list = table(
		"Invitations",
		tableHead("Client", "Role", "Valid until", "Action"),
		this.#rows,
	);
	/** @type {number | undefined} */
	#valid;
	#api;
	#path;
	#isOperator;

	element = h(
		"details",
		{ class: "card", ontoggle: () => this.#refresh() },
		h(
			"summary",
			{},
			h("h2", { class: "summary-title" }, "Invitations"),
			this.#total,
		),
		h(
			"div",
			{ class: "stack" },
			h(
				"form",
				{
					class: "row invite",
					onsubmit: (/** @type {Event} */ event) => this.#invite(event),
				},
				field("Client", this.#client),
				field("Role", this.#role),
				field("Days", this.#days),
				h("button", { class: "primary" }, "Invite"),
			),
			this.#outcome,
			this.#list,
		),
	);

	/**
	 * @param {import("./api.js").Api} api
	 * @param {string} task
	 * @param {Invitation} caller
	 */
	constructor(api, task, caller) {
		this.#api = api;
		this.#path = `${taskPath(task)}/invitations`;
		this.#isOperator = caller.task === "";
		const roles = ["site", "viewer", "holder", "coordinator"].filter((role) =>
			this.#mayDecide(role),
		);
		this.#role.append(...roles.map((role) => h("option", {}, role)));
	}

	/** @param {import("./types.js").Snapshot} snapshot */
	show({ progress }) {
		if (progress?.invitations === this.#valid) return;
		this.#valid = progress?.invitations;
		fill(this.#total, count(this.#valid ?? 0, "valid token"));
		this.#refresh();
	}

	/** @param {string} role */
	#mayDecide(role) {
		return this.#isOperator || role !== "coordinator";
	}

	async #refresh() {
		if (!this.element.open) return;
		try {
			/** @type {Invitation[]} */
			const all = await this.#api.get(this.#path);
			fill(this.#rows, ...all.map((one) => this.#row(one)));
			this.#list.hidden = all.length === 0;
		} catch (error) {
			this.#outcome.append(refusal(error));
		}
	}

	/** @param {Invitation} invitation */
	#row({ client, role, expires }) {
		const label = `Revoke ${client}`;
		const more = { class: "link", "aria-label": label, "data-key": label };
		return h(
			"tr",
			{},
			h("th", { scope: "row" }, named(client)),
			h("td", {}, role),
			h("td", {}, moment(expires)),
			h(
				"td",
				{},
				this.#mayDecide(role) &&
					button("Revoke", () => this.#revoke(client, role), more),
			),
		);
	}

	/** @param {Event} event */
	async #invite(event) {
		event.preventDefault();
		const asked = {
			client: this.#client.value.trim(),
			role: this.#role.value,
			expires: `${this.#days.valueAsNumber}d`,
		};
		try {
			const { client, token } = await this.#api.send("POST", this.#path, asked);
			const shown = h("input", {
				readonly: true,
				value: token,
				class: "token",
				"aria-label": "New token",
			});
			const ends = this.#isOperator
				? ""
				: " It ends when your own token does, if not before.";
			fill(
				this.#outcome,
				h(
					"p",
					{},
					"Copy the token for ",
					named(client),
					` now, since it is shown only once.${ends}`,
				),
				shown,
			);
			shown.focus();
			shown.select();
			this.#client.value = "";
			await this.#refresh();
		} catch (error) {
			fill(this.#outcome, refusal(error));
		}
	}

	/**
	 * @param {string} client
	 * @param {string} role
	 */
	#revoke(client, role) {
		const further =
			role === "coordinator" ? ", and so do those that it has made" : "";
		const question = {
			title: `Revoke ${client}?`,
			text: `Its tokens end at once${further}. Updates that it has sent still count.`,
			label: "Revoke",
			isGrave: true,
		};
		confirm(this.#api.signal, question, async () => {
			await this.#api.send("DELETE", `${this.#path}/${segment(client)}`);
			fill(this.#outcome);
			await this.#refresh();
		});
	}
}

/** @param {unknown} error */
function refusal(error) {
	return h(
		"p",
		{ class: "error" },
		sentence(/** @type {Error} */ (error).message),
	);
}
