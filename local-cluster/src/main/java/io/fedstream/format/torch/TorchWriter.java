package io.fedstream.format.torch;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.format.Specs;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.tensor.TensorSpec;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.math.BigInteger;
import java.time.LocalDate;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.CRC32;
import java.util.zip.ZipEntry;
import net.razorvine.pickle.Opcodes;
import net.razorvine.pickle.PickleUtils;
import org.apache.commons.compress.archivers.zip.ZipArchiveEntry;
import org.apache.commons.compress.archivers.zip.ZipArchiveOutputStream;

/** Writes a state dict that {@code torch.load(weights_only=True)} loads, with {@code mmap} too. */
public final class TorchWriter {
  private static final int ALIGNMENT = 64;

  // A zip file holds local times, so this gives the same bytes in every zone.
  private static final long TIME =
      LocalDate.of(2000, 1, 1).atStartOfDay(ZoneId.systemDefault()).toInstant().toEpochMilli();

  private final ByteArrayOutputStream pickle = new ByteArrayOutputStream();

  private TorchWriter() {}

  public static void checkWritable(List<TensorSpec> tensors) {
    for (TensorSpec tensor : tensors) {
      if (!TorchTypes.supports(tensor.dtype())) {
        throw FedstreamException.invalid(
            String.format(
                "a PyTorch file cannot hold tensor %s, since it has no %s; use tf-checkpoint",
                Text.quote(tensor.name()), tensor.dtype()));
      }
    }
  }

  /**
   * Streams the tensors in their order.
   *
   * @param ties from a copy's name to that of the tensor whose storage it shares. A tie between
   *     tensors that differ is ignored.
   */
  public static void write(Map<String, Tensor> tensors, Map<String, String> ties, OutputStream out)
      throws IOException {
    checkWritable(Specs.of(tensors));
    Map<String, Integer> keys = new LinkedHashMap<>();
    List<Bytes> storages = new ArrayList<>();
    TorchWriter writer = new TorchWriter();
    writer.op(Opcodes.PROTO).op(2).orderedDict().op(Opcodes.MARK);
    tensors.forEach(
        (name, tensor) -> {
          String first = ties.get(name);
          String owner =
              first != null && !ties.containsKey(first) && tensor.equals(tensors.get(first))
                  ? first
                  : name;
          int key = keys.computeIfAbsent(owner, unused -> storages.size());
          if (key == storages.size()) {
            storages.add(tensor.content());
          }
          writer.text(name).tensor(tensor, key);
        });
    writer.op(Opcodes.SETITEMS).op(Opcodes.STOP);

    ZipArchiveOutputStream zip = new ZipArchiveOutputStream(out);
    add(zip, "data.pkl", Bytes.wrap(writer.pickle.toByteArray()));
    add(zip, "byteorder", Bytes.wrap("little".getBytes(UTF_8)));
    for (int key = 0; key < storages.size(); key++) {
      add(zip, "data/" + key, storages.get(key));
    }
    add(zip, "version", Bytes.wrap("3\n".getBytes(UTF_8)));
    zip.finish();
  }

  private static void add(ZipArchiveOutputStream zip, String name, Bytes content)
      throws IOException {
    CRC32 crc = new CRC32();
    content.forEachRun(crc::update);
    ZipArchiveEntry entry = new ZipArchiveEntry("archive/" + name);
    entry.setMethod(ZipEntry.STORED);
    entry.setTime(TIME);
    entry.setAlignment(ALIGNMENT);
    entry.setSize(content.size());
    entry.setCrc(crc.getValue());
    zip.putArchiveEntry(entry);
    content.writeTo(zip);
    zip.closeArchiveEntry();
  }

  private void tensor(Tensor tensor, int key) {
    String storage = TorchTypes.STORAGES.get(tensor.dtype());
    global("torch._utils", storage == null ? "_rebuild_tensor_v3" : "_rebuild_tensor_v2");
    op(Opcodes.MARK).op(Opcodes.MARK).text("storage");
    if (storage == null) {
      global("torch.storage", "UntypedStorage");
    } else {
      global("torch", storage);
    }
    text(Integer.toString(key)).text("cpu");
    number(storage == null ? tensor.content().size() : tensor.shape().elements());
    op(Opcodes.TUPLE).op(Opcodes.BINPERSID).number(0);

    List<Long> strides = new ArrayList<>();
    long stride = 1;
    for (int axis = tensor.shape().rank() - 1; axis >= 0; axis--) {
      strides.add(0, stride);
      stride *= Math.max(1, tensor.shape().dimensions().get(axis));
    }
    tuple(tensor.shape().dimensions()).tuple(strides);
    op(Opcodes.NEWFALSE).orderedDict(); // requires_grad, and the hooks.
    if (storage == null) {
      global("torch", tensor.dtype().toString());
    }
    op(Opcodes.TUPLE).op(Opcodes.REDUCE);
  }

  private TorchWriter orderedDict() {
    global("collections", "OrderedDict");
    return op(Opcodes.EMPTY_TUPLE).op(Opcodes.REDUCE);
  }

  private TorchWriter tuple(List<Long> numbers) {
    op(Opcodes.MARK);
    numbers.forEach(this::number);
    return op(Opcodes.TUPLE);
  }

  private void number(long number) {
    byte[] bytes = PickleUtils.encode_long(BigInteger.valueOf(number));
    op(Opcodes.LONG1).op(bytes.length).pickle.writeBytes(bytes);
  }

  private TorchWriter text(String text) {
    byte[] bytes = text.getBytes(UTF_8);
    op(Opcodes.BINUNICODE).pickle.writeBytes(PickleUtils.integer_to_bytes(bytes.length));
    pickle.writeBytes(bytes);
    return this;
  }

  private void global(String module, String name) {
    op(Opcodes.GLOBAL).pickle.writeBytes((module + "\n" + name + "\n").getBytes(UTF_8));
  }

  private TorchWriter op(int code) {
    pickle.write(code);
    return this;
  }
}
