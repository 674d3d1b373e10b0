/**
 * The job's graph, operators, serializers and options, and the classes that users start it or audit
 * it with. It may import everything else in the job.
 */
package io.fedstream.flink;
