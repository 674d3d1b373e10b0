/** @file Draws values over rounds with uPlot, in the page's colours. */

import { fill, h, named } from "./dom.js";
import uPlot from "./uplot.js";
import { number } from "./words.js";

/**
 * @typedef {object} Plot
 * @property {string} title
 * @property {string} note
 * @property {number[]} rounds
 * @property {{label: string, colour: string, values: (?number)[], isDashed: boolean}[]} lines
 * @property {?number} [best] the round to mark
 * @property {{round: number, value: number, isOutlier: boolean}[]} [dots]
 */

const HEIGHT = 200;
const FONT = "12px system-ui, sans-serif";
const ROUND_STEPS = Array.from({ length: 16 }, (_, power) =>
	[1, 2, 5].map((n) => n * 10 ** power),
);

/** Dots that span more than this factor get a logarithmic axis, or one outlier would flatten all. */
const WIDEST_LINEAR = 30;

const darkness = matchMedia("(prefers-color-scheme: dark)");

export class Chart {
	#caption = h("figcaption");
	#area = h("div", { class: "plot", role: "img" });
	#resizing = new ResizeObserver(() => this.#fit());
	#recolour = () => this.#chart?.redraw(false, true);
	/** @type {Plot} */
	#plot = { title: "", note: "", rounds: [], lines: [] };
	/** @type {?uPlot} */
	#chart = null;
	#shape = "";
	/** The least and the greatest dot. */
	#extent = [Infinity, -Infinity];

