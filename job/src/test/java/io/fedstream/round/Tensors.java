package io.fedstream.round;

import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.proto.Event;
import io.fedstream.proto.Receipt;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Floats;
import io.fedstream.tensor.Shape;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.EventTypes;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Small tensors of any numeric dtype, and whole rounds of them. */
final class Tensors {
  private Tensors() {}

  static Tensor of(DType dtype, double... values) {
    DType real = dtype.real();
    ByteBuffer out =
        ByteBuffer.allocate(values.length * real.size()).order(ByteOrder.LITTLE_ENDIAN);
    Arrays.stream(values).forEach(value -> Floats.put(real, value, out));
    return Tensor.of(dtype, Shape.of(out.capacity() / dtype.size()), Bytes.wrap(out.array()));
  }

  static Tensor floats(double... values) {
    return of(DType.FLOAT32, values);
  }

  /**
   * Sends the models in turn to each partition, completes the round and checks that it verifies.
   */
  static Map<String, Tensor> play(
      Rig rig, long round, String start, List<Map<String, Tensor>> models) {
    Event answer = rig.ask(round, start);
    assertThat(answer.getType()).as(answer.getMessage()).isEqualTo(EventTypes.STARTED);
    for (int i = 0; i < models.size(); i++) {
      rig.send(Draft.of("c" + i, models.get(i)).round(round).to(i % rig.broker().lanes()));
    }
    rig.ask(round, Rig.COMPLETE);
    assertThat(rig.out().manifest(round).getMessage()).isEmpty();
    rig.assertVerifies(round);
    return rig.out().result(round);
  }

  static Receipt receipt(Rig rig, Draft update) {
    LogRecord record = rig.send(update);
    rig.run();
    return rig.out().receipts(record).get(0);
  }
}
