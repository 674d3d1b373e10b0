package io.fedstream.round.harness;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.proto.SecureMessage;
import io.fedstream.proto.TaskState;
import io.fedstream.secure.KeyHolder;
import io.fedstream.secure.Masker;
import io.fedstream.secure.SecureMessages;
import io.fedstream.secure.SecurePolicy;
import io.fedstream.secure.SecureRecord;
import io.fedstream.wire.Encoding;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Keys;
import io.fedstream.wire.Sha256;
import io.fedstream.wire.SignedHeaders;
import java.nio.file.Path;
import java.security.KeyPair;
import java.security.PrivateKey;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

/** The sites and holders of a secure task, with their real keys and folders. */
public final class Consortium implements AutoCloseable {
  /** The last site is a holder too. */
  public static final List<String> SITES = List.of("a", "b", "c", "d", "h2");

  public static final List<String> HOLDERS = List.of("h1", "h2");

  private static final Map<String, KeyPair> KEYS = new ConcurrentHashMap<>();

  private final Path folder;
  private final SecurePolicy policy;
  private final Map<String, KeyHolder> holders = new HashMap<>();

  public Consortium(Path folder) {
    this(folder, "'metrics': ['loss', 'accuracy']");
  }

  public Consortium(Path folder, String settings) {
    this.folder = folder;
    this.policy = SecurePolicy.parse(json(settings).replace('\'', '"').getBytes(UTF_8));
  }

  public static PrivateKey key(String client) {
    return pair(client).getPrivate();
  }

  public SecurePolicy policy() {
    return policy;
  }

  public Path folder() {
    return folder;
  }

  /** For {@link Starts}. */
  public String setting() {
    return "'policy': " + new String(Encoding.JSON.encode(policy.content()), UTF_8);
  }

  public KeyHolder holder(String id) {
    return holders.computeIfAbsent(
        id, unused -> new KeyHolder(policy, key(id), folder.resolve(id)));
  }

  /** It keeps nothing but its folder. */
  public void kill(String holder) {
    Optional.ofNullable(holders.remove(holder)).ifPresent(KeyHolder::close);
  }

  public Masker site(String id, TaskState.OpenRound open, String base) {
    return new Masker(policy, key(id), open, base, folder.resolve("sites"));
  }

  /** Every holder makes its offer. Returns the round as sites then see it. */
  public TaskState.OpenRound offer(Rig rig) {
    HOLDERS.forEach(id -> rig.send(signed(holder(id).offer(rig.out().taskState().getOpen()), 1)));
    rig.run();
    return rig.out().taskState().getOpen();
  }

  public void answer(Rig rig, String... who) {
    for (String id : who) {
      TaskState.OpenRound open = rig.out().taskState().getOpen();
      rig.send(signed(holder(id).answer(open, () -> rig.out().request(open.getRound())), 2));
      rig.run();
    }
  }

  /** Completes the open round, and has every holder answer. */
  public void finish(Rig rig) {
    rig.ask(rig.out().taskState().getOpen().getRound(), Rig.COMPLETE);
    answer(rig, HOLDERS.toArray(String[]::new));
  }

  /** The records that a client would write. Those of an empty value are always one. */
  public static List<Draft> signed(SecureRecord record, int chunks) {
    SecureMessage message = SecureMessages.unverified(record.message());
    Draft draft =
        Draft.of(message.getClient(), record.values().toArray())
            .round(message.getRound())
            .with(Headers.SECURE, SecureMessages.header(record.message()));
    if (message.hasTicket()) {
      draft = draft.with(Headers.BASE, message.getTicket().getBase());
    }
    return signed(
        message.getTicket().getScore() ? draft.with(Headers.TYPE, Headers.TYPE_SCORE) : draft,
        chunks);
  }

  public static List<Draft> signed(Draft draft, int chunks) {
    int count = draft.value().length == 0 ? 1 : chunks;
    String sha256 = Sha256.of(draft.value());
    String upload = count == 1 ? "" : sha256.substring(0, 16);
    Map<String, String> given = draft.headers();
    String signature =
        new SignedHeaders(
                Rig.TASK,
                given.get(Headers.ROUND),
                draft.client(),
                given.getOrDefault(Headers.WEIGHT, ""),
                count,
                sha256,
                upload,
                given.getOrDefault(Headers.FORMAT, ""),
                given.getOrDefault(Headers.BASE, ""),
                given.getOrDefault(Headers.METRICS, ""))
            .sign(key(draft.client()));
    Draft whole = draft.with(Headers.SHA256, sha256).with(Headers.SIGNATURE, signature);
    return count == 1 ? List.of(whole) : whole.chunks(upload, count);
  }

  @Override
  public void close() {
    HOLDERS.forEach(this::kill);
  }

  private static String json(String settings) {
    return "{'task': 't', 'minMembers': 3, 'holders': [%s], 'roster': [%s], %s}"
        .formatted(entries(HOLDERS, ""), entries(SITES, ", 'maxWeight': 5000"), settings);
  }

  private static String entries(List<String> clients, String more) {
    return clients.stream()
        .map(
            id ->
                "{'client': '%s', 'publicKey': '%s'%s}"
                    .formatted(id, Keys.hex(pair(id).getPublic()), more))
        .collect(Collectors.joining(", "));
  }

  private static KeyPair pair(String client) {
    return KEYS.computeIfAbsent(client, unused -> Keys.generate());
  }
}
