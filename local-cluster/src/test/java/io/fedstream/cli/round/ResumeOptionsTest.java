package io.fedstream.cli.round;

import static io.fedstream.cli.round.ResumeOptions.defaultFolder;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;

class ResumeOptionsTest {
  @Test
  void theFirstVariableThatIsSetNamesTheFolder() {
    assertThat(defaultFolder(Map.of("FEDSTREAM_STATE_DIR", "/a", "XDG_STATE_HOME", "/b")))
        .hasValue(Path.of("/a"));
    assertThat(defaultFolder(Map.of("XDG_STATE_HOME", "/b", "HOME", "/c")))
        .hasValue(Path.of("/b/fedstream"));
    assertThat(defaultFolder(Map.of("XDG_STATE_HOME", "", "HOME", "/c")))
        .hasValue(Path.of("/c/.local/state/fedstream"));
    assertThat(defaultFolder(Map.of())).isEmpty();
  }
}
