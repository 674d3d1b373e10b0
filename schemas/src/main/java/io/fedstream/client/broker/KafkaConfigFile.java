package io.fedstream.client.broker;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.config.SaslConfigs;
import org.apache.kafka.common.config.types.Password;
import org.apache.kafka.common.security.JaasContext;
import org.jspecify.annotations.Nullable;

/** A Kafka client's properties file, for TLS and SASL. No message here shows any of its values. */
public final class KafkaConfigFile {
  private static final int MAX_BYTES = 1 << 20;

  private KafkaConfigFile() {}

  public static Map<String, String> read(Path file) {
    String subject = "the Kafka properties file " + Text.quote(file.toString());
    Properties properties = new Properties();
    try (InputStream in = Files.newInputStream(file)) {
      byte[] content = in.readNBytes(MAX_BYTES + 1);
      if (content.length > MAX_BYTES) {
        throw FedstreamException.invalid(subject + " is over the limit of " + MAX_BYTES + " bytes");
      }
      properties.load(new StringReader(new String(content, UTF_8).replaceFirst("^\uFEFF", "")));
    } catch (IOException e) {
      throw FedstreamException.invalid(subject + " is missing or cannot be read");
    } catch (IllegalArgumentException e) {
      throw FedstreamException.invalid(subject + " has a bad escape: write a backslash twice");
    }
    Map<String, String> settings = new TreeMap<>();
    properties.forEach((name, value) -> settings.put(name.toString(), value.toString()));
    checkLogin(subject, settings.get(SaslConfigs.SASL_JAAS_CONFIG));
    return settings;
  }

  /** Kafka's own message would quote the word that it stopped at, which may be the password. */
  private static void checkLogin(String subject, @Nullable String login) {
    if (login == null || login.contains("${")) { // A config provider fills that in later.
      return;
    }
    try {
      JaasContext.loadClientContext(Map.of(SaslConfigs.SASL_JAAS_CONFIG, new Password(login)));
    } catch (IllegalArgumentException | KafkaException e) {
      throw FedstreamException.invalid(
          subject
              + " has a sasl.jaas.config that Kafka refuses: it takes an allowed login module,"
              + " the word required, pairs such as password=\"...\", and a semicolon");
    }
  }
}
