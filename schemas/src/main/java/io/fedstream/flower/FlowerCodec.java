package io.fedstream.flower;

import static io.fedstream.FedstreamException.invalid;

import com.google.protobuf.ByteString;
import com.google.protobuf.MessageLite;
import com.google.protobuf.UnsafeByteOperations;
import io.fedstream.FedstreamException;
import io.fedstream.flower.proto.Wire;
import io.fedstream.format.FlowerGeneration;
import java.util.Optional;
import java.util.function.BiFunction;

/**
 * Reads and writes one of Flower's types as the protobuf that {@code flwr.common.serde} uses.
 * Codecs are safe to share between threads. Bad input is a {@link FedstreamException}.
 */
public final class FlowerCodec<T> {
  public static final FlowerCodec<Value.Scalar> SCALAR =
      of("Scalar", Wire.Scalar.getDefaultInstance(), Decoder::scalar, Encoder::scalar);
  public static final FlowerCodec<Status> STATUS =
      of("Status", Wire.Status.getDefaultInstance(), Decoder::status, Encoder::status);
  public static final FlowerCodec<ClientAppOutputStatus> CLIENT_APP_OUTPUT_STATUS =
      of(
          "ClientAppOutputStatus",
          Wire.Status.getDefaultInstance(),
          Decoder::outputStatus,
          Encoder::outputStatus);
  public static final FlowerCodec<Fab> FAB =
      of("Fab", Wire.Fab.getDefaultInstance(), Decoder::fab, Encoder::fab);
  public static final FlowerCodec<Array> ARRAY =
      of("Array", Wire.Array.getDefaultInstance(), Decoder::array, Encoder::array);
  public static final FlowerCodec<ArrayRecord> ARRAY_RECORD =
      of(
          "ArrayRecord",
          Wire.Arrays.getDefaultInstance(),
          Decoder::arrayRecord,
          Encoder::arrayRecord);
  public static final FlowerCodec<MetricRecord> METRIC_RECORD =
      of(
          "MetricRecord",
          Wire.Values.getDefaultInstance(),
          Decoder::metricRecord,
          Encoder::metricRecord);
  public static final FlowerCodec<ConfigRecord> CONFIG_RECORD =
      of(
          "ConfigRecord",
          Wire.Values.getDefaultInstance(),
          Decoder::configRecord,
          Encoder::configRecord);
  public static final FlowerCodec<RecordDict> RECORD_DICT =
      of("RecordDict", Wire.Records.getDefaultInstance(), Decoder::recordDict, Encoder::recordDict);
  public static final FlowerCodec<Context> CONTEXT =
      of("Context", Wire.Context.getDefaultInstance(), Decoder::context, Encoder::context);
  public static final FlowerCodec<Run> RUN =
      of("Run", Wire.Run.getDefaultInstance(), Decoder::run, Encoder::run);

  /** Also reads a TaskIns or a TaskRes. */
  public static final FlowerCodec<Message> MESSAGE =
      new FlowerCodec<>("Message", Decoder::messageOrTask, Encoder::message);

  /** Maps only. Like Flower, it writes the server as the source. */
  public static final FlowerCodec<Message> TASK_INS =
      of("TaskIns", Wire.TaskEnvelope.getDefaultInstance(), Decoder::task, Encoder::taskIns);

  /** Maps only. Like Flower, it writes the server as the destination. */
  public static final FlowerCodec<Message> TASK_RES =
      of("TaskRes", Wire.TaskEnvelope.getDefaultInstance(), Decoder::task, Encoder::taskRes);

  private final String name;
  private final BiFunction<Decoder, ByteString, T> reader;
  private final BiFunction<Encoder, T, ? extends MessageLite> writer;

  private FlowerCodec(
      String name,
      BiFunction<Decoder, ByteString, T> reader,
      BiFunction<Encoder, T, ? extends MessageLite> writer) {
    this.name = name;
    this.reader = reader;
    this.writer = writer;
  }

  private static <T, W extends com.google.protobuf.Message> FlowerCodec<T> of(
      String name,
      W prototype,
      BiFunction<Decoder, W, T> reader,
      BiFunction<Encoder, T, W> writer) {
    return new FlowerCodec<>(
        name, (decoder, bytes) -> reader.apply(decoder, decoder.parse(bytes, prototype)), writer);
  }

  /** Give the generation of the Flower that will read the bytes. */
  public byte[] encode(T value, FlowerGeneration generation) {
    try {
      return writer.apply(new Encoder(generation), value).toByteArray();
    } catch (FedstreamException e) {
      throw failed("write", e);
    }
  }

  /** Reads either generation. The result shares nothing with the array. */
  public T decode(byte[] bytes) {
    return read(new Decoder(), ByteString.copyFrom(bytes));
  }

  /** Refuses bytes that are of the other generation. */
  public T decode(byte[] bytes, FlowerGeneration generation) {
    Decoder decoder = new Decoder();
    T value = read(decoder, ByteString.copyFrom(bytes));
    FlowerGeneration found = decoder.generation().orElse(generation);
    if (found != generation) {
      throw failed("read", invalid("its generation is " + found + ", not " + generation));
    }
    return value;
  }

  /** Empty where both generations read the bytes alike, as they do an error reply. */
  public Optional<FlowerGeneration> generationOf(byte[] bytes) {
    Decoder decoder = new Decoder();
    read(decoder, UnsafeByteOperations.unsafeWrap(bytes));
    return decoder.generation();
  }

  private T read(Decoder decoder, ByteString bytes) {
    try {
      return reader.apply(decoder, bytes);
    } catch (FedstreamException e) {
      throw failed("read", e);
    }
  }

  private FedstreamException failed(String verb, FedstreamException cause) {
    return new FedstreamException(
        cause.code(), "cannot " + verb + " the Flower " + name + ": " + cause.getMessage(), cause);
  }

  @Override
  public String toString() {
    return name;
  }
}
