package io.fedstream.round.simulation;

import com.google.protobuf.ByteString;
import io.fedstream.proto.Rule;
import io.fedstream.proto.Rule.KindCase;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.round.harness.Starts;
import java.util.Arrays;

/** The rules that histories draw from. */
enum SimulatedRule {
  SUM(KindCase.SUM),
  MEAN(KindCase.MEAN),
  MAX(KindCase.MAX),
  MIN(KindCase.MIN),
  MEDIAN(KindCase.MEDIAN),
  TRIMMED_MEAN(KindCase.TRIMMED_MEAN),
  KRUM(KindCase.KRUM),
  BULYAN(KindCase.BULYAN),
  FED_AVG_M(KindCase.FED_AVG_M),
  FED_ADAM(KindCase.FED_ADAM),
  FED_YOGI(KindCase.FED_YOGI),
  FED_ADAGRAD(KindCase.FED_ADAGRAD),
  NESTEROV(KindCase.NESTEROV),
  Q_FED_AVG(KindCase.Q_FED_AVG),
  FCP_SUM("federated_sum", Payload.TENSOR),
  FCP_MEAN("federated_mean", Payload.TENSOR),
  FCP_WEIGHTED_MEAN("federated_weighted_mean", Payload.TENSOR, Payload.WEIGHT_TENSOR),
  /** Without keys: one row, with the total of all rows of all clients. */
  GROUP_BY("GoogleSQL:sum", Payload.TENSOR);

  private final KindCase kind;

  @SuppressWarnings("ImmutableEnumChecker") // Messages are immutable.
  private final Start start;

  SimulatedRule(KindCase kind) {
    this.kind = kind;
    this.start =
        Start.newBuilder()
            .addTensors(
                TensorDeclaration.newBuilder()
                    .setName(Payload.TENSOR)
                    .setDtype("float32")
                    .addShape(Payload.ELEMENTS))
            .build();
  }

  SimulatedRule(String uri, String... inputs) {
    int rows = uri.startsWith("GoogleSQL") ? -1 : Payload.ELEMENTS;
    var intrinsic = Starts.intrinsic(uri, Payload.TENSOR, inputs).toBuilder();
    intrinsic.getOutputTensorsBuilder(0).getShapeBuilder().setDimSizes(0, rows);
    intrinsic
        .getIntrinsicArgsBuilder(0)
        .getInputTensorBuilder()
        .getShapeBuilder()
        .setDimSizes(0, rows);
    this.kind = KindCase.KIND_NOT_SET;
    this.start =
        Start.newBuilder()
            .setConfiguration(ByteString.copyFrom(Starts.configuration(intrinsic.build())))
            .build();
  }

  static SimulatedRule of(Start start) {
    return Arrays.stream(values())
        .filter(rule -> rule.kind == parameters(start).getKindCase())
        .filter(rule -> rule.start.getConfiguration().equals(start.getConfiguration()))
        .findFirst()
        .orElseThrow();
  }

  /** A tensor rule, if one is drawn, matches the round's only tensor. */
  static Rule parameters(Start start) {
    return start.getTensorRulesCount() > 0 ? start.getTensorRules(0).getRule() : start.getRule();
  }

  /** Its tensors or its Configuration. */
  Start.Builder start() {
    return start.toBuilder();
  }

  /** Of positive weight. */
  int clientsNeeded(Rule given) {
    return switch (this) {
      case SUM, FCP_SUM, FCP_MEAN, FCP_WEIGHTED_MEAN, GROUP_BY -> 0;
      case KRUM -> 2 * given.getKrum().getMalicious() + 3;
      case BULYAN -> 4 * given.getBulyan().getMalicious() + 3;
      default -> 1;
    };
  }

  boolean isFcp() {
    return kind == KindCase.KIND_NOT_SET;
  }

  boolean isOptimiser() {
    return this == FED_AVG_M
        || this == FED_ADAM
        || this == FED_YOGI
        || this == FED_ADAGRAD
        || this == NESTEROV;
  }

  boolean selects() {
    return this == KRUM || this == BULYAN;
  }

  boolean takesWeightTensor() {
    return this == FCP_WEIGHTED_MEAN;
  }
}
