package io.fedstream.round.publish;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.Struct;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.aggregate.FinalStep;
import io.fedstream.aggregate.Plan;
import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.Slice;
import io.fedstream.aggregate.StepSlice;
import io.fedstream.format.Format;
import io.fedstream.proto.Abort;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.round.lane.SpentBases;
import io.fedstream.round.ledger.Members;
import io.fedstream.round.ledger.MetricMeans;
import io.fedstream.round.proto.Norm;
import io.fedstream.round.proto.Peak;
import io.fedstream.round.proto.ResultSlice;
import io.fedstream.round.proto.RoundVerdict;
import io.fedstream.round.proto.Tables;
import io.fedstream.round.proto.UpdateDetails;
import io.fedstream.round.proto.Work;
import io.fedstream.round.shard.Division;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;

/** A closed round's manifest and tensors, put together from what the other stages have sent. */
final class Outcome {
  private final Assemblies assemblies;
  private final Manifest.Builder manifest;
  private final long round;
  private final RoundSpec spec;

  private final Work work;
  private final List<Receipt> rejections = new ArrayList<>();
  private RoundVerdict verdict;
  private final Map<String, Tensor> result = new HashMap<>();
  private final Map<String, Tensor> state = new LinkedHashMap<>();

  /** {@code repeats} has a bit for each member, set if it has already counted for its base. */
  Outcome(Assemblies assemblies, Manifest.Builder manifest, RoundSpec spec, BitSet repeats) {
    this.assemblies = assemblies;
    this.manifest = manifest.addAllKeptTensors(spec.keptTensors());
    this.round = manifest.getRound();
    this.spec = spec;
    this.verdict = assemblies.verdict(round);
    this.work = assemblies.work(round);
    Map<String, Struct> metrics = new HashMap<>();
    List<UpdateDetails> details = assemblies.details(round);
    for (int i = 0; i < details.size(); i++) {
      metrics.put(manifest.getMembers(i).getClient(), details.get(i).getMetrics());
    }
    List<Member> repeated = repeats.stream().mapToObj(manifest::getMembers).toList();
    manifest.addAllDropped(repeated);
    reject(
        repeated.stream()
            .map(
                member ->
                    Members.rejection(
                        manifest,
                        member,
                        Cause.DUPLICATE,
                        Code.ALREADY_EXISTS,
                        SpentBases.repeated(member.getClient(), member.getBase())))
            .toList());
    if (manifest.getCode() == Code.OK && !spec.takesOnlyScores()) {
      try {
        takeWork(metrics);
      } catch (FedstreamException e) {
        manifest.setCode(e.code()).setMessage(e.getMessage());
      }
    }
  }

  Manifest.Builder manifest() {
    return manifest;
  }

  RoundSpec spec() {
    return spec;
  }

  RoundVerdict verdict() {
    return verdict;
  }

  /** Of members that turned out not to count. */
  List<Receipt> rejections() {
    return rejections;
  }

  Format format() {
    return spec.outputFormat();
  }

  /** Views of the stored slices, as is the state. They can be read only under this task's key. */
  Map<String, Tensor> result() {
    return spec.declarations().result(result);
  }

  /** Empty if the rule has none. */
  Map<String, Tensor> state() {
    return state;
  }

  Map<String, String> metadata() {
    Map<String, String> given = manifest.getStart().getMetadataMap();
    return given.isEmpty() ? work.getBaseMetadataMap() : given;
  }

  private void takeWork(Map<String, Struct> metricsByClient) {
    manifest
        .setBaseSha256(work.getBase().getSha256())
        .setPreviousStateSha256(work.getState().getSha256());
    // Shards report in any order.
    work.getFailuresList().stream()
        .min(Comparator.comparing(Abort::getMessage))
        .ifPresent(Outcome::abort);
    for (Norm norm : work.getNormsList()) {
      manifest.setMembers(
          norm.getMember(),
          manifest.getMembers(norm.getMember()).toBuilder()
              .setNorm(Math.min(Math.sqrt(norm.getSquared()), Double.MAX_VALUE)));
    }
    work.getSelectedList().stream()
        .distinct()
        .forEach(member -> manifest.addSelected(manifest.getMembers(member).getClient()));
    int members = manifest.getMembersCount();
    reject(work.getRejectionsList());
    if (spec.gathers()) {
      averageMetrics(metricsByClient);
    }
    if (spec.needsBase()) {
      takeSteps(spec.aggregation().recipe().orElseThrow());
    } else {
      take(
          spec.plan().outputs().stream().map(Plan.Output::spec).toList(),
          Division.reducedSlices(spec, members).stream().mapToInt(Slice::valueBytes).toArray());
    }
    takeTables(work.getTables());
  }

