package io.fedstream.wire;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Command;
import io.fedstream.proto.Start;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class WrittenJsonTest {
  /** Protobuf's own parser reads the right side. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          {"rule": {"median": null}}                  | {"rule": {"median": {}}}
          {"rule": {"sum": null, "max": {}}}          | {"rule": {"max": {}}}
          {"rule": "median"}                          | {"rule": {"median": {}}}
          {"rule": " FED-adam"}                       | {"rule": {"fedAdam": {}}}
          {"rule": {"Krum": {"malicious": "2"}}}      | {"rule": {"krum": {"malicious": 2}}}
          {"tensorRules": [{"rule": "Max"}]}          | {"tensorRules": [{"rule": {"max": {}}}]}
          {"deadline": "10m", "grace": 1.5}           | {"deadline": "600s", "grace": "1.5s"}
          {"deadline": "1 D", "grace": "500ms"}       | {"deadline": "86400s", "grace": "0.5s"}
          {"roster": ["a", 7]}                        | {"roster": [{"client": "a"}, {"client": "7"}]}
          {"MinClients": 3e0, "deltas": True}         | {"minClients": 3, "deltas": true}
          {"goal": null, "rule": null, "config": null, "deadline": null, "exclude": null} | {}
          """)
  void shortFormsMeanTheLongOnes(String written, String canonical) {
    assertThat(start(written))
        .isEqualTo(Encoding.JSON.decodeStrictly(bytes(canonical), Start.newBuilder()).build());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        """
        {"task": "t", "round": "9007199254740993", "start": {
          "tensors": [{"name": "é😀", "dtype": "float32", "shape": ["2", 3], "buffer": false,
                       "infinities": [1, -2]}],
          "rule": {"fed_adam": {"beta_1": 0.9, "beta2": "0.5"}}, "configuration": "-_8",
          "deadline": "315576000000s", "grace": "0.000000001s", "min_clients": 0, "exclude": [3],
          "roster": [{"client": "a", "maxWeight": "Infinity", "publicKey": "k"}],
          "export": {"names": {"a": "b", "A": "c"}}, "async": {}, "privacy": {"delta": null},
          "config": {"a": [0.1, -0.0, null, true, {"b": "9007199254740993"}], "A": {}, "": []}}}
        """,
        "\ufeff {\r\n\t\"abort\" : {\"code\": \"INTERNAL\"}\r\n}\r\n",
        "{\"closeClient\": {\"client\": 0, \"code\": 13}, \"start\": null}",
        "{\"extend\": {\"by\": \"1.5s\"}}"
      })
  void protobufsJsonMeansWhatItAlwaysDid(String json) {
    assertThat(WrittenJson.read(json, Command.newBuilder()).build())
        .isEqualTo(Encoding.JSON.decodeStrictly(bytes(json), Command.newBuilder()).build());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          {"rule": {"median": None}}                     | 'rule.median' is not valid JSON
          {"rule": {"median": null, "krum": null}}       | 'rule.krum' cannot stand beside median
          {"rule": {"median": {}, "mean": {}}}           | 'rule.mean' cannot stand beside median
          {"rule": {"krum": {"malicious": null}}}        | 'rule.krum.malicious' is null
          {"privacy": {"noiseMultiplier": null}}         | 'privacy.noiseMultiplier' is null
          {"privacy": {"noiseMultiplier": 1e-400}}       | 'privacy.noiseMultiplier' must be a number
          {"tensorRules": [{"rule": null}]}              | 'tensorRules[0].rule' is null
          {"roster": ["a", {"publicKey": null}]}         | 'roster[1].publicKey' is null
          {"roster": [{"publicKey": ""}]}                | 'roster[0].publicKey' is empty
          {"roster": [{"public_key": " "}]}              | 'roster[0].public_key' is empty
          {"roster": []}                                 | 'roster' is empty
          {"roster": null}                               | 'roster' is null
          {"exclude": ["a"], "exclude": []}              | 'exclude' is given twice
          {"minClients": 3, "min_clients": null}         | 'min_clients' is given twice
          {"config": {"a": {"b": 1, "b": 2}}}            | 'config.a.b' is given twice
          {"metadata": {"a": "1", "a": "2"}}             | 'metadata.a' is given twice
          {"exclude": [“c1”]}                            | 'exclude' is not valid JSON
          {"exclude": [c1]}                              | 'exclude' is not valid JSON
          {"exclude": ["a",]}                            | 'exclude' is not valid JSON
          {"exclude": ["a"; "b"]}                        | 'exclude' is not valid JSON
          {"exclude": [null]}                            | 'exclude[0]' must be Unicode text, but is null
          {"exclude": ["\\ud800"]}                       | 'exclude[0]' must be Unicode text
          {"exclude": "a"}                               | 'exclude' must be a list
          {"config": {"rate": NaN}}                      | 'config.rate' is not valid JSON
          {"config": {"seed": 010}}                      | 'config.seed' is not valid JSON
          {"goal": 3} {"goal": 4}                        | there is more text after the JSON value
          {"goal": 3                                     | the text is not valid JSON: it ends too early
          {"goal": 2.5}                                  | 'goal' must be a whole number
          {"goal": 1e999999999}                          | 'goal' must be a whole number
          {"goal": [3]}                                  | 'goal' must be a whole number
          {"export": {"maxToKeep": 4294967297}}          | 'export.maxToKeep' must be a whole number
          {"deadline": "soon"}                           | 'deadline' must be a time such as 30s
          {"deadline": "999999999999d"}                  | 'deadline' must be a time such as 30s
          {"rule": "fedavg"}                             | 'rule' names the unknown rule 'fedavg': the rules are sum, mean, max
          {"rule": {"medain": {}}}                       | 'rule' names the unknown rule 'medain': the rules are sum, mean, max
          {"gaol": 3}                                    | 'gaol' is not a field of Start: did you mean goal?
          {"privacy": {"noise": 1}}                      | 'privacy.noise' is not a field of Privacy: did you mean noiseMultiplier?
          {"rule": {"krum": {"f": 1}}}                   | 'rule.krum.f' is not a field of Krum, which has malicious, select
          """)
  void aRefusalNamesTheField(String json, String message) {
    assertThatThrownBy(() -> start(json))
        .isInstanceOf(FedstreamException.class)
        .hasMessageStartingWith(message);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "9007199254740993",
        "-9007199254740993",
        "9007199254740993.0",
        "9.007199254740993e15",
        "18446744073709551615",
        "100000000000000000000000",
        "0.1234567890123456789012",
        "1e400",
        "1e-400"
      })
  void configRefusesANumberThatWouldChange(String number) {
    assertThatThrownBy(() -> config(number))
        .hasMessageContainingAll("'config.x'", number, "write it as a string");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "0.1",
        "0.10000000000000001",
        "0.100000000000000000000",
        "9007199254740992",
        "1152921504606846976",
        "1e23",
        "5e-324",
        "5.684341886080802e-14",
        "0e-999"
      })
  void configKeepsOrdinaryNumbers(String number) {
    assertThat(config(number)).isEqualTo(Double.parseDouble(number));
  }

  @Test
  void configKeepsEveryDoubleThatAProgramPrints() {
    long seed = 20;
    Random random = new Random(seed);
    for (int i = 0; i < 5_000; i++) {
      double value = Math.scalb(random.nextGaussian(), random.nextInt(-1000, 1000) >> (i % 6));
      String digits17 = String.format("%.16e", new BigDecimal(value).round(new MathContext(17)));
      assertThat(config(Double.toString(value))).as("seed %d", seed).isEqualTo(value);
      assertThat(config(digits17)).as("seed %d", seed).isEqualTo(value);
    }
  }

  @Test
  void aFaultInTheSyntaxIsShownWithItsCause() {
    assertThatThrownBy(() -> start("{\r\n  \"goal\": 3,\r\n  \"exclude\": [“c1”]\r\n}"))
        .hasMessageContainingAll("line 3 column 15", "[“c1”]", "only straight double quotes");
    assertThatThrownBy(() -> start("{\n  \"goal\": 3,\n}")).hasMessageContaining("no comma before");
    assertThatThrownBy(() -> start("// three\n{}")).hasMessageContaining("no comments");
    assertThatThrownBy(() -> config("NaN")).hasMessageContaining("no None, NaN or Infinity");
  }

  @Test
  void depthAndCountAreBounded() {
    assertThat(start("{\"config\": {\"x\": " + "[".repeat(31) + "]".repeat(31) + "}}").hasConfig())
        .isTrue();
    assertThatThrownBy(() -> config("[".repeat(100_000)))
        .hasMessageContainingAll("config.x[0]", "nested more than 32");
    assertThatThrownBy(() -> config("[" + "null,".repeat(250_000) + "1]"))
        .hasMessageContaining("values in the config");
    assertThatThrownBy(
            () -> start("{\"tensors\": [" + "{},".repeat(JsonTokens.MAX_VALUES) + "{}]}"))
        .hasMessageContaining("values in the JSON");
  }

  @Test
  void anotherEncodingDoesNotTurnIntoOtherNames() {
    assertThatThrownBy(() -> WrittenJson.text("[\"Zürich\"]".getBytes(ISO_8859_1)))
        .hasMessageContaining("not UTF-8");
  }

  private static double config(String value) {
    return start("{\"config\": {\"x\": " + value + "}}")
        .getConfig()
        .getFieldsOrThrow("x")
        .getNumberValue();
  }

  private static Start start(String json) {
    return WrittenJson.read(json, Start.newBuilder()).build();
  }

  private static byte[] bytes(String json) {
    return json.getBytes(UTF_8);
  }
}
