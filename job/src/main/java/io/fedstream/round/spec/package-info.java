/**
 * What a Start means: its aggregation, schedule, roster and limits, checked and with defaults.
 * Every stage may import it, and it imports none.
 */
package io.fedstream.round.spec;
