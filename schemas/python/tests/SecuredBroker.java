import io.fedstream.cluster.EmbeddedBroker;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;

/** A broker with TLS, logins and a quota. It prints its address, and ends with its input. */
class SecuredBroker {
  private static final String MODULES = "org.apache.kafka.common.security.";
  private static final double QUOTA_BYTES_PER_SECOND = 1_000_000;

  public static void main(String[] arguments) throws Exception {
    Path folder = Path.of(arguments[0]);
    String login =
        MODULES + "plain.PlainLoginModule required username=\"site-a\" password=\"secret\"";
    Map<String, Object> client =
        new HashMap<>(
            Map.of(
                "security.protocol", "SASL_SSL",
                "sasl.mechanism", "PLAIN",
                "sasl.jaas.config", login + ";",
                "ssl.truststore.type", "PEM",
                "ssl.truststore.location", folder.resolve("ca.pem").toString()));
    Map<String, String> settings = new HashMap<>();
    settings.put("listener.security.protocol.map", "PLAINTEXT:SASL_SSL,CONTROLLER:PLAINTEXT");
    settings.put("inter.broker.listener.name", "PLAINTEXT");
    settings.put("sasl.enabled.mechanisms", "PLAIN,OAUTHBEARER");
    settings.put("sasl.mechanism.inter.broker.protocol", "PLAIN");
    settings.put(
        "listener.name.plaintext.plain.sasl.jaas.config", login + " user_site-a=\"secret\";");
    settings.put(
        "listener.name.plaintext.oauthbearer.sasl.jaas.config",
        MODULES + "oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=b;");
    settings.put("ssl.keystore.type", "PEM");
    settings.put("ssl.keystore.location", folder.resolve("broker.pem").toString());
    settings.put("ssl.truststore.type", "PEM");
    settings.put("ssl.truststore.location", folder.resolve("ca.pem").toString());
    settings.put("quota.window.num", "2"); // Or the first ten seconds' worth would pass at once.

    EmbeddedBroker broker = EmbeddedBroker.start(folder.resolve("kafka"), 0, settings);
    client.put("bootstrap.servers", broker.bootstrap());
    try (Admin admin = Admin.create(client)) {
      List<NewTopic> topics =
          Stream.of("commands", "updates", "results", "receipts")
              .map(name -> new NewTopic("fedstream." + name, 1, (short) 1))
              .toList();
      admin.createTopics(topics).all().get();
      List<ClientQuotaAlteration.Op> rates =
          Stream.of("producer_byte_rate", "consumer_byte_rate")
              .map(rate -> new ClientQuotaAlteration.Op(rate, QUOTA_BYTES_PER_SECOND))
              .toList();
      ClientQuotaEntity slow = new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, "slow"));
      admin.alterClientQuotas(List.of(new ClientQuotaAlteration(slow, rates))).all().get();
    }
    System.out.println(broker.bootstrap());
    System.in.readAllBytes();
    Runtime.getRuntime().halt(0);
  }
}
