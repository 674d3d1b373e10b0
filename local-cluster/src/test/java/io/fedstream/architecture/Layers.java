package io.fedstream.architecture;

import java.util.List;
import java.util.stream.Stream;

/**
 * The way that imports run within a module, and to libraries. Between modules, Maven allows only
 * one way. A name stands for a package with its subpackages.
 */
final class Layers {
  static final List<Ban> BANS =
      Stream.of(
              bans("tensor", "secure wire format fcp flower client Kafka"),
              bans("secure", "format fcp flower client Kafka"),
              bans("wire", "secure format fcp flower client Kafka"),
              bans("format", "fcp flower client Kafka"),
              bans("fcp flower", "client Kafka"),
              bans("format.numpy", "format.tensorflow"),
              bans("format.tensorflow format.safetensors", "format.numpy"),
              bans("format.numpy format.tensorflow", "format.safetensors format.fcp format.flower"),
              bans("format.safetensors", "format.fcp format.flower"),
              bans("format.flower", "format.safetensors format.tensorflow format.fcp"),
              bans("client.broker", "client.rounds"),
              bans("client.broker client.rounds", "client.gateway"),
              bans("client.gateway", "Kafka"),
              bans("gateway", "cli cluster Flink"),
              bans("gateway.access", "gateway.http"),
              bans("gateway.access gateway.http", "gateway.upload"),
              bans("gateway.access gateway.http gateway.upload", "gateway.api"),
              bans("aggregate", "round"),
              bans("aggregate round", "kafka flink audit client Flink Kafka"),
              bans("kafka", "flink Flink"),
              bans("audit", "Flink"),
              bans("demo trace bench cluster output history", "cli"),
              bans("cli.round cli.model cli.admin cli.files cli.render", "demo bench trace"),
              bans("cli.files cli.render", "cli.round cli.model cli.admin cli.local"),
              bans("trace", "client Kafka"))
          .flatMap(bans -> bans)
          .toList();

  private Layers() {}

  record Ban(String from, String to) {
    boolean binds(Source source) {
      return isIn(from, source.name());
    }

    boolean forbids(String className) {
      return isIn(to, className);
    }

    List<String> violations(Source source) {
      return source.named().stream()
          .filter(named -> binds(source) && forbids(named))
          .map(named -> source.name() + " -> " + named)
          .toList();
    }

    @Override
    public String toString() {
      return from + " imports nothing of " + to;
    }
  }

  private static Stream<Ban> bans(String importers, String banned) {
    return Stream.of(importers.split(" "))
        .flatMap(from -> Stream.of(banned.split(" ")).map(to -> new Ban(from, to)));
  }

  private static boolean isIn(String part, String className) {
    return switch (part) {
      case "Flink" -> className.startsWith("org.apache.flink.");
      case "Kafka" -> className.startsWith("org.apache.kafka.") || className.startsWith("kafka.");
      default -> className.startsWith("io.fedstream." + part + ".");
    };
  }
}
