package io.fedstream.cli.model;

import static java.util.stream.Collectors.toSet;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import io.fedstream.Text;
import io.fedstream.cli.render.Terminal;
import io.fedstream.proto.Cause;
import io.fedstream.proto.Code;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.Member;
import io.fedstream.proto.Receipt;
import io.fedstream.wire.Receipts;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;

/** Which of {@code aggregate}'s files count, and why the others do not. */
final class Tally {
  record Report(List<String> counted, List<Rejection> rejected) {}

  record Rejection(String file, String cause, String message) {}

  private final List<Path> files;
  private final Map<String, Receipt> rejections = new HashMap<>();

  Tally(List<Path> files) {
    this.files = files;
  }

  /** A file's place in the list is its client id, so the same file twice is two clients. */
  static String client(int index) {
    return Integer.toString(index);
  }

  void reject(String client, Cause cause, String message) {
    rejections.putIfAbsent(
        client, Receipt.newBuilder().setCause(cause).setMessage(message).build());
  }

  void add(Manifest manifest) {
    manifest.getRejectedList().forEach(receipt -> rejections.put(receipt.getClient(), receipt));
    if (manifest.getCode() == Code.OK) {
      Set<String> members =
          manifest.getMembersList().stream().map(Member::getClient).collect(toSet());
      rejections
          .keySet()
          .removeAll(members); // A Flower reply of raw arrays is readable only in a round.
      IntStream.range(0, files.size())
          .mapToObj(Tally::client)
          .filter(client -> !members.contains(client))
          .forEach(
              client -> reject(client, Cause.NO_CAUSE, "the manifest had no room for the cause"));
    }
  }

  List<String> files(List<String> clients) {
    return clients.stream().map(client -> files.get(Integer.parseInt(client)).toString()).toList();
  }

  int counted() {
    return files.size() - rejections.size();
  }

  void listRejections(Terminal terminal) {
    for (int index = 0; index < files.size(); index++) {
      Receipt receipt = rejections.get(client(index));
      if (receipt != null) {
        String name = Text.printable(files.get(index).toString());
        terminal.note("rejected " + name + ": " + Receipts.rejection(receipt));
      }
    }
  }

  JsonObject toJson() {
    List<String> counted = new ArrayList<>();
    List<Rejection> rejected = new ArrayList<>();
    for (int index = 0; index < files.size(); index++) {
      String file = files.get(index).toString();
      Receipt receipt = rejections.get(client(index));
      if (receipt == null) {
        counted.add(file);
      } else {
        rejected.add(new Rejection(file, receipt.getCause().name(), receipt.getMessage()));
      }
    }
    return new Gson().toJsonTree(new Report(counted, rejected)).getAsJsonObject();
  }
}
