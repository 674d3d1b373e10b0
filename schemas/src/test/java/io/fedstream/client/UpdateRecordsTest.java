package io.fedstream.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.format.Formats;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Chunk;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class UpdateRecordsTest {
  private static final Connection CONNECTION = Connection.to("127.0.0.1:1").withPrefix("lab");

  @Test
  void aSmallUpdateIsOneRecordWithTheContractsHeaders() {
    byte[] content = random(10);
    Update update = update(content).withWeight(2.5).withFormat(Formats.SAFETENSORS);

    var records = new UpdateRecords(CONNECTION, update);

    assertThat(records).hasSize(1);
    assertThat(records.get(0).topic()).isEqualTo("lab.updates");
    assertThat(records.get(0).key()).asString(UTF_8).isEqualTo("ångström");
    assertThat(records.get(0).value()).isEqualTo(content);
    assertThat(headers(records.get(0)))
        .isEqualTo(
            Map.of(
                "task", "mnist",
                "round", "7",
                "weight", "2.5",
                "format", "safetensors",
                "crc32", "2b287ec9"));
  }

  @ParameterizedTest
  @CsvSource({"0,1", "900000,1", "900001,2", "1800000,2", "2000000,3"})
  void chunksJoinToTheContent(int size, int count) {
    byte[] content = random(size);

    var records = new UpdateRecords(CONNECTION, update(content));

    assertThat(records).hasSize(count);
    List<byte[]> values = records.stream().map(ProducerRecord::value).toList();
    assertThat(Bytes.concat(values)).isEqualTo(Bytes.wrap(content));
    assertThat(headers(records.get(count - 1)).get("chunk"))
        .isEqualTo(count == 1 ? null : (count - 1) + "/" + count);
  }

  @Test
  void theUploadIdRepeatsOnlyForTheSameUpdate() {
    byte[] content = random(Chunk.BYTES + 1);
    byte[] other = content.clone();
    other[Chunk.BYTES]++;

    assertThat(uploadId(update(content))).isEqualTo(uploadId(update(content.clone())));
    assertThat(
            List.of(
                uploadId(update(content)),
                uploadId(update(other)),
                uploadId(update(content).withWeight(2)),
                uploadId(update(content).withFormat(Formats.FCP))))
        .doesNotHaveDuplicates();
  }

  @Test
  void anUpdateOverTheLimitIsRefusedUnread() {
    int[] pages = new int[100];
    Arrays.fill(pages, 1_000_000_000);
    Bytes huge =
        Bytes.paged(
            pages,
            page -> {
              throw new AssertionError("read page " + page);
            });

    assertThatThrownBy(() -> new UpdateRecords(CONNECTION, Update.of("t", 1, "c", huge)))
        .hasMessage("the update has 100000000000 bytes, and the limit is 90000000000");
  }

  @Test
  void badIdsAreRefusedBeforeSending() {
    Bytes content = Bytes.wrap(new byte[1]);

    assertThatThrownBy(() -> Update.of("", 1, "c", content)).hasMessage("the task name is missing");
    assertThatThrownBy(() -> Update.of("t", -1, "c", content)).hasMessageContaining("0 or more");
    assertThatThrownBy(() -> Update.of("t", 1, "c".repeat(257), content))
        .hasMessage("the client id has 257 bytes, and the limit is 256");
  }

  private static Update update(byte[] content) {
    return Update.of("mnist", 7, "ångström", Bytes.wrap(content));
  }

  private static String uploadId(Update update) {
    return headers(new UpdateRecords(CONNECTION, update).get(0)).get("upload");
  }

  private static Map<String, String> headers(ProducerRecord<byte[], byte[]> record) {
    Map<String, String> headers = new HashMap<>();
    record.headers().forEach(h -> headers.put(h.key(), new String(h.value(), UTF_8)));
    return headers;
  }

  private static byte[] random(int size) {
    byte[] bytes = new byte[size];
    new Random(size).nextBytes(bytes);
    return bytes;
  }
}
