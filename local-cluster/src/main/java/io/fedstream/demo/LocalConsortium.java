package io.fedstream.demo;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import com.google.common.util.concurrent.Uninterruptibles;
import io.fedstream.client.Client;
import io.fedstream.client.Connection;
import io.fedstream.client.Holder;
import io.fedstream.client.SigningKey;
import io.fedstream.proto.Policy;
import io.fedstream.wire.Encoding;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.commons.io.function.Uncheck;

/** Makes up the keys and the policy of a secure task, and runs its two holders in this process. */
public final class LocalConsortium implements AutoCloseable {
  public static final List<String> HOLDERS = List.of("holder-a", "holder-b");
  public static final int MIN_MEMBERS = 3;

  private static final double MAX_WEIGHT = 5_000;

  private final Path folder = Uncheck.get(() -> Files.createTempDirectory("fedstream-consortium-"));
  private final List<String> sites;
  private final Connection connection;
  private final List<Thread> holders = new ArrayList<>();

  public LocalConsortium(Connection plain, String task, List<String> sites, List<String> metrics) {
    this.sites = sites;
    Policy.Builder policy =
        Policy.newBuilder().setTask(task).setMinMembers(MIN_MEMBERS).addAllMetrics(metrics);
    for (String site : sites) {
      policy
          .addRosterBuilder()
          .setClient(site)
          .setMaxWeight(MAX_WEIGHT)
          .setPublicKey(SigningKey.create(keyOf(site)));
    }
    for (String holder : HOLDERS) {
      policy
          .addHoldersBuilder()
          .setClient(holder)
          .setPublicKey(SigningKey.create(folder.resolve(holder + ".pem")));
    }
    Path file =
        Uncheck.get(
            () -> Files.write(folder.resolve("policy.json"), Encoding.JSON.encode(policy.build())));
    this.connection = plain.withPolicy(file).withJournal(folder);
    for (String holder : HOLDERS) {
      Thread thread = new Thread(() -> hold(holder), "fedstream-" + holder);
      thread.setDaemon(true);
      thread.start();
      holders.add(thread);
    }
  }

  /** With the policy, for the coordinator and the sites. */
  public Connection connection() {
    return connection;
  }

  /** {@code any} is a client over {@link #connection}. */
  public Client site(Client any, String id) {
    return any.as(id).signedBy(SigningKey.read(keyOf(id)));
  }

  @Override
  public void close() {
    holders.forEach(Thread::interrupt);
    holders.forEach(Uninterruptibles::joinUninterruptibly);
    Uncheck.run(() -> MoreFiles.deleteRecursively(folder, RecursiveDeleteOption.ALLOW_INSECURE));
  }

  private Path keyOf(String site) {
    return folder.resolve(sites.indexOf(site) + ".pem");
  }

  private void hold(String id) {
    try (Holder holder =
        new Holder(
            connection,
            SigningKey.read(folder.resolve(id + ".pem")),
            folder.resolve(id),
            note -> {})) {
      holder.serve(() -> {});
    }
  }
}
