/** @file Reads a task's state, by the rules of the wire contract. */

/** @typedef {import("./types.js").TaskState} TaskState */

/**
 * @param {TaskState} state
 * @returns {number} -1 if no round has ended
 */
export function lastEnded(state) {
	return Number(state.lastEnded?.round ?? -1);
}

/**
 * @param {TaskState} state
 * @returns {number} -1 if no round has started
 */
export function lastStarted(state) {
	return Number(state.open?.round ?? lastEnded(state));
}

/**
 * It holds only until a later round starts.
 *
 * @param {TaskState} state
 */
export function finish(state) {
	return Number(state.finish?.round ?? 0) >= lastStarted(state)
		? state.finish
		: undefined;
}

/**
 * Whether the job is about to open a study's next round.
 *
 * @param {TaskState} state
 */
export function isBetweenRounds(state) {
	return (
		state.study !== undefined &&
		Number(state.study.round ?? 0) === lastStarted(state) &&
		!finish(state) &&
		!state.deleted
	);
}

/**
 * @param {TaskState} state
 * @returns {?number}
 */
export function bestRound(state) {
	return state.study?.bestRound === undefined
		? null
		: Number(state.study.bestRound);
}

/**
 * The score that says which result is best.
 *
 * @param {TaskState} state
 * @returns {string | undefined}
 */
export function studyMetric(state) {
	return (state.open?.start.repeat ?? state.study?.repeat)?.metric;
}
