package io.fedstream.wire;

import com.google.protobuf.DescriptorProtos.DescriptorProto;
import com.google.protobuf.DescriptorProtos.FieldDescriptorProto;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.DescriptorValidationException;
import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.Message;
import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Resolved;
import io.fedstream.proto.StartOrBuilder;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The versions of what the job stores, and the fields that each added to commands and reports. A
 * replay reads a command with the fields of the version that first judged it, so a Start that was
 * refused for an unknown field stays refused.
 */
public final class FormatVersion {
  public static final int FIRST = 1;
  public static final int CURRENT = 2;

  /** By message and field. What is not listed is of the first version. */
  private static final Map<String, Integer> ADDED_IN =
      Map.ofEntries(
          Map.entry("Start.reset", 2),
          Map.entry("Start.metadata", 2),
          Map.entry("Start.packed_tensors", 2),
          Map.entry("Start.resolved", 2),
          Map.entry("Start.repeat", 2),
          Map.entry("Start.sample", 2),
          Map.entry("Start.publish_metrics", 2),
          Map.entry("Start.compression", 2),
          Map.entry("Rule.nesterov", 2),
          Map.entry("Start.policy", 2),
          Map.entry("TensorDeclaration.summed", 2),
          Map.entry("Complete.answers", 2),
          Map.entry("OpenRound.secure", 2),
          Map.entry("RoundReport.missing_offers", 2),
          Map.entry("RoundReport.missing_answers", 2),
          Map.entry("Manifest.holders", 2),
          Map.entry("Member.compressed", 2),
          Map.entry("OpenRound.previous_round", 2),
          Map.entry("TensorDeclaration.compressed", 2),
          Map.entry("TensorDeclaration.buffer", 2),
          Map.entry("TensorDeclaration.same_as", 2),
          Map.entry("TensorDeclaration.infinities", 2),
          Map.entry("TensorDeclaration.variance", 2),
          Map.entry("Event.kept_tensors", 2),
          Map.entry("Manifest.kept_tensors", 2),
          Map.entry("Event.finish", 2),
          Map.entry("Receipt.score", 2),
          Map.entry("Member.metrics", 2),
          Map.entry("Manifest.scores", 2),
          Map.entry("Manifest.scorers", 2),
          Map.entry("Manifest.study", 2),
          Map.entry("TaskState.study", 2),
          Map.entry("TaskState.best_result", 2),
          Map.entry("TaskState.finish", 2),
          Map.entry("LaneRange.base_sha256", 2));

  private static final Map<Integer, Descriptor> COMMANDS = new ConcurrentHashMap<>();

  private FormatVersion() {}

  public static boolean isKnown(int version) {
    return version >= FIRST && version <= CURRENT;
  }

  /** Of a marker or the logged settings. */
  public static void check(int version) {
    if (!isKnown(version)) {
      throw new FedstreamException(
          Code.FAILED_PRECONDITION,
          "the log holds a record of format " + version + ", written by a later fedstream");
    }
  }

  /** What the current version switches on for this Start, whatever its task has done before. */
  public static Resolved.Builder switches(StartOrBuilder start) {
    boolean hasTensors = start.getConfiguration().isEmpty();
    return Resolved.newBuilder()
        .setConvertsFloats(hasTensors)
        .setExactMeans(hasTensors)
        .setKeepsBaseMetadata(hasTensors)
        .setKeepsUnnoised(hasTensors)
        .setNamesSuspects(true)
        .setChecksCrc(true)
        .setTakesScores(true);
  }

  /** The version that added the field. */
  static int of(FieldDescriptor field) {
    return addedIn(field.getContainingType().getName(), field.getName());
  }

  /** An empty {@code Command} that has only the fields of this version. */
  public static Message.Builder newCommand(int version) {
    return version == CURRENT
        ? Command.newBuilder()
        : DynamicMessage.newBuilder(
            COMMANDS.computeIfAbsent(
                version,
                unused ->
                    asOf(version, Command.getDescriptor().getFile(), new HashMap<>())
                        .findMessageTypeByName("Command")));
  }

  private static FileDescriptor asOf(
      int version, FileDescriptor file, Map<String, FileDescriptor> built) {
    if (!file.getPackage().equals(Command.getDescriptor().getFile().getPackage())) {
      return file;
    }
    if (!built.containsKey(file.getName())) {
      FileDescriptorProto.Builder proto = file.toProto().toBuilder();
      proto.getMessageTypeBuilderList().forEach(message -> dropLaterFields(version, message));
      FileDescriptor[] imports =
          file.getDependencies().stream()
              .map(imported -> asOf(version, imported, built))
              .toArray(FileDescriptor[]::new);
      try {
        built.put(file.getName(), FileDescriptor.buildFrom(proto.build(), imports));
      } catch (DescriptorValidationException e) {
        throw new IllegalStateException("format " + version + " has no valid schema", e);
      }
    }
    return Objects.requireNonNull(built.get(file.getName()));
  }

  private static void dropLaterFields(int version, DescriptorProto.Builder message) {
    List<FieldDescriptorProto> kept =
        message.getFieldList().stream()
            .filter(field -> addedIn(message.getName(), field.getName()) <= version)
            .toList();
    // Each optional field has a oneof of its own, and those of later fields come last.
    int oneofs =
        kept.stream()
            .filter(FieldDescriptorProto::hasOneofIndex)
            .mapToInt(field -> field.getOneofIndex() + 1)
            .max()
            .orElse(0);
    var declared = List.copyOf(message.getOneofDeclList().subList(0, oneofs));
    message.clearField().addAllField(kept).clearOneofDecl().addAllOneofDecl(declared);
    message.getNestedTypeBuilderList().forEach(inner -> dropLaterFields(version, inner));
  }

  private static int addedIn(String message, String field) {
    return ADDED_IN.getOrDefault(message + "." + field, FIRST);
  }
}
