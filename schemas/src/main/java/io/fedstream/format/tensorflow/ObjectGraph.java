package io.fedstream.format.tensorflow;

import io.fedstream.FedstreamException;
import io.fedstream.format.FieldReader;
import io.fedstream.tensor.ByteReader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Tensor;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** What a TrackableObjectGraph says about a checkpoint's variables. */
final class ObjectGraph {
  static final String KEY = "_CHECKPOINTABLE_OBJECT_GRAPH";

  private static final int GRAPH_NODE = 1;
  private static final int NODE_CHILD = 1;
  private static final int NODE_ATTRIBUTE = 2;
  private static final int CHILD_ID = 1;
  private static final int CHILD_NAME = 2;
  private static final int ATTRIBUTE_KIND = 1;
  private static final int ATTRIBUTE_NAME = 2;
  private static final int ATTRIBUTE_KEY = 3;
  private static final Pattern LIST_INDEX = Pattern.compile("[0-9]{1,9}");

  record Stored(String name, String key) {}

  private final List<Bytes> nodes = new ArrayList<>();
  private final Map<Integer, Stored> variablesByNode = new LinkedHashMap<>();

  ObjectGraph(Tensor entry) {
    if (entry.dtype() != DType.STRING || entry.shape().rank() != 0) {
      throw damaged("it is not one string");
    }
    Limits.check("the size of the object graph", entry.content().size(), Limits.MAX_HEADER_BYTES);
    FieldReader graph = fields(Bytes.wrap(entry.byteStrings().get(0).toByteArray()));
    while (graph.next(GRAPH_NODE)) {
      Limits.checkRoom("nodes in the object graph", nodes.size(), Limits.MAX_GRAPH_NODES);
      readAttributes(nodes.size(), graph.message());
      nodes.add(graph.value().rest());
    }
    if (nodes.isEmpty()) {
      throw damaged("it has no root");
    }
  }

  /** In the order of their nodes. */
  List<Stored> variables() {
    return List.copyOf(variablesByNode.values());
  }

  /** The members of the root's list {@code variables}, in order. Only Keras models have it. */
  List<Stored> listed() {
    Integer list = children(0).get("variables");
    if (list == null) {
      return List.of();
    }
    Map<Integer, Integer> members = new TreeMap<>();
    for (Map.Entry<String, Integer> child : children(list).entrySet()) {
      if (LIST_INDEX.matcher(child.getKey()).matches()) {
        members.put(Integer.parseInt(child.getKey()), child.getValue());
      }
    }
    return members.values().stream()
        .distinct()
        .map(variablesByNode::get)
        .filter(Objects::nonNull)
        .toList();
  }

  static FedstreamException damaged(String clause) {
    return V1Format.damaged("its object graph cannot be read, as " + clause);
  }

  private void readAttributes(int id, FieldReader node) {
    while (node.next()) {
      if (node.isDelimited(NODE_ATTRIBUTE)
          && text(node.message(), ATTRIBUTE_KIND).equals("VARIABLE_VALUE")) {
        Limits.checkRoom("variables", variablesByNode.size(), Limits.MAX_TENSORS);
        variablesByNode.put(
            id,
            new Stored(text(node.message(), ATTRIBUTE_NAME), text(node.message(), ATTRIBUTE_KEY)));
      }
    }
  }

  private Map<String, Integer> children(int parent) {
    Map<String, Integer> children = new LinkedHashMap<>();
    for (FieldReader node = fields(nodes.get(parent)); node.next(NODE_CHILD); ) {
      long id = node.message().lastVarint(CHILD_ID);
      if (id < 0 || id >= nodes.size()) {
        throw damaged("it refers to the missing node " + id);
      }
      Limits.checkRoom("children of a node", children.size(), Limits.MAX_GRAPH_NODES);
      children.put(text(node.message(), CHILD_NAME), (int) id);
    }
    return children;
  }

  private static String text(FieldReader message, int field) {
    String text = "";
    while (message.next(field)) {
      Bytes value = message.value().rest();
      Limits.check("the size of a name", value.size(), Limits.MAX_NAME_BYTES);
      text = value.toByteString().toStringUtf8();
    }
    return text;
  }

  private static FieldReader fields(Bytes message) {
    return new FieldReader(new ByteReader(message, ObjectGraph::damaged));
  }
}
