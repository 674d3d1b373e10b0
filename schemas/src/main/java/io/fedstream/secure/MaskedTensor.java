package io.fedstream.secure;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.Text;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import io.fedstream.wire.PackedTensors;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;

/**
 * A tensor's place among the masked values. Those are the Start's tensors end to end, without tied
 * copies: a word for each float, two for a complex number, and three for an integer.
 *
 * @param names its own, and those of its tied copies
 * @param isChange whether a site subtracts the base from it
 */
public record MaskedTensor(
    TensorDeclaration declared, TensorSpec spec, List<String> names, boolean isChange) {
  public static List<MaskedTensor> allOf(Start packed) {
    Start start = PackedTensors.unpack(packed);
    Map<String, List<String>> names =
        start.getTensorsList().stream()
            .collect(
                Collectors.groupingBy(
                    tensor -> tensor.getSameAs().isEmpty() ? tensor.getName() : tensor.getSameAs(),
                    Collectors.mapping(TensorDeclaration::getName, Collectors.toList())));
    List<MaskedTensor> tensors = new ArrayList<>();
    for (TensorDeclaration tensor : start.getTensorsList()) {
      if (tensor.getSameAs().isEmpty()) {
        DType dtype = DType.named(tensor.getDtype());
        tensors.add(
            new MaskedTensor(
                tensor,
                new TensorSpec(tensor.getName(), dtype, Shape.of(tensor.getShapeList())),
                names.getOrDefault(tensor.getName(), List.of()),
                dtype.real().isFloat() && !tensor.getSummed() && !start.getDeltas()));
      }
    }
    return tensors;
  }

  public static long wordsIn(List<MaskedTensor> tensors) {
    return tensors.stream().mapToLong(MaskedTensor::words).sum();
  }

  public long words() {
    return numbers() * (isFloat() ? 1 : FixedPoint.WIDE_WORDS);
  }

  boolean isFloat() {
    return spec.dtype().real().isFloat();
  }

  long numbers() {
    return spec.shape().elements() * (spec.dtype().isComplex() ? 2 : 1);
  }

  /** Throws if the file lacks it, or has it otherwise than the round. */
  Tensor in(Map<String, Tensor> file, String owner) {
    String subject = owner + "'s tensor " + Text.quote(spec.name());
    List<Tensor> found = names.stream().map(file::get).filter(Objects::nonNull).toList();
    if (found.isEmpty()) {
      throw invalid(subject + " is missing");
    }
    Tensor tensor = found.get(0);
    DType dtype = tensor.dtype();
    boolean suits =
        isFloat()
            ? dtype.real().isFloat() && dtype.isComplex() == spec.dtype().isComplex()
            : dtype == spec.dtype();
    if (!suits || !tensor.shape().equals(spec.shape())) {
      throw invalid(
          subject + " is " + tensor + ", but the round takes " + spec.dtype() + " " + spec.shape());
    }
    if (!found.stream().skip(1).allMatch(tensor::equals)) {
      throw invalid(subject + " differs from one that the round ties to it");
    }
    return tensor;
  }
}