	element = h("figure", { class: "card" }, this.#caption, this.#area);

	constructor() {
		this.#resizing.observe(this.#area);
		darkness.addEventListener("change", this.#recolour);
	}

	/** @param {Plot} plot */
	show(plot) {
		const zoom = this.#zoom();
		this.#plot = plot;
		this.#extent = (plot.dots ?? []).reduce(
			([least, most], { value }) => [
				Math.min(least, value),
				Math.max(most, value),
			],
			[Infinity, -Infinity],
		);
		const [least, most] = this.#extent;
		const isLog = least > 0 && most > least * WIDEST_LINEAR;
		const note = isLog ? `${plot.note} · log scale` : plot.note;
		fill(
			this.#caption,
			h("h3", {}, named(plot.title)),
			h("span", { class: "quiet" }, note),
		);
		this.#area.ariaLabel = describe(plot);

		/** @type {uPlot.AlignedData} */
		const data = [plot.rounds, ...plot.lines.map((line) => line.values)];
		const shape = JSON.stringify([isLog, plot.lines.map((line) => line.label)]);
		if (this.#chart && shape === this.#shape) {
			this.#chart.setData(data);
		} else {
			this.#chart?.destroy();
			this.#chart = new uPlot(this.#options(isLog), data, this.#area);
			this.#shape = shape;
		}
		if (zoom) this.#chart.setScale("x", zoom);
	}

	remove() {
		this.#resizing.disconnect();
		darkness.removeEventListener("change", this.#recolour);
		this.#chart?.destroy();
		this.element.remove();
	}

	#fit() {
		const width = this.#area.clientWidth;
		if (this.#chart && this.#chart.width !== width)
			this.#chart.setSize({ width, height: HEIGHT });
	}

	/** The rounds that the reader has dragged over, which news must not undo. */
	#zoom() {
		const { min, max } = this.#chart?.scales.x ?? {};
		const { rounds } = this.#plot;
		const isZoomed =
			min != null &&
			max != null &&
			(min > rounds[0] || max < rounds[rounds.length - 1]);
		return isZoomed ? { min, max } : null;
	}

	/**
	 * @param {boolean} isLog
	 * @returns {uPlot.Options}
	 */
	#options(isLog) {
		const axis = {
			font: FONT,
			stroke: () => colour("--quiet"),
			ticks: { show: false },
		};
		return {
			width: this.#area.clientWidth,
			height: HEIGHT,
			padding: [20, 16, 0, 0],
			cursor: { y: false },
			legend: {
				markers: {
					width: 1.5,
					stroke: (_, series) => `var(${this.#plot.lines[series - 1]?.colour})`,
					dash: (_, series) =>
						this.#plot.lines[series - 1]?.isDashed ? "dotted" : "solid",
				},
			},
			scales: {
				x: {
					time: false,
					range: (_, min, max) =>
						min === max ? [min - 1, max + 1] : [min, max],
				},
				y: {
					distr: isLog ? 3 : 1,
					range: (_, min, max) => this.#range(min, max, isLog),
				},
			},
			axes: [
				{ ...axis, size: 28, incrs: ROUND_STEPS.flat(), grid: { show: false } },
				{
					...axis,
					size: 50,
					space: 24,
					grid: {
						stroke: () => colour("--grid"),
						width: 1,
						filter: gridLines(isLog),
					},
					values: (_, ticks) =>
						ticks.map((tick) => (tick === null ? "" : number(tick))),
				},
			],
			series: [
				{ label: "round", value: (_, round) => round ?? "latest" },
				...this.#plot.lines.map((line) => ({
					label: line.label,
					stroke: () => colour(line.colour),
					width: 2,
					dash: line.isDashed ? [8, 6] : [],
					spanGaps: true,
					points: { size: 5, space: 14, fill: () => colour(line.colour) },
					/** @type {uPlot.Series.Value} */
					value: (chart, value, series, at) =>
						number(
							at === null
								? [...chart.data[series]].findLast((one) => one !== null)
								: value,
						),
				})),
			],
			hooks: {
				drawAxes: [(chart) => drawDots(chart, this.#plot)],
				draw: [(chart) => drawBest(chart, this.#plot)],
			},
		};
	}

	/**
	 * Takes in the dots too.
	 *
	 * @param {?number} min
	 * @param {?number} max
	 * @param {boolean} isLog
	 * @returns {uPlot.Range.MinMax}
	 */
	#range(min, max, isLog) {
		const least = Math.min(min ?? Infinity, this.#extent[0]);
		const most = Math.max(max ?? -Infinity, this.#extent[1]);
		if (least > most) return [0, 1];
		// uPlot never finishes the ticks of a logarithmic axis that starts just below a power of ten.
		return isLog
			? uPlot.rangeLog(least / 1.5, most * 1.5, 10, false)
			: uPlot.rangeNum(least, most, 0.1, true);
	}
}

/**
 * A logarithmic axis would otherwise have nine lines for each power of ten.
 *
 * @param {boolean} isLog
 */
function gridLines(isLog) {
	return (/** @type {uPlot} */ _, /** @type {number[]} */ ticks) =>
		ticks.map((tick) =>
			!isLog || /^1e/.test(tick.toExponential(0)) ? tick : null,
		);
}

/** @param {string} name of a CSS variable */
function colour(name) {
	return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/**
 * For those who cannot see it.
 *
 * @param {Plot} plot
 */
function describe({ title, rounds, lines, best }) {
	const courses = lines.map(({ label, values }) => {
		const known = values.filter((value) => value !== null);
		return `${label} from ${number(known[0])} to ${number(known.at(-1))}`;
	});
	const mark = best == null ? "" : `; round ${best} is best`;
	return `${title}, rounds ${rounds[0]} to ${rounds.at(-1)}: ${courses.join("; ")}${mark}`;
}

/**
 * @param {uPlot} chart
 * @param {number} round
 */
function isInView({ scales }, round) {
	const { min = 0, max = 0 } = scales.x;
	return round >= min && round <= max;
}

/**
 * Outliers differ in shape too, since not everyone can tell the colours apart.
 *
 * @param {uPlot} chart
 * @param {Plot} plot
 */
function drawDots(chart, { dots = [] }) {
	const { ctx } = chart;
	const [plain, marked] = [new Path2D(), new Path2D()];
	const radius = 2.2 * uPlot.pxRatio;
	for (const { round, value, isOutlier } of dots.filter((dot) =>
		isInView(chart, dot.round),
	)) {
		const [x, y] = [
			chart.valToPos(round, "x", true),
			chart.valToPos(value, "y", true),
		];
		if (isOutlier) {
			marked.moveTo(x - 2 * radius, y);
			marked.lineTo(x, y - 2 * radius);
			marked.lineTo(x + 2 * radius, y);
			marked.lineTo(x, y + 2 * radius);
		} else {
			plain.moveTo(x, y);
			plain.arc(x, y, radius, 0, 2 * Math.PI);
		}
	}
	ctx.save();
	ctx.fillStyle = colour("--dot");
	ctx.fill(plain);
	ctx.fillStyle = colour("--bad");
	ctx.fill(marked);
	ctx.restore();
}

/**
 * @param {uPlot} chart
 * @param {Plot} plot
 */
function drawBest(chart, { best }) {
	if (best == null || !isInView(chart, best)) return;
	const { ctx, bbox } = chart;
	const pixel = uPlot.pxRatio;
	const x = Math.round(chart.valToPos(best, "x", true));
	ctx.save();
	ctx.strokeStyle = ctx.fillStyle = colour("--good");
	ctx.lineWidth = pixel;
	ctx.setLineDash([4 * pixel, 3 * pixel]);
	ctx.beginPath();
	ctx.moveTo(x, bbox.top);
	ctx.lineTo(x, bbox.top + bbox.height);
	ctx.stroke();
	ctx.font = `600 ${11 * pixel}px system-ui, sans-serif`;
	ctx.textAlign = "center";
	ctx.textBaseline = "bottom";
	ctx.fillText("best", x, bbox.top - 3 * pixel);
	ctx.restore();
}
