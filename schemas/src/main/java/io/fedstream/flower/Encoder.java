package io.fedstream.flower;

import static io.fedstream.FedstreamException.invalid;
import static io.fedstream.Text.quote;
import static io.fedstream.format.FlowerGeneration.MAPS;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import io.fedstream.flower.proto.Wire;
import io.fedstream.format.FlowerGeneration;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Limits;
import java.math.BigInteger;
import java.util.List;
import java.util.Map;

/** Turns one of our values into the layout of one generation. */
final class Encoder {
  /** Protobuf's sizes overflow at 2 GiB. The rest is room for tags, lengths and numbers. */
  static final long MAX_PAYLOAD_BYTES = 2_000_000_000L;

  private final FlowerGeneration generation;
  private long payloadBytes;

  Encoder(FlowerGeneration generation) {
    this.generation = generation;
  }

  private ByteString blob(Bytes bytes) {
    add(bytes.size());
    return bytes.toByteString();
  }

  // Protobuf would write a question mark for half a surrogate pair, and so could merge two keys.
  private String text(String text) {
    if (!UTF_8.newEncoder().canEncode(text)) {
      throw invalid("the text " + quote(text) + " is not valid Unicode");
    }
    add(text.getBytes(UTF_8).length);
    return text;
  }

  private void add(long bytes) {
    payloadBytes += bytes;
    Limits.check("the number of bytes in its data and text", payloadBytes, MAX_PAYLOAD_BYTES);
  }

  Wire.Scalar scalar(Value.Scalar scalar) {
    // A Scalar has the fields of a Value that are no lists, under other numbers.
    Wire.Scalar.Builder wire = Wire.Scalar.newBuilder();
    value(scalar)
        .getAllFields()
        .forEach(
            (kind, content) ->
                wire.setField(
                    Wire.Scalar.getDescriptor().findFieldByName(kind.getName()), content));
    return wire.build();
  }

  private List<Wire.Setting> settings(Map<String, Value.Scalar> settings) {
    return settings.entrySet().stream()
        .map(
            entry ->
                Wire.Setting.newBuilder()
                    .setKey(text(entry.getKey()))
                    .setValue(scalar(entry.getValue()))
                    .build())
        .toList();
  }

  private Wire.Value value(Value value) {
    Wire.Value.Builder wire = Wire.Value.newBuilder();
    if (value instanceof Value.Real real) {
      wire.setReal(real.value());
    } else if (value instanceof Value.Int integer && Integers.needsUnsigned(integer.value())) {
      wire.setUnsigned(integer.value().longValue());
    } else if (value instanceof Value.Int integer) {
      wire.setSigned(integer.value().longValue());
    } else if (value instanceof Value.Bool flag) {
      wire.setFlag(flag.value());
    } else if (value instanceof Value.Text text) {
      wire.setText(text(text.value()));
    } else if (value instanceof Value.Blob blob) {
      wire.setBlob(blob(blob.value()));
    } else if (value instanceof Value.Reals list) {
      wire.getRealsBuilder().addAllElement(list.values());
    } else if (value instanceof Value.Ints list) {
      List<Long> bits = list.values().stream().map(BigInteger::longValue).toList();
      if (list.values().stream().anyMatch(Integers::needsUnsigned)) {
        wire.getUnsignedsBuilder().addAllElement(bits);
      } else {
        wire.getSignedsBuilder().addAllElement(bits);
      }
    } else if (value instanceof Value.Bools list) {
      wire.getFlagsBuilder().addAllElement(list.values());
    } else if (value instanceof Value.Texts list) {
      wire.getTextsBuilder().addAllElement(list.values().stream().map(this::text).toList());
    } else {
      wire.getBlobsBuilder()
          .addAllElement(((Value.Blobs) value).values().stream().map(this::blob).toList());
    }
    return wire.build();
  }

  private Wire.Values values(Map<String, ? extends Value> values) {
    Wire.Values.Builder wire = Wire.Values.newBuilder();
    values.forEach(
        (key, value) ->
            wire.addEntry(Wire.Values.Entry.newBuilder().setKey(text(key)).setValue(value(value))));
    return wire.build();
  }

  Wire.Values metricRecord(MetricRecord metrics) {
    return values(metrics.values());
  }

  Wire.Values configRecord(ConfigRecord config) {
    return values(config.values());
  }

  Wire.Array array(Array array) {
    return Wire.Array.newBuilder()
        .setDtype(text(array.dtype()))
        .addAllShape(array.shape())
        .setStype(text(array.stype()))
        .setData(blob(array.data()))
        .build();
  }

  Wire.Arrays arrayRecord(ArrayRecord arrays) {
    Wire.Arrays.Builder wire = Wire.Arrays.newBuilder();
    for (var entry : arrays.arrays().entrySet()) {
      String key = text(entry.getKey());
      Wire.Array array = array(entry.getValue());
      if (generation == MAPS) {
        wire.addEntry(ByteString.copyFromUtf8(key)).addArray(array);
      } else {
        wire.addEntry(
            Wire.NamedArray.newBuilder().setKey(key).setValue(array).build().toByteString());
      }
    }
    return wire.build();
  }

  Wire.Records recordDict(RecordDict content) {
    Wire.Records.Builder wire = Wire.Records.newBuilder();
    content.records().forEach((key, value) -> addRecord(wire, text(key), value));
    return wire.build();
  }

