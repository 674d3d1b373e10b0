package io.fedstream.format.flower;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.format.Formats;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class FlowerPagesTest {
  @Test
  void findingTheTensorsLoadsEachPageAboutOnce() {
    Map<String, Tensor> model = new LinkedHashMap<>();
    IntStream.range(0, 100)
        .forEach(i -> model.put("t" + i, Tensor.ofFloats(Shape.of(25_000), new float[25_000])));
    byte[] file = Formats.FLOWER.toBytes(model);
    int page = 100_000;
    int[] lengths =
        IntStream.iterate(0, at -> at < file.length, at -> at + page)
            .map(at -> Math.min(page, file.length - at))
            .toArray();
    AtomicInteger loads = new AtomicInteger();

    Formats.FLOWER.layout(
        Bytes.paged(
            lengths,
            i -> {
              loads.incrementAndGet();
              return Arrays.copyOfRange(file, i * page, i * page + lengths[i]);
            }));

    assertThat(loads.get()).isLessThan(lengths.length + 10);
  }
}
