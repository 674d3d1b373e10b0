package io.fedstream.format.flower;

import com.google.protobuf.Struct;
import io.fedstream.format.ClientFailedException;
import io.fedstream.format.FileFormat;
import io.fedstream.format.FlowerGeneration;
import io.fedstream.format.Layout;
import io.fedstream.format.Range;
import io.fedstream.format.Report;
import io.fedstream.format.flower.FlowerRecords.Kind;
import io.fedstream.format.numpy.ArrayLayout;
import io.fedstream.format.numpy.NpyHeader;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A Flower reply, from the Message API or as a FitRes. The arrays stay where they lie. */
public final class FlowerFormat extends FileFormat {
  public FlowerFormat() {
    super("flower", ".flower", ".flwr");
  }

  @Override
  protected boolean startsLike(Bytes file) {
    return FlowerSignature.matches(file);
  }

  @Override
  public Layout scan(Bytes file) {
    return scan(file, List.of());
  }

  @Override
  protected Layout scan(Bytes file, List<TensorSpec> expected) {
    FlowerRecords records = new FlowerRecords(file);
    Optional<Report> report = records.isMessage() ? Optional.of(report(records)) : Optional.empty();
    FlowerArrays arrays = new FlowerArrays(records, file, expected);
    return new ArrayLayout(records.sole(Kind.ARRAYS).map(arrays::read).orElse(List.of()), report);
  }

  private static Report report(FlowerRecords records) {
    FlowerMetrics status = new FlowerMetrics(records, records.named("fitres.status"));
    double code = status.number("code").orElse(0);
    if (code != 0) {
      throw new ClientFailedException("status", (long) code, status.string("message"));
    }
    Optional<Range> count = records.named("fitres.num_examples");
    Optional<Range> metrics =
        count.isPresent() ? records.named("fitres.metrics") : records.sole(Kind.METRICS);
    FlowerMetrics found = new FlowerMetrics(records, metrics);
    return new Report(
        found.numbers(),
        found.isAbridged(),
        new FlowerMetrics(records, count).number("num_examples"),
        records.generation());
  }

  @Override
  protected Optional<String> obstacle(TensorSpec tensor) {
    return NpyHeader.obstacle(tensor).or(() -> FlowerWriter.obstacle(tensor));
  }

  @Override
  public void checkWritable(List<TensorSpec> tensors) {
    super.checkWritable(tensors);
    FlowerWriter.checkSize(tensors);
  }

  @Override
  protected void encode(Map<String, Tensor> tensors, OutputStream out) throws IOException {
    new FlowerWriter(FlowerGeneration.ITEMS, "", Struct.getDefaultInstance()).write(tensors, out);
  }
}
