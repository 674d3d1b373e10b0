package io.fedstream.history;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.client.HistoryEntry;
import io.fedstream.client.HistoryEntry.Site;
import io.fedstream.proto.Code;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.apache.commons.csv.CSVFormat;
import org.apache.commons.csv.CSVParser;
import org.apache.commons.csv.CSVRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HistoryCsvTest {
  @ParameterizedTest
  @ValueSource(strings = {"=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", " =1", "=\"a\",\n=b"})
  void namesThatLookLikeFormulasStayText(String name) throws IOException {
    List<CSVRecord> rows = CSVParser.parse(csvOf(name), CSVFormat.RFC4180).getRecords();

    assertThat(rows).hasSize(2);
    assertThat(rows.get(0)).endsWith("metrics." + name);
    assertThat(rows.get(1)).containsExactly("1", "'" + name, "true", "2.0", "", "", "-0.5");
  }

  @Test
  void plainNamesAndNegativeNumbersAreLeftAlone() throws IOException {
    assertThat(csvOf("st-mary")).endsWith("1,\"st-mary\",\"true\",2.0,,,-0.5\r\n");
  }

  private static String csvOf(String name) throws IOException {
    Site site = new Site(2.0, null, Map.of(name, -0.5), null, Map.of());
    var out = new ByteArrayOutputStream();
    new HistoryCsv(text -> text, note -> {})
        .writeSites(
            List.of(
                new HistoryEntry(
                    1,
                    Code.OK,
                    1,
                    Map.of(),
                    Map.of(),
                    true,
                    true,
                    0,
                    Instant.EPOCH,
                    null,
                    "",
                    Map.of(name, site))),
            out);
    return out.toString(UTF_8);
  }
}
