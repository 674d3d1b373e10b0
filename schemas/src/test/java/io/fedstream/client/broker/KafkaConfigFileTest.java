package io.fedstream.client.broker;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.FedstreamException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class KafkaConfigFileTest {
  private static final String LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule ";

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(
      strings = {"required password=my hunter;", "hunter;", "required password=\"a\"hunter\";"})
  void aMistypedLoginIsRefusedWithoutShowingAnyOfIt(String rest) throws IOException {
    Path file = write(LOGIN + rest);

    assertThatThrownBy(() -> KafkaConfigFile.read(file))
        .isInstanceOf(FedstreamException.class)
        .hasMessageContaining("sasl.jaas.config")
        .hasMessageNotContaining("hunter")
        .hasNoCause();
  }

  @ParameterizedTest
  @ValueSource(strings = {LOGIN + "required username='a' password='b c' ; ", "${file:/x:login}"})
  void aLoginIsPassedOnAsItIs(String login) throws IOException {
    assertThat(KafkaConfigFile.read(write(login))).containsEntry("sasl.jaas.config", login);
  }

  private Path write(String login) throws IOException {
    return Files.writeString(folder.resolve("client.properties"), "sasl.jaas.config=" + login);
  }
}