  private void reject(List<Receipt> receipts) {
    if (!receipts.isEmpty()) {
      rejections.addAll(receipts);
      Members.reject(manifest, receipts);
      Members.shortfall(spec, manifest.getMembersList())
          .ifPresent(
              why -> {
                manifest.setCode(Code.FAILED_PRECONDITION).setMessage(why);
                verdict = verdict.toBuilder().setIsShort(true).build();
              });
    }
  }

  private void averageMetrics(Map<String, Struct> byClient) {
    Set<String> selected = Set.copyOf(manifest.getSelectedList());
    Struct metrics =
        MetricMeans.of(
            manifest.getMembersList().stream()
                .filter(member -> selected.isEmpty() || selected.contains(member.getClient()))
                .sorted(Comparator.comparing(Member::getClient))
                .map(
                    member ->
                        new MetricMeans.Weighted(
                            requireNonNull(byClient.get(member.getClient())), member.getWeight()))
                .toList());
    if (metrics.getFieldsCount() > 0) {
      manifest.setMetrics(metrics);
    }
  }

  private void takeSteps(Recipe recipe) {
    List<StepSlice> slices = StepSlice.all(recipe);
    take(
        recipe.parts().stream().map(Recipe.Part::result).toList(),
        slices.stream().mapToInt(slice -> slice.valueBytes(recipe)).toArray());
    Map<String, Tensor> byName = new HashMap<>();
    List<List<TensorSpec>> slotsByPart =
        recipe.parts().stream().map(FinalStep::stateSpecs).toList();
    IntStream.range(0, slotsByPart.stream().mapToInt(List::size).max().orElse(0))
        .forEach(
            slot ->
                byName.putAll(
                    Plan.tensors(
                        slotsByPart.stream()
                            .filter(slots -> slot < slots.size())
                            .map(slots -> slots.get(slot))
                            .toList(),
                        Bytes.paged(
                            slices.stream()
                                .mapToInt(slice -> slice.slotBytes(recipe, slot))
                                .toArray(),
                            i -> assemblies.slice(round, i).getSlots(slot).toByteArray()))));
    slotsByPart.stream()
        .flatMap(List::stream)
        .forEach(slot -> state.put(slot.name(), requireNonNull(byName.get(slot.name()))));
  }

  /** An infinity in a model is as ruinous as a NaN, so none is published. */
  private void take(List<TensorSpec> tensors, int[] lengths) {
    Set<Integer> overflowed = new TreeSet<>();
    Set<Integer> saturated = new TreeSet<>();
    for (int i = 0; i < lengths.length; i++) {
      ResultSlice slice = assemblies.slice(round, i);
      if (!slice.getDataLoss().isEmpty()) {
        throw new FedstreamException(Code.DATA_LOSS, slice.getDataLoss());
      }
      overflowed.addAll(slice.getOverflowedOutputsList());
      saturated.addAll(slice.getSaturatedOutputsList());
    }
    for (int output : overflowed) {
      TensorSpec tensor = tensors.get(output);
      if (tensor.dtype().isFloat()) {
        String advice = tensor.dtype() == DType.FLOAT64 ? "" : "; outputDtype can widen it";
        throw new FedstreamException(
            Code.OUT_OF_RANGE,
            "tensor "
                + Text.quote(tensor.name())
                + " overflows "
                + tensor.dtype()
                + suspect()
                + advice);
      }
      manifest.addWrappedTensors(tensor.name());
    }
    saturated.forEach(output -> manifest.addSaturatedTensors(tensors.get(output).name()));
    result.putAll(
        Plan.tensors(
            tensors,
            Bytes.paged(lengths, i -> assemblies.slice(round, i).getValues().toByteArray())));
  }

  private void takeTables(Tables tables) {
    if (tables.hasFailure()) {
      abort(tables.getFailure());
    }
    Bytes content = Bytes.joined(tables.getContentList().stream().map(Bytes::wrap).toList());
    long position = 0;
    for (Tables.Column column : tables.getColumnsList()) {
      result.put(
          column.getName(),
          Tensor.of(
              DType.named(column.getDtype()),
              Shape.of(column.getShapeList()),
              content.slice(position, column.getBytes())));
      position += column.getBytes();
    }
    manifest.addAllWrappedTensors(tables.getWrappedList());
  }

  private String suspect() {
    Peak peak = verdict.getPeak();
    return peak.getClient().isEmpty()
        ? ""
        : ": client "
            + Text.quote(peak.getClient())
            + " sent the largest value, "
            + peak.getValue()
            + " in "
            + Text.quote(peak.getTensor());
  }

  private static void abort(Abort why) {
    throw new FedstreamException(why.getCode(), why.getMessage());
  }
}
