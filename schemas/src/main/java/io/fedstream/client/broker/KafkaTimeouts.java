package io.fedstream.client.broker;

import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;

/**
 * Kafka refuses settings that contradict each other. One properties file serves all our clients, so
 * whatever it changes, the settings that depend on it are made to fit.
 */
public final class KafkaTimeouts {
  static final String DELIVERY = "delivery.timeout.ms";
  static final String REQUEST = "request.timeout.ms";
  static final long DEFAULT_REQUEST_MS = 30_000;

  private static final String BLOCK = "max.block.ms";
  private static final String LINGER = "linger.ms";
  private static final String CALL = "default.api.timeout.ms";
  private static final String IN_FLIGHT = "max.in.flight.requests.per.connection";
  private static final long DEFAULT_DELIVERY_MS = 120_000;
  private static final long DEFAULT_CALL_MS = 60_000;

  /** Only time limits them: idempotence needs retries, and so does a topic that is new. */
  private static final String RETRIES = "retries";

  /** Someone waits for the last record of every update. */
  private static final long MAX_LINGER_MS = 1_000;

  /** The most with which Kafka keeps records in order. */
  private static final long MAX_IN_FLIGHT = 5;

  private KafkaTimeouts() {}

  public static void fitProducer(Map<? super String, Object> settings) {
    settings.remove(RETRIES);
    long linger = Math.min(MAX_LINGER_MS, number(settings, LINGER, 0));
    long request =
        Math.min(Integer.MAX_VALUE - MAX_LINGER_MS, number(settings, REQUEST, DEFAULT_REQUEST_MS));
    put(settings, LINGER, linger);
    put(settings, REQUEST, request);
    put(
        settings,
        DELIVERY,
        Math.max(request + linger, number(settings, DELIVERY, DEFAULT_DELIVERY_MS)));
    // A full buffer is no failure while it drains.
    put(settings, BLOCK, Math.max(number(settings, DELIVERY, 0), number(settings, BLOCK, 0)));
    put(settings, IN_FLIGHT, Math.min(MAX_IN_FLIGHT, number(settings, IN_FLIGHT, MAX_IN_FLIGHT)));
  }

  public static void fitAdmin(Map<? super String, Object> settings) {
    settings.remove(RETRIES);
    long request = number(settings, REQUEST, DEFAULT_REQUEST_MS);
    put(settings, CALL, Math.max(request, number(settings, CALL, DEFAULT_CALL_MS)));
  }

  /** Throws Kafka's own exception, which names the setting, if it is no whole number. */
  static long number(Map<? super String, ?> settings, String name, long fallback) {
    Object value = settings.get(name);
    return value == null
        ? fallback
        : (Long) ConfigDef.parseType(name, value.toString(), ConfigDef.Type.LONG);
  }

  static void put(Map<? super String, Object> settings, String name, long value) {
    settings.put(name, Long.toString(Math.min(Integer.MAX_VALUE, value)));
  }
}
