package io.fedstream.cli.access;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.BrokerOptions;
import io.fedstream.cli.ClusterCommand;
import io.fedstream.cli.Interruptible;
import io.fedstream.cli.Subcommand;
import io.fedstream.cli.render.Terminal;
import io.fedstream.gateway.Gateway;
import io.fedstream.gateway.GatewaySettings;
import io.fedstream.kafka.KafkaAccess;
import io.fedstream.proto.Code;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "gateway",
    sortOptions = false,
    abbreviateSynopsis = true,
    description =
        "Serve the job to sites over HTTPS, until Ctrl-C. Several may stand behind one address.")
public final class GatewayCommand extends Subcommand {
  public static final String HOST = "127.0.0.1";
  public static final int PORT = 8080;

  @Option(
      names = "--port",
      paramLabel = "PORT",
      description = "Default: ${DEFAULT-VALUE}. 0 picks a free one.")
  int port = PORT;

  @Option(
      names = "--host",
      paramLabel = "HOST",
      description = "The address to listen on, such as 0.0.0.0. Default: ${DEFAULT-VALUE}.")
  String host = HOST;

  @Option(
      names = "--data-dir",
      paramLabel = "DIR",
      description =
          "For the models that it serves. Nothing stays there. Default: the temporary folder.")
  Path folder = Path.of(System.getProperty("java.io.tmpdir"));

  @Option(
      names = "--dashboard",
      paramLabel = "URL",
      description = "Flink's dashboard, to which the page then links for coordinators.")
  @Nullable URI dashboard;

  @Mixin GatewaySettings settings = new GatewaySettings();
  @Mixin BrokerOptions broker = new BrokerOptions("127.0.0.1:" + ClusterCommand.KAFKA_PORT);

  @Override
  public void run() {
    KafkaAccess kafka = broker.access();
    requireWritable(folder);
    if (dashboard != null && !dashboard.toString().matches("(?i)https?://[^/?#].*")) {
      throw FedstreamException.invalid(
          "--dashboard must be an address that starts with http:// or https://");
    }
    try (Gateway gateway = new Gateway(settings, host, port)) {
      Optional.ofNullable(dashboard).ifPresent(gateway::linkDashboard);
      Interruptible.untilSignal(() -> serve(gateway, kafka));
    }
  }

  private Gateway serve(Gateway gateway, KafkaAccess kafka) {
    gateway.serve(kafka, folder, why -> terminal.note(why.getMessage() + "; trying again"));
    terminal.note("logging to " + Terminal.logFile() + "; press Ctrl-C to stop");
    terminal.print("ready: gateway " + gateway.url());
    while (!Thread.currentThread().isInterrupted()) {
      LockSupport.park();
    }
    return gateway;
  }

  private static void requireWritable(Path folder) {
    try {
      Files.delete(
          Files.createTempFile(
              Files.isDirectory(folder) ? folder : Files.createDirectories(folder),
              "fedstream-",
              null));
    } catch (IOException e) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          "the gateway cannot write in " + Text.quote(folder.toString()),
          e);
    }
  }
}
