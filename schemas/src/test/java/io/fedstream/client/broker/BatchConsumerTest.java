package io.fedstream.client.broker;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.client.Connection;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import org.apache.kafka.common.errors.TimeoutException;
import org.junit.jupiter.api.Test;

class BatchConsumerTest {
  /** Kafka casts the handlers of the requests that it gives up on to a class of its own. */
  @Test
  void aRequestThatCannotBeSentTimesOut() throws IOException {
    int port;
    try (ServerSocket closed = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = closed.getLocalPort();
    }
    try (var consumer =
        BatchConsumer.open(KafkaSettings.consumer(Connection.to("127.0.0.1:" + port)))) {
      assertThatThrownBy(() -> consumer.partitionsFor("t", Duration.ofSeconds(1)))
          .isInstanceOf(TimeoutException.class);
    }
  }
}
