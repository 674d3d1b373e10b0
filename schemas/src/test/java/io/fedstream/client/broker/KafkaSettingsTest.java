package io.fedstream.client.broker;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;

import io.fedstream.client.Connection;
import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class KafkaSettingsTest {
  @Test
  void aUsersPropertiesOverrideTuningButNotGuarantees() {
    Connection connection =
        Connection.to("127.0.0.1:1")
            .withKafkaProperties(
                Map.of("linger.ms", "50", "acks", "0", "isolation.level", "read_uncommitted"));

    assertThat(KafkaSettings.updateProducer(connection))
        .containsEntry("linger.ms", "50")
        .containsEntry("acks", "all");
    assertThat(KafkaSettings.consumer(connection))
        .containsEntry("isolation.level", "read_committed")
        .containsEntry("allow.auto.create.topics", false);
  }

  @ParameterizedTest
  @CsvSource({
    "request.timeout.ms, 60000",
    "request.timeout.ms, 2147483647",
    "linger.ms, 100000",
    "delivery.timeout.ms, 10000",
    "default.api.timeout.ms, 10000",
    "max.block.ms, 9223372036854775807",
    "max.in.flight.requests.per.connection, 10"
  })
  void kafkaTakesOurSettingsBesideAnyOneOfTheUsers(String name, String value) {
    Connection connection = Connection.to("127.0.0.1:1").withKafkaProperties(Map.of(name, value));

    assertThatNoException()
        .isThrownBy(
            () -> {
              new KafkaProducer<>(KafkaSettings.updateProducer(connection)).close(Duration.ZERO);
              new KafkaProducer<>(KafkaSettings.commandProducer(connection)).close(Duration.ZERO);
              Admin.create(KafkaSettings.admin(connection)).close(Duration.ZERO);
            });
  }
}
