package io.fedstream.cli.model;

import static java.util.Comparator.comparingInt;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.cli.files.InputFile;
import io.fedstream.client.Starts;
import io.fedstream.format.Formats;
import io.fedstream.format.NamedTensors;
import io.fedstream.proto.Start;
import io.fedstream.proto.TensorDeclaration;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Infinities;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;

/** What most of {@code aggregate}'s files agree on: tensors, float widths, ties and masks. */
final class Agreement {
  /** Of equally many bytes, the type with the wider range comes later. */
  private static final List<DType> BY_WIDTH =
      List.of(
          DType.FLOAT8_E4M3FN,
          DType.FLOAT8_E5M2,
          DType.FLOAT16,
          DType.BFLOAT16,
          DType.FLOAT32,
          DType.FLOAT64,
          DType.COMPLEX64,
          DType.COMPLEX128);

  private record Voter(
      FileRound.Entry entry, List<TensorSpec> tensors, Map<String, String> metadata) {}

  private final List<Voter> readable = new ArrayList<>();
  private final Map<String, String> ties = new LinkedHashMap<>();

  // So that a thousand files of one model hold one list.
  private final Map<List<TensorSpec>, List<TensorSpec>> known = new HashMap<>();

  /** Fails if the file is unreadable. */
  void add(FileRound.Entry entry, InputFile.Opened file) {
    List<TensorSpec> tensors = file.specs();
    if (tensors.isEmpty()) {
      throw FedstreamException.invalid("the file holds no tensors");
    }
    NamedTensors converted = file.converted();
    Map<String, String> metadata =
        converted == null ? file.format().metadata(file.content()) : converted.metadata();
    readable.add(new Voter(entry, known.computeIfAbsent(tensors, same -> same), metadata));
    if (converted != null) {
      propose(converted.ties());
    }
  }

  boolean isEmpty() {
    return readable.isEmpty();
  }

  /** A base, if there is one, says where masks are, and gives its metadata and its ties. */
  Start.Builder start(Optional<NamedTensors> base) {
    base.ifPresent(model -> propose(model.ties()));
    List<Voter> majority = majority();
    int quorum = majority.size() / 2 + 1;
    Map<String, List<List<Long>>> masks = new HashMap<>();
    Map<String, Integer> tieVotes = new HashMap<>();
    int finite = 0;
    for (Voter voter : majority) {
      boolean seeksMasks = base.isEmpty() && majority.size() - finite >= quorum;
      if (!seeksMasks && ties.isEmpty()) {
        break;
      }
      try {
        NamedTensors model = voter.entry().open().tensors();
        ties.forEach(
            (copy, first) ->
                tieVotes.merge(copy, keepsTie(model, copy, first) ? 1 : 0, Integer::sum));
        finite += seeksMasks && addMasks(model, masks) ? 0 : 1;
      } catch (FedstreamException ignored) {
        // The job gives the reason.
      }
    }
    ties.keySet().removeIf(copy -> tieVotes.getOrDefault(copy, 0) < quorum);

    Start.Builder start = Starts.ofTensors(tensors(majority, quorum));
    for (TensorDeclaration.Builder tensor : start.getTensorsBuilderList()) {
      String first = ties.getOrDefault(tensor.getName(), tensor.getName());
      tensor.setSameAs(ties.getOrDefault(tensor.getName(), ""));
      tensor.addAllInfinities(
          base.map(model -> model.get(first))
              .filter(found -> found.shape().dimensions().equals(tensor.getShapeList()))
              .map(Infinities::of)
              .orElseGet(() -> Infinities.sharedBy(quorum, masks.getOrDefault(first, List.of()))));
    }
    return start.putAllMetadata(
        base.map(NamedTensors::metadata)
            .filter(found -> !found.isEmpty())
            .orElseGet(() -> metadata(majority)));
  }

  private void propose(Map<String, String> found) {
    var firsts = new TreeSet<>(ties.values());
    found.forEach(
        (copy, first) -> {
          if (!ties.containsKey(first) && !firsts.contains(copy)) {
            ties.putIfAbsent(copy, first);
          }
        });
  }

  private List<Voter> majority() {
    Map<Map<String, String>, List<Voter>> camps = new LinkedHashMap<>();
    readable.forEach(
        voter -> camps.computeIfAbsent(outline(voter), unused -> new ArrayList<>()).add(voter));
    List<List<Voter>> bySize = new ArrayList<>(camps.values());
    bySize.sort(comparingInt(camp -> -camp.size()));
    if (bySize.get(0).size() * 2 <= readable.size()) {
      throw FedstreamException.invalid(
          "there is no result, since no majority of the files agrees on the tensors: "
              + difference(bySize.get(0).get(0), bySize.get(1).get(0)));
    }
    return bySize.get(0);
  }

