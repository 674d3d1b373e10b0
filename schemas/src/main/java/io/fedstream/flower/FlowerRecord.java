package io.fedstream.flower;

/** One of the three kinds of record. Its entries keep their order, which equality ignores. */
public sealed interface FlowerRecord permits ArrayRecord, MetricRecord, ConfigRecord {}
