package io.fedstream.fcp;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.fedstream.FedstreamException;
import io.fedstream.InternalApi;
import io.fedstream.PublicApi;
import io.fedstream.Text;
import io.fedstream.fcp.proto.Configuration;
import io.fedstream.fcp.proto.IntrinsicArg;
import io.fedstream.fcp.proto.IntrinsicConfig;
import io.fedstream.fcp.proto.TensorProto;
import io.fedstream.fcp.proto.TensorShapeProto;
import io.fedstream.fcp.proto.TensorSpecProto;
import io.fedstream.format.tensorflow.DataTypes;
import io.fedstream.proto.Code;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Serialised FCP Configurations, as a Start command carries them. {@link #sum}, {@link #mean},
 * {@link #weightedMean} and {@link #combine} are public API; what mentions {@link Intrinsic} is
 * internal.
 */
@PublicApi
public final class Configurations {
  private Configurations() {}

  /** One {@code federated_sum}. */
  public static ByteString sum(TensorSpec input, String outputName) {
    return dense("federated_sum", List.of(input), outputName);
  }

  /** One {@code federated_mean}. */
  public static ByteString mean(TensorSpec input, String outputName) {
    return dense("federated_mean", List.of(input), outputName);
  }

  /** One {@code federated_weighted_mean}. The weight is a tensor of one element in each update. */
  public static ByteString weightedMean(TensorSpec input, TensorSpec weight, String outputName) {
    return dense("federated_weighted_mean", List.of(input, weight), outputName);
  }

  /** One Configuration with the intrinsics of all these, in order. */
  public static ByteString combine(ByteString... configurations) {
    return encode(Arrays.stream(configurations).flatMap(each -> decode(each).stream()).toList());
  }

  private static ByteString dense(String uri, List<TensorSpec> inputs, String outputName) {
    List<ArgSpec> specs = inputs.stream().map(ArgSpec::of).toList();
    ArgSpec output = new ArgSpec(outputName, specs.get(0).dtype(), specs.get(0).dimensions());
    return encode(List.of(new Intrinsic(uri, specs, List.of(), List.of(output), List.of())));
  }

  /** Reads either era. Whether the URIs exist and their arguments suit them is not judged here. */
  @InternalApi
  public static List<Intrinsic> decode(ByteString bytes) {
    Limits.check("the size of the Configuration", bytes.size(), Limits.MAX_CONFIGURATION_BYTES);
    Configuration configuration;
    try {
      configuration = Configuration.parseFrom(bytes);
    } catch (InvalidProtocolBufferException e) {
      throw FedstreamException.invalid(
          "not an FCP Configuration in binary protobuf: "
              + Text.printable(String.valueOf(e.getMessage())));
    }
    return currentForm(configuration).stream().map(Configurations::fromProto).toList();
  }

  private static List<IntrinsicConfig> currentForm(Configuration configuration) {
    boolean is2023 = configuration.getAggregationConfigsCount() > 0;
    boolean isCurrent = configuration.getIntrinsicConfigsCount() > 0;
    if (is2023 && isCurrent) {
      throw FedstreamException.invalid(
          "the Configuration has both aggregation_configs (2023) and intrinsic_configs (current)");
    }
    if (!is2023 && !isCurrent) {
      throw FedstreamException.invalid("the Configuration has no intrinsics");
    }
    return isCurrent
        ? configuration.getIntrinsicConfigsList()
        : configuration.getAggregationConfigsList().stream().map(Era2023::upgrade).toList();
  }

  private static Intrinsic fromProto(IntrinsicConfig config) {
    List<ArgSpec> inputs = new ArrayList<>();
    List<Parameter> parameters = new ArrayList<>();
    for (IntrinsicArg arg : config.getIntrinsicArgsList()) {
      switch (arg.getArgCase()) {
        case INPUT_TENSOR -> inputs.add(fromProto(arg.getInputTensor()));
        case PARAMETER -> parameters.add(parameter(config.getIntrinsicUri(), arg.getParameter()));
        case ARG_NOT_SET ->
            throw FedstreamException.invalid(
                "an argument of "
                    + Text.quote(config.getIntrinsicUri())
                    + " is neither an input tensor nor a parameter");
      }
    }
    return new Intrinsic(
        config.getIntrinsicUri(),
        inputs,
        parameters,
        config.getOutputTensorsList().stream().map(Configurations::fromProto).toList(),
        config.getInnerIntrinsicsList().stream().map(Configurations::fromProto).toList());
  }

  private static ArgSpec fromProto(TensorSpecProto spec) {
    DType dtype = DataTypes.fromFcp("tensor " + Text.quote(spec.getName()), spec.getDtypeValue());
    return new ArgSpec(spec.getName(), dtype, spec.getShape().getDimSizesList());
  }

  private static Parameter parameter(String uri, TensorProto proto) {
    try {
      return new Parameter(proto.getName(), TensorProtos.fromProto(proto));
    } catch (FedstreamException e) {
      throw new FedstreamException(
          Code.INVALID_ARGUMENT, "in a parameter of " + Text.quote(uri) + ", " + e.getMessage(), e);
    }
  }

  /** Writes the current era, with each intrinsic's inputs before its parameters. */
  @InternalApi
  public static ByteString encode(List<Intrinsic> intrinsics) {
    Configuration.Builder configuration = Configuration.newBuilder();
    intrinsics.forEach(intrinsic -> configuration.addIntrinsicConfigs(toProto(intrinsic)));
    return configuration.build().toByteString();
  }

  private static IntrinsicConfig toProto(Intrinsic intrinsic) {
    IntrinsicConfig.Builder config = IntrinsicConfig.newBuilder().setIntrinsicUri(intrinsic.uri());
    for (ArgSpec input : intrinsic.inputs()) {
      config.addIntrinsicArgsBuilder().setInputTensor(toProto(input));
    }
    for (Parameter parameter : intrinsic.parameters()) {
      TensorProto value = TensorProtos.toProto(parameter.value());
      config.addIntrinsicArgsBuilder().setParameter(value.toBuilder().setName(parameter.name()));
    }
    intrinsic.outputs().forEach(output -> config.addOutputTensors(toProto(output)));
    intrinsic.inner().forEach(inner -> config.addInnerIntrinsics(toProto(inner)));
    return config.build();
  }

  private static TensorSpecProto toProto(ArgSpec spec) {
    return TensorSpecProto.newBuilder()
        .setName(spec.name())
        .setDtypeValue(DataTypes.toFcp("tensor " + Text.quote(spec.name()), spec.dtype()))
        .setShape(TensorShapeProto.newBuilder().addAllDimSizes(spec.dimensions()))
        .build();
  }
}
