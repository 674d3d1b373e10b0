/** FCP's Configurations, in the schemas of both eras. It imports no Kafka. */
package io.fedstream.fcp;