  private void addRecord(Wire.Records.Builder wire, String key, FlowerRecord value) {
    if (value instanceof ArrayRecord arrays) {
      wire.addEntryBuilder().setKey(key).setArrays(arrayRecord(arrays));
    } else if (value instanceof MetricRecord metrics && generation == MAPS) {
      wire.addMetricsBuilder().setKey(key).setValue(metricRecord(metrics));
    } else if (value instanceof MetricRecord metrics) {
      wire.addEntryBuilder().setKey(key).setMetrics(metricRecord(metrics));
    } else if (generation == MAPS) {
      wire.addConfigBuilder().setKey(key).setValue(configRecord((ConfigRecord) value));
    } else {
      wire.addEntryBuilder().setKey(key).setConfig(configRecord((ConfigRecord) value));
    }
  }

  Wire.Message message(Message message) {
    Metadata metadata = message.metadata();
    Wire.Message.Builder wire = Wire.Message.newBuilder();
    Wire.Metadata.Builder address =
        wire.getMetadataBuilder()
            .setRunId(metadata.runId())
            .setMessageId(text(metadata.messageId()))
            .setSrcNodeId(metadata.srcNodeId())
            .setDstNodeId(metadata.dstNodeId())
            .setReplyTo(text(metadata.replyTo()))
            .setGroupId(text(metadata.groupId()))
            .setCreatedAt(metadata.createdAt())
            .setTtl(metadata.ttl())
            .setMessageType(text(metadata.messageType()));
    metadata.srcTaskId().ifPresent(address::setSrcTaskId);
    metadata.dstTaskId().ifPresent(address::setDstTaskId);
    message.content().map(this::recordDict).ifPresent(wire::setContent);
    message.error().map(this::failure).ifPresent(wire::setError);
    return wire.build();
  }

  Wire.TaskEnvelope taskIns(Message message) {
    return task(message, Metadata.SERVER_NODE_ID, message.metadata().dstNodeId());
  }

  Wire.TaskEnvelope taskRes(Message message) {
    return task(message, message.metadata().srcNodeId(), Metadata.SERVER_NODE_ID);
  }

  private Wire.TaskEnvelope task(Message message, long producer, long consumer) {
    if (generation != MAPS) {
      throw invalid("the items generation has no tasks, so write a Message");
    }
    Metadata metadata = message.metadata();
    Wire.Task.Builder task =
        Wire.Task.newBuilder()
            .setProducer(Wire.Task.Node.newBuilder().setId(producer))
            .setConsumer(Wire.Task.Node.newBuilder().setId(consumer))
            .setCreatedAt(metadata.createdAt())
            .setTtl(metadata.ttl())
            .setType(text(metadata.messageType()));
    if (!metadata.replyTo().isEmpty()) {
      task.addAncestry(text(metadata.replyTo()));
    }
    message.content().map(this::recordDict).ifPresent(task::setContent);
    message.error().map(this::failure).ifPresent(task::setError);
    return Wire.TaskEnvelope.newBuilder()
        .setTaskId(text(metadata.messageId()))
        .setGroupId(text(metadata.groupId()))
        .setRunId(metadata.runId())
        .setTask(task)
        .build();
  }

  private Wire.Failure failure(Message.Failure error) {
    return Wire.Failure.newBuilder().setCode(error.code()).setReason(text(error.reason())).build();
  }

  Wire.Status status(Status status) {
    return coded(status.code(), status.message());
  }

  Wire.Status outputStatus(ClientAppOutputStatus status) {
    return coded(status.code(), status.message());
  }

  @SuppressWarnings("EnumOrdinal") // Both enums promise Flower's order.
  private Wire.Status coded(Enum<?> code, String message) {
    return Wire.Status.newBuilder().setCode(code.ordinal()).setMessage(text(message)).build();
  }

  Wire.Fab fab(Fab fab) {
    Wire.Fab.Builder wire =
        Wire.Fab.newBuilder().setHash(text(fab.hash())).setContent(blob(fab.content()));
    fab.verifications()
        .forEach(
            (key, value) -> wire.addVerificationBuilder().setKey(text(key)).setValue(text(value)));
    return wire.build();
  }

  Wire.Context context(Context context) {
    return Wire.Context.newBuilder()
        .setRunId(context.runId())
        .setNodeId(context.nodeId())
        .addAllNodeConfig(settings(context.nodeConfig()))
        .setState(recordDict(context.state()))
        .addAllRunConfig(settings(context.runConfig()))
        .setSeriesId(context.seriesId())
        .build();
  }

  Wire.Run run(Run run) {
    Wire.Run.Builder wire =
        Wire.Run.newBuilder()
            .setRunId(run.runId())
            .setFabId(text(run.app().fabId()))
            .setFabVersion(text(run.app().fabVersion()))
            .setFabHash(text(run.app().fabHash()))
            .addAllOverrideConfig(settings(run.overrideConfig()))
            .setPendingAt(text(run.times().pendingAt()))
            .setStartingAt(text(run.times().startingAt()))
            .setRunningAt(text(run.times().runningAt()))
            .setFinishedAt(text(run.times().finishedAt()))
            .setAccountId(text(run.owner().accountId()))
            .setAccountName(text(run.owner().accountName()))
            .setFederation(text(run.owner().federation()))
            .setBytesSent(run.usage().bytesSent())
            .setBytesReceived(run.usage().bytesReceived())
            .setClientAppSeconds(run.usage().clientAppSeconds())
            .setPrimaryTaskType(text(run.primaryTask().type()))
            .setSeriesId(run.seriesId());
    wire.getStateBuilder()
        .setStatus(text(run.state().status()))
        .setSubStatus(text(run.state().subStatus()))
        .setDetails(text(run.state().details()));
    run.primaryTask().id().ifPresent(wire::setPrimaryTaskId);
    return wire.build();
  }
}
