package io.fedstream.secure;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.wire.Keys;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SecurePolicyTest {
  private static final List<String> KEYS =
      Stream.generate(() -> Keys.hex(Keys.generate().getPublic())).limit(5).toList();

  private static final String CLEAN =
      """
      {'task': 't', 'minMembers': 3, 'metrics': ['loss', 'auc'],
       'holders': [{'client': 'h1', 'publicKey': 'K0'}, {'client': 'h2', 'publicKey': 'K1'}],
       'roster': [{'client': 'a', 'publicKey': 'K2', 'maxWeight': 5000}, {'client': 'b', 'publicKey': 'K3', 'maxWeight': 20},
                  {'client': 'c', 'publicKey': 'K4', 'maxWeight': 30}]}
      """;

  @Test
  void layoutOrderAndTheSpellingOfKeysMakeNoDifference() {
    String base64 = Base64.getEncoder().encodeToString(HexFormat.of().parseHex(KEYS.get(0)));
    String typed =
        "\uFEFF"
            + """
            {'roster': [{'max_weight': 3e1, 'client': 'c', 'PublicKey': 'K4'}, {'client': 'a', 'publicKey': ' K2 ', 'maxWeight': 5000.0},
                        {'client': 'b', 'publicKey': '%s', 'maxWeight': '20'}], 'bound': 1024, 'metrics': ['auc', 'loss'],
             'holders': [{'client': 'h2', 'publicKey': 'K1'}, {'client': 'h1', 'publicKey': '%s'}], 'minMembers': 3, 'task': 't'}
            """
                .formatted(KEYS.get(3).toUpperCase(Locale.ROOT), base64)
                .replace("\n", "\r\n");

    assertThat(parse(typed).digest()).isEqualTo(parse(CLEAN).digest());
    assertThat(parse(CLEAN.replace("20", "21")).digest()).isNotEqualTo(parse(CLEAN).digest());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          'minMembers': 3                       | 'minMembers': 2               | minMembers must be from 3
          'minMembers': 3                       | 'minMembers': 4               | to the 3 sites
          'minMembers': 3                       | 'minMember': 3                | did you mean minMembers
          'task': 't',                          | ""                            | its task is missing
          , {'client': 'h2', 'publicKey': 'K1'} | ""                            | 2 to 8 holders
          , 'publicKey': 'K1'                   | ""                            | holder 'h2': it needs its publicKey
          , 'maxWeight': 20                     | ""                            | site 'b': it needs a maxWeight
          K3                                    | K2                            | a site's publicKey
          K1                                    | K0                            | a holder's publicKey
          'client': 'b'                         | 'client': 'a'                 | the site 'a' is given twice
          'auc'                                 | 'loss'                        | the metric 'loss' is given twice
          'minMembers': 3                       | 'minMembers': 3, 'bound': 0   | the bound must be
          'minMembers': 3                       | 'minMembers': 3, 'bound': 4e7 | a step of 2^-23
          """)
  void aFaultIsNamed(String clean, String faulty, String words) {
    assertThatThrownBy(() -> parse(CLEAN.replace(clean, faulty))).hasMessageContaining(words);
  }

  @ParameterizedTest
  @CsvSource({"1024, 4046, -40", "1024, 4047, -39", "1025, 4046, -39", "1024, 268435406, -24"})
  void theStepIsTheFinestThatCannotOverflow(double bound, long maxWeight, int exponent) {
    String json =
        CLEAN
            .replace("5000", Long.toString(maxWeight))
            .replace("'task'", "'bound': " + bound + ", 'task'");

    assertThat(parse(json).fixedPoint().stepExponent()).isEqualTo(exponent);
  }

  private static SecurePolicy parse(String json) {
    Matcher keys = Pattern.compile("(?<=[' ])K([0-4])(?=[' ])").matcher(json);
    return SecurePolicy.parse(
        keys.replaceAll(key -> KEYS.get(Integer.parseInt(key.group(1))))
            .replace('\'', '"')
            .getBytes(UTF_8));
  }
}
