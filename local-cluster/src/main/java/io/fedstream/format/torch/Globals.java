package io.fedstream.format.torch;

import static io.fedstream.FedstreamException.invalid;

import io.fedstream.Text;
import io.fedstream.tensor.DType;
import io.fedstream.tensor.Limits;
import io.fedstream.tensor.Shape;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import net.razorvine.pickle.IObjectConstructor;
import net.razorvine.pickle.PickleException;

/** The only globals that a pickle may name, and the plain data that each stands for. */
final class Globals {
  static final IObjectConstructor ORDERED_DICT = args -> new LinkedHashMap<>();

  /** A value that checkpoints keep beside the model. Nothing is made of it. */
  record Ignored(String global) implements IObjectConstructor {
    @Override
    public Object construct(Object[] args) {
      return this;
    }

    boolean isArray() {
      return global.endsWith("._reconstruct");
    }
  }

  private static final List<String> IGNORED =
      List.of(
          "__builtin__.bytearray",
          "__builtin__.bytes",
          "__builtin__.complex",
          "__builtin__.set",
          "builtins.bytearray",
          "builtins.complex",
          "builtins.set",
          "_codecs.encode",
          "argparse.Namespace",
          "collections.Counter",
          "numpy._core.multiarray._reconstruct",
          "numpy._core.multiarray.scalar",
          "numpy.core.multiarray._reconstruct",
          "numpy.core.multiarray.scalar",
          "numpy.dtype",
          "numpy.ndarray",
          "pathlib.PosixPath",
          "pathlib.WindowsPath",
          "torch.Tensor",
          "torch.device",
          "torch.nn.parameter.Parameter",
          "torch.torch_version.TorchVersion");

  private static final Map<String, Object> ALLOWED = new HashMap<>();

  static {
    IGNORED.forEach(global -> ALLOWED.put(global, new Ignored(global)));
    TorchTypes.STORAGES.forEach((dtype, storage) -> ALLOWED.put("torch." + storage, dtype));
    ALLOWED.put("torch.storage.UntypedStorage", DType.UINT8);
    Arrays.stream(DType.values())
        .filter(TorchTypes::supports)
        .forEach(dtype -> ALLOWED.put("torch." + dtype, dtype));
    allow("collections.OrderedDict", ORDERED_DICT);
    allow("torch.Size", args -> (Object[]) args[0]);
    allow("torch._utils._rebuild_tensor", Globals::typedView);
    allow("torch._utils._rebuild_tensor_v2", Globals::typedView);
    allow("torch._utils._rebuild_tensor_v3", args -> view(args, (DType) args[6], 7));
    allow("torch._utils._rebuild_parameter", args -> (View) args[0]);
    allow("torch._utils._rebuild_parameter_with_state", args -> (View) args[0]);
    allow("torch._tensor._rebuild_from_type_v2", Globals::withAttributes);
  }

  private Globals() {}

  private static void allow(String global, IObjectConstructor constructor) {
    ALLOWED.put(global, constructor);
  }

  static Object named(String module, String name) {
    String global = module + "." + name;
    Object meaning = ALLOWED.get(global);
    if (meaning == null) {
      throw invalid(
          "the PyTorch file refers to "
              + Text.quote(global)
              + ", which is refused, since only dense tensors and plain values are read; save the"
              + " model with torch.save(model.state_dict(), path)");
    }
    return meaning;
  }

  /** The arguments are a function, a class, the function's arguments, and the attributes. */
  private static View withAttributes(Object[] args) {
    if (args[0] == ALLOWED.get("torch._tensor._rebuild_from_type_v2")) {
      throw new PickleException("a tensor is made of itself");
    }
    return (View) ((IObjectConstructor) args[0]).construct((Object[]) args[2]);
  }

  private static View typedView(Object[] args) {
    return view(args, ((View.Storage) args[0]).dtype(), 6);
  }

  /** The arguments start with storage, offset, shape and strides, and may end with flags. */
  private static View view(Object[] args, DType dtype, int flagsAt) {
    if (args.length > flagsAt && args[flagsAt] instanceof Map<?, ?> flags && !flags.isEmpty()) {
      throw invalid(
          "the PyTorch file holds a conjugated or negated view; call resolve_conj() and"
              + " resolve_neg() on it before saving");
    }
    Shape shape = Shape.of(counts(args[2]));
    List<Long> strides = counts(args[3]);
    if (strides.size() != shape.rank()) {
      throw new PickleException("a tensor's strides do not suit its shape");
    }
    return new View((View.Storage) args[0], dtype, count(args[1]), shape, strides);
  }

  private static List<Long> counts(Object tuple) {
    Object[] numbers = (Object[]) tuple;
    Limits.checkRank(numbers.length);
    return Arrays.stream(numbers).map(Globals::count).toList();
  }

  private static long count(Object number) {
    if (!(number instanceof Integer || number instanceof Long)
        || ((Number) number).longValue() < 0) {
      throw new PickleException("a tensor's shape, strides or offset is no count");
    }
    return ((Number) number).longValue();
  }
}
