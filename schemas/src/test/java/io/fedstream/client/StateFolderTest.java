package io.fedstream.client;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;

class StateFolderTest {
  @Test
  void theFirstVariableThatIsSetNamesTheFolder() {
    assertThat(StateFolder.in(Map.of("FEDSTREAM_STATE_DIR", "/a", "XDG_STATE_HOME", "/b")))
        .hasValue(Path.of("/a"));
    assertThat(StateFolder.in(Map.of("XDG_STATE_HOME", "/b", "HOME", "/c")))
        .hasValue(Path.of("/b/fedstream"));
    assertThat(StateFolder.in(Map.of("XDG_STATE_HOME", "", "HOME", "/c")))
        .hasValue(Path.of("/c/.local/state/fedstream"));
    assertThat(StateFolder.in(Map.of())).isEmpty();
  }
}
