package io.fedstream.format.torch;

import io.fedstream.FedstreamException;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import net.razorvine.pickle.IObjectConstructor;
import net.razorvine.pickle.Opcodes;
import net.razorvine.pickle.PickleException;
import net.razorvine.pickle.PickleUtils;
import net.razorvine.pickle.Unpickler;
import org.jspecify.annotations.Nullable;

/**
 * Reads pickles as plain data. It takes over each instruction for which the library would look up a
 * constructor of its own, use reflection, hash a nested value, or lose a dict's order.
 */
final class SafeUnpickler extends Unpickler {
  static final int MAX_BYTES = 32 << 20;
  private static final int MAX_STEPS = 5_000_000;

  private final Bytes pickles;
  private final ByteArrayInputStream in;
  private final Map<String, DType> storages = new HashMap<>();
  private long steps;

  /** The bytes may go on after the pickles. */
  SafeUnpickler(Bytes bytes) {
    byte[] head = bytes.slice(0, Math.min(bytes.size(), MAX_BYTES)).toArray();
    this.pickles = Bytes.wrap(head);
    this.in = new ByteArrayInputStream(head);
  }

  @Nullable Object next() {
    try {
      return load(in);
    } catch (FedstreamException refusal) {
      throw refusal;
    } catch (IOException | RuntimeException e) {
      // The library meets a malformed pickle with whatever a cast or an empty stack throws.
      throw TorchFile.damaged(
          pickles.size() == MAX_BYTES && e instanceof IOException
              ? "its pickle is longer than the limit of " + MAX_BYTES + " bytes"
              : "its pickle is truncated or malformed at byte " + position());
    }
  }

  long position() {
    return pickles.size() - in.available();
  }

  /** The dtype of each storage that was referred to, by its key. */
  Map<String, DType> storages() {
    return storages;
  }

  @Override
  protected Object dispatch(short opcode) throws IOException {
    spend(1);
    switch (opcode) {
      case Opcodes.GLOBAL ->
          stack.add(Globals.named(PickleUtils.readline(in), PickleUtils.readline(in)));
      case Opcodes.STACK_GLOBAL -> {
        String name = (String) stack.pop();
        stack.add(Globals.named((String) stack.pop(), name));
      }
      case Opcodes.REDUCE, Opcodes.NEWOBJ -> call();
      case Opcodes.BUILD -> stack.pop(); // Attributes, such as a state dict's _metadata.
      case Opcodes.EMPTY_DICT -> stack.add(new LinkedHashMap<>());
      case Opcodes.SETITEM -> {
        Object value = stack.pop();
        Object key = stack.pop();
        put(stack.peek(), key, value);
      }
      case Opcodes.SETITEMS -> {
        List<Object> items = stack.pop_all_since_marker();
        for (int i = 0; i < items.size(); i += 2) {
          put(stack.peek(), items.get(i), items.get(i + 1));
        }
      }
      case Opcodes.EMPTY_SET -> stack.add(new ArrayList<>());
      case Opcodes.FROZENSET -> stack.add(stack.pop_all_since_marker());
      case Opcodes.APPENDS, Opcodes.ADDITEMS -> append(stack.pop_all_since_marker());
      case Opcodes.BINUNICODE, Opcodes.BINSTRING, Opcodes.BINBYTES, Opcodes.LONG4 -> {
        return sized(opcode, Integer.BYTES);
      }
      case Opcodes.BINUNICODE8, Opcodes.BINBYTES8, Opcodes.BYTEARRAY8 -> {
        return sized(opcode, Long.BYTES);
      }
      case Opcodes.INST,
          Opcodes.OBJ,
          Opcodes.NEWOBJ_EX,
          Opcodes.DICT,
          Opcodes.LONG,
          Opcodes.POP_MARK ->
          throw new PickleException("torch.save does not write this instruction");
      default -> {
        return super.dispatch(opcode);
      }
    }
    return NO_RETURN_VALUE;
  }

  /** The id is ("storage", its class, its key, its device, its length). */
  @Override
  protected Object persistentLoad(Object id) {
    Object[] fields = (Object[]) id;
    if (!"storage".equals(fields[0]) || (fields.length > 5 && fields[5] != null)) {
      throw FedstreamException.invalid(
          "the PyTorch file holds a whole module or a view of a storage; save the model with"
              + " torch.save(model.state_dict(), path)");
    }
    if (!(fields[1] instanceof DType dtype && fields[2] instanceof String key)) {
      throw new PickleException("a storage lacks its class or its key");
    }
    storages.putIfAbsent(key, dtype);
    return new View.Storage(key, dtype);
  }

  /** The library allocates whatever length a value claims. */
  private Object sized(short opcode, int lengthBytes) throws IOException {
    long length = pickles.numberAt(position(), lengthBytes);
    if (length < 0 || length > in.available()) {
      throw new IOException("a value is longer than the pickle");
    }
    return super.dispatch(opcode);
  }

  private void call() {
    Object[] args = (Object[]) stack.pop();
    IObjectConstructor constructor = (IObjectConstructor) stack.pop();
    Object made = constructor.construct(args);
    if (made instanceof View view) {
      spend(view.shape().rank());
    }
    if (constructor == Globals.ORDERED_DICT && args.length > 0) { // As Python 2 pickles it.
      for (Object item : (List<?>) args[0]) {
        spend(1);
        put(made, ((List<?>) item).get(0), ((List<?>) item).get(1));
      }
    }
    stack.add(made);
  }

  @SuppressWarnings("unchecked")
  private static void put(Object dict, @Nullable Object key, @Nullable Object value) {
    boolean isPlain = key instanceof String || key instanceof Integer;
    ((Map<Object, @Nullable Object>) dict).put(isPlain ? key : new Object(), value);
  }

  @SuppressWarnings("unchecked")
  private void append(List<Object> items) {
    ((List<Object>) stack.peek()).addAll(items);
  }

  private void spend(int count) {
    steps += count;
    Limits.checkRoom("steps in the PyTorch file's pickle", steps - 1, MAX_STEPS);
  }
}
