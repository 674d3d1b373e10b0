package io.fedstream.trace;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonElement;
import io.fedstream.output.TfRecords;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TfRecordsTest {
  @ParameterizedTest
  @ValueSource(strings = {"inlining_clang22_Oz", "mixed", "mock_runner"})
  void writesTheBytesThatTensorFlowWrote(String name) throws IOException {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    for (JsonElement example : Fixtures.json("records/" + name + ".json").getAsJsonArray()) {
      TfRecords.write(TfRecords.payload(Fixtures.example(example)).toByteArray(), out);
    }

    assertThat(Fixtures.FOLDER.resolve("records/" + name + ".tfrecord"))
        .hasBinaryContent(out.toByteArray());
  }
}
