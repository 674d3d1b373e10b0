/** @file The parts of the API's answers that the page reads. openapi.yaml describes them. */

/** @typedef {string} Int64 Protobuf's JSON has these as text, and may leave out a 0. */
/** @typedef {{task: string, client: string, role: string, expires: string}} Invitation */
/** @typedef {{lastRound: Int64, metric?: string, patience?: Int64}} Repeat */
/** @typedef {{missingOffers?: string[], missingAnswers?: string[], closed?: boolean}} SecureRound */
/** @typedef {{round: Int64, result: {format: string, size: Int64}}} Result */

/**
 * @typedef {object} Start
 * @property {Int64} [goal]
 * @property {Repeat} [repeat]
 * @property {{lastRound?: Int64}} [async]
 * @property {{scoresOnly?: boolean}} [resolved]
 */

/**
 * @typedef {object} TaskState
 * @property {{round: Int64, start: Start, startedAtMs: Int64, deadlineMs?: Int64, secure?: SecureRound}} [open]
 * @property {{round: Int64, code: string, message: string}} [lastEnded]
 * @property {Result} [newestResult]
 * @property {Result} [bestResult]
 * @property {{round?: Int64, repeat: Repeat, bestRound?: Int64, sinceBest?: Int64}} [study]
 * @property {{round?: Int64, reason: string, message?: string}} [finish]
 * @property {{epsilon?: number, delta?: number, maxEpsilon?: number}} [privacy]
 * @property {boolean} [deleted]
 */

/**
 * @typedef {object} SiteState
 * @property {string} client
 * @property {string} state
 * @property {boolean} missing
 * @property {?{round: ?number, score: boolean, cause: string, message: string, time: string}} lastRejection
 */

/**
 * @typedef {object} Progress
 * @property {string} version
 * @property {number} stateVersion
 * @property {number} included
 * @property {boolean} closing
 * @property {number} invitations
 * @property {number} totalSites
 * @property {number} totalMissing
 * @property {SiteState[]} sites
 */

/** @typedef {Record<string, unknown>} Metrics */
/** @typedef {{weight: ?number, norm: ?number, metrics: Metrics, scores: Metrics}} SiteEntry */

/**
 * @typedef {object} Entry One round of the history.
 * @property {number} round
 * @property {string} code
 * @property {number} members
 * @property {number} scorers
 * @property {boolean} trains
 * @property {Metrics} metrics
 * @property {Metrics} scores
 * @property {string} closedAt
 * @property {?number} epsilon
 * @property {Record<string, SiteEntry>} [sites]
 */

/**
 * @typedef {object} Snapshot All that the page knows of a task.
 * @property {TaskState} state
 * @property {?Progress} progress Only a coordinator has it.
 * @property {Entry[]} history The same list for as long as no round ends.
 * @property {Entry[]} recent The newest rounds with their sites, for a coordinator.
 */

export {};
