package io.fedstream.format.torch;

import static io.fedstream.FedstreamException.invalid;
import static java.util.regex.Pattern.CASE_INSENSITIVE;
import static java.util.stream.Collectors.joining;

import io.fedstream.Text;
import io.fedstream.tensor.Limits;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Finds the model in what was pickled: a state dict, or a training checkpoint that holds one. */
final class StateDicts {
  private static final int MAX_DEPTH = 64;
  private static final String ADVICE = "; save the model with torch.save(model.state_dict(), path)";

  private static final Pattern MODEL =
      Pattern.compile(
          "(model|module|net|network)(_?(state|state_?dict|dict|weights))?|state_?dict|weights|params",
          CASE_INSENSITIVE);

  /** What training keeps beside a model. */
  private static final Pattern TRAINING =
      Pattern.compile(
          "(^|_)(opt|optim|optimi[sz]ers?|schedulers?|scaler|amp|rng|random|callbacks|loops|loss"
              + "|losses|criterion|metrics?|history|hparams|hyper|args|config|cfg)($|_)",
          CASE_INSENSITIVE);

  /** Other versions of the same weights, which yield to the model itself. */
  private static final Pattern VERSION =
      Pattern.compile("(^|_)(ema|swa|best)($|_)", CASE_INSENSITIVE);

  // Pickles share and nest values at will, so each is looked into once.
  private final IdentityHashMap<Object, Boolean> holdsTensors = new IdentityHashMap<>();

  private StateDicts() {}

  static Map<String, View> find(@Nullable Object pickled) {
    StateDicts search = new StateDicts();
    if (!search.holdsTensors(pickled, 0)) {
      throw invalid("the PyTorch file holds no tensors");
    }
    Object found = pickled;
    for (int depth = 0; found instanceof Map<?, ?> dict && depth < MAX_DEPTH; depth++) {
      List<Object> keys = search.candidates(dict);
      if (keys.isEmpty()) {
        return tensors(dict);
      }
      if (keys.size() > 1) {
        throw invalid(
            "the PyTorch file holds tensors under "
                + keys.stream().limit(4).map(StateDicts::label).collect(joining(" and "))
                + ", so it is not clear which is the model"
                + ADVICE);
      }
      found = dict.get(keys.get(0));
    }
    throw invalid("the PyTorch file holds tensors without names" + ADVICE);
  }

  /** The keys under which the model may lie. There are none if the dict is the model itself. */
  private List<Object> candidates(Map<?, ?> dict) {
    List<Object> keys = new ArrayList<>();
    dict.forEach(
        (key, value) -> {
          boolean isOptimiser =
              value instanceof Map<?, ?> inner && inner.containsKey("param_groups");
          if (!(value instanceof View)
              && !isOptimiser
              && holdsTensors(value, 0)
              && !TRAINING.matcher(text(key)).find()) {
            keys.add(key);
          }
        });
    if (keys.stream().noneMatch(key -> MODEL.matcher(text(key)).matches())) {
      // A name such as hyper_net or metric_fc only sounds like training.
      dict.forEach(
          (key, value) -> {
            if (hasLayers(value) && !keys.contains(key)) {
              keys.add(key);
            }
          });
    }
    if (keys.stream().anyMatch(key -> MODEL.matcher(text(key)).matches())) {
      keys.removeIf(key -> VERSION.matcher(text(key)).find());
      // Lists beside a state dict are records of the training, such as each epoch's accuracy.
      if (keys.stream().anyMatch(key -> dict.get(key) instanceof Map)) {
        keys.removeIf(key -> !(dict.get(key) instanceof Map));
      }
    } else if (!keys.isEmpty()) {
      dict.forEach(
          (key, value) -> {
            if (value instanceof View view
                && view.shape().rank() > 0
                && !TRAINING.matcher(text(key)).find()) {
              keys.add(key);
            }
          });
    }
    return keys;
  }

  private static boolean hasLayers(@Nullable Object value) {
    return value instanceof Map<?, ?> dict
        && dict.entrySet().stream()
            .anyMatch(
                entry ->
                    entry.getValue() instanceof View && text(entry.getKey()).endsWith("weight"));
  }

  private static Map<String, View> tensors(Map<?, ?> dict) {
    Map<String, View> tensors = new LinkedHashMap<>();
    dict.forEach(
        (key, value) -> {
          if (value instanceof Globals.Ignored other && other.isArray()) {
            throw invalid("in the PyTorch file, " + label(key) + " is a NumPy array" + ADVICE);
          }
          if (value instanceof View view) {
            if (!(key instanceof String name)) {
              throw invalid("the PyTorch file holds tensors without names" + ADVICE);
            }
            Limits.checkRoom("tensors", tensors.size(), Limits.MAX_TENSORS);
            tensors.put(name, view);
          }
        });
    if (tensors.isEmpty()) {
      throw invalid("the PyTorch file holds the state of a training, but no model");
    }
    return tensors;
  }

  private boolean holdsTensors(@Nullable Object value, int depth) {
    Collection<?> parts;
    if (value instanceof Map<?, ?> dict) {
      parts = dict.values();
    } else if (value instanceof Object[] tuple) {
      parts = Arrays.asList(tuple);
    } else if (value instanceof List<?> list) {
      parts = list;
    } else {
      return value instanceof View;
    }
    Boolean known = holdsTensors.putIfAbsent(value, false);
    if (known != null) {
      return known;
    }
    Limits.check("the depth of the PyTorch file's values", depth, MAX_DEPTH);
    boolean holds = parts.stream().anyMatch(part -> holdsTensors(part, depth + 1));
    holdsTensors.put(value, holds);
    return holds;
  }

  private static String text(Object key) {
    return key instanceof String name && name.length() <= Limits.MAX_NAME_BYTES ? name : "";
  }

  private static String label(Object key) {
    return key instanceof String || key instanceof Integer
        ? Text.quote(key.toString())
        : "a key that is no text";
  }
}