  /** What files must share to agree. Order, float widths and tied copies are no part of it. */
  private Map<String, String> outline(Voter voter) {
    Map<String, String> outline = new TreeMap<>();
    for (TensorSpec tensor : voter.tensors()) {
      DType dtype = tensor.dtype();
      String kind =
          dtype.isFloat() ? "float" : BY_WIDTH.contains(dtype) ? "complex" : dtype.toString();
      outline.putIfAbsent(
          ties.getOrDefault(tensor.name(), tensor.name()), kind + " " + tensor.shape());
    }
    return outline;
  }

  private String difference(Voter one, Voter other) {
    Map<String, String> first = outline(one);
    Map<String, String> second = outline(other);
    var names = new TreeSet<>(first.keySet());
    names.addAll(second.keySet());
    names.removeIf(name -> Objects.equals(first.get(name), second.get(name)));
    return String.format(
        "tensor %s is %s in %s, and %s in %s",
        Text.quote(names.first()),
        first.getOrDefault(names.first(), "missing"),
        Text.quote(one.entry().file().path().toString()),
        second.getOrDefault(names.first(), "missing"),
        Text.quote(other.entry().file().path().toString()));
  }

  private static boolean keepsTie(NamedTensors model, String copy, String first) {
    Tensor original = model.get(first);
    return original == null
        || !model.containsKey(copy)
        || first.equals(model.ties().get(copy))
        || original.equals(model.get(copy));
  }

  private static boolean addMasks(NamedTensors model, Map<String, List<List<Long>>> masks) {
    boolean hasAny = false;
    for (Map.Entry<String, Tensor> tensor : model.entrySet()) {
      List<Long> runs = Infinities.of(tensor.getValue());
      if (!runs.isEmpty()) {
        masks.computeIfAbsent(tensor.getKey(), unused -> new ArrayList<>()).add(runs);
        hasAny = true;
      }
    }
    return hasAny;
  }

  /** In the order of the first file that leaves out the fewest tied copies. */
  private List<TensorSpec> tensors(List<Voter> majority, int quorum) {
    Map<String, List<TensorSpec>> found = new LinkedHashMap<>();
    majority.stream()
        .sorted(comparingInt(voter -> -voter.tensors().size()))
        .flatMap(voter -> voter.tensors().stream())
        .forEach(spec -> found.computeIfAbsent(spec.name(), unused -> new ArrayList<>()).add(spec));
    boolean areReplies =
        majority.stream().allMatch(voter -> voter.entry().format().equals(Formats.FLOWER));
    ties.entrySet()
        .removeIf(tie -> !found.containsKey(tie.getKey()) || !found.containsKey(tie.getValue()));
    var firsts = new TreeSet<>(ties.values());
    List<TensorSpec> tensors = new ArrayList<>();
    for (String name : found.keySet()) {
      List<TensorSpec> specs = found.getOrDefault(ties.getOrDefault(name, name), List.of());
      if (specs.size() >= quorum || ties.containsKey(name) || firsts.contains(name)) {
        List<DType> dtypes = specs.stream().map(TensorSpec::dtype).toList();
        tensors.add(
            new TensorSpec(
                name, areReplies ? widest(dtypes) : commonest(dtypes), specs.get(0).shape()));
      }
    }
    return tensors;
  }

  private static DType commonest(List<DType> dtypes) {
    List<DType> leaders = leaders(dtypes);
    return leaders.size() > 1 && dtypes.contains(DType.FLOAT32) ? DType.FLOAT32 : widest(leaders);
  }

  private static DType widest(List<DType> dtypes) {
    return Collections.max(dtypes, Comparator.comparingInt(BY_WIDTH::indexOf));
  }

  private static Map<String, String> metadata(List<Voter> majority) {
    List<Map<String, String>> found =
        majority.stream().map(Voter::metadata).filter(some -> !some.isEmpty()).toList();
    return found.isEmpty() ? Map.of() : leaders(found).get(0);
  }

  /** The values that occur most often, in the order in which they first do. */
  private static <T> List<T> leaders(List<T> values) {
    Map<T, Integer> counts = new LinkedHashMap<>();
    values.forEach(value -> counts.merge(value, 1, Integer::sum));
    int most = Collections.max(counts.values());
    counts.values().removeIf(count -> count < most);
    return List.copyOf(counts.keySet());
  }
}
