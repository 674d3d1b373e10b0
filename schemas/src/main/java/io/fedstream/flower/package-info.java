/** Flower's messages as records in memory. It imports no Kafka. */
@PublicApi
package io.fedstream.flower;

import io.fedstream.PublicApi;
