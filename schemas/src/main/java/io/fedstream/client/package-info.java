/** The Java client's API. With its subpackages, it is the module's only user of Kafka. */
package io.fedstream.client;
