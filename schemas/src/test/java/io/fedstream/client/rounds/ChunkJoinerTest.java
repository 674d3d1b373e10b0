package io.fedstream.client.rounds;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.client.broker.Records;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.Sha256;
import java.util.Optional;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.Test;

class ChunkJoinerTest {
  private final ChunkJoiner joiner = new ChunkJoiner(new RoundId("t", 2), Spool.inFile());

  @Test
  void aCopyCutShortByACrashIsNeverTakenForTheWhole() {
    assertThat(add("t", 2, "0/3", "a", "abc")).isEmpty();
    assertThat(add("t", 2, "1/3", "b", "abc")).isEmpty();
    assertThat(add("t", 2, "0/3", "a", "abc")).isEmpty();
    assertThat(add("t", 2, "1/3", "b", "abc")).isEmpty();

    assertThat(add("t", 2, "2/3", "c", "abc")).hasValue("abc");
    assertThat(joiner.heldBytes()).isEqualTo(3);
  }

  @Test
  void otherTasksRoundsAndStraysMayComeBetween() {
    assertThat(add("t", 2, "1/2", "b", "ab")).isEmpty();
    assertThat(add("u", 2, "0/1", "x", "x")).isEmpty();
    assertThat(add("t", 1, "0/1", "x", "x")).isEmpty();
    assertThat(add("t", 2, "0/2", "x", "xy")).isEmpty();
    assertThat(add("t", 2, "nonsense", "x", "ab")).isEmpty();

    assertThat(add("t", 2, "0/2", "a", "ab")).hasValue("ab");
  }

  @Test
  void aCopyWithTheWrongDigestGivesWayToTheNext() {
    assertThat(add("t", 2, "0/2", "a", "ab")).isEmpty();
    assertThat(add("t", 2, "1/2", "?", "ab")).isEmpty();

    assertThat(add("t", 2, "0/2", "a", "ab")).isEmpty();
    assertThat(add("t", 2, "1/2", "b", "ab")).hasValue("ab");
  }

  private Optional<String> add(String task, long round, String chunk, String part, String whole) {
    var record = new ConsumerRecord<>("results", 0, 0, task.getBytes(UTF_8), part.getBytes(UTF_8));
    record.headers().add(Records.newHeader("round", round));
    record.headers().add(Records.newHeader("chunk", chunk));
    record.headers().add(Records.newHeader("sha256", Sha256.of(whole.getBytes(UTF_8))));
    return joiner.add(record).map(joined -> new String(joined.bytes().toArray(), UTF_8));
  }
}
