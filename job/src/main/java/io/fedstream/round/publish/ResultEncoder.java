package io.fedstream.round.publish;

import io.fedstream.format.FlowerGeneration;
import io.fedstream.format.Format;
import io.fedstream.format.Formats;
import io.fedstream.format.flower.FlowerWriter;
import io.fedstream.proto.Manifest;
import io.fedstream.proto.ResultSummary;
import io.fedstream.round.machine.ChunkedFile;
import io.fedstream.round.proto.RoundVerdict;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Chunk;
import java.util.Map;

/** Turns a round's tensors into a checkpoint. */
final class ResultEncoder {
  private ResultEncoder() {}

  /** Throws a {@link FedstreamException} if the format cannot hold the tensors. */
  static ChunkedFile encode(
      Format format,
      Map<String, Tensor> tensors,
      Map<String, String> metadata,
      Manifest.Builder manifest,
      RoundVerdict verdict) {
    if (!format.equals(Formats.FLOWER)) {
      return new ChunkedFile(out -> format.write(tensors, metadata, out));
    }
    FlowerGeneration ofMembers =
        verdict.getIsFlowerMaps() ? FlowerGeneration.MAPS : FlowerGeneration.ITEMS;
    FlowerWriter writer =
        new FlowerWriter(
            RoundSpec.flowerGeneration(manifest.getStart()).orElse(ofMembers),
            Long.toString(manifest.getRound()),
            manifest.getMetrics());
    return new ChunkedFile(out -> writer.write(tensors, out));
  }

  static ResultSummary summary(Format format, ChunkedFile file) {
    return ResultSummary.newBuilder()
        .setFormat(format.name())
        .setSha256(file.sha256())
        .setSize(file.size())
        .setChunks(Chunk.countFor(file.size()))
        .build();
  }
}
