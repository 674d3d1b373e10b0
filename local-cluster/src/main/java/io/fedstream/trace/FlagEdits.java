package io.fedstream.trace;

import static io.fedstream.FedstreamException.invalid;
import static io.fedstream.Text.quote;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;

/** The changes that are made to every module's command line. */
record FlagEdits(List<String> add, List<String> delete, Map<String, String> replace)
    implements Serializable {
  FlagEdits {
    add = List.copyOf(add);
    delete = List.copyOf(delete);
    replace = new LinkedHashMap<>(replace);
    Set<String> seen = new HashSet<>(delete);
    add.stream()
        .map(flag -> flag.split("=", 2)[0])
        .distinct()
        .forEach(flag -> requireNew(seen, flag));
    replace.keySet().forEach(flag -> requireNew(seen, flag));
  }

  FlagEdits replacing(String flag, String value) {
    if (replace.containsKey(flag)) {
      throw invalid(quote(flag) + " cannot be replaced, since the corpus gives its value");
    }
    Map<String, String> more = new LinkedHashMap<>(replace);
    more.put(flag, value);
    return new FlagEdits(add, delete, more);
  }

  /** Deletes and replaces. {@code expand} fills in the placeholders of a replacing value. */
  List<String> edit(List<String> arguments, UnaryOperator<String> expand) {
    List<String> edited = new ArrayList<>();
    Set<String> replaced = new HashSet<>();
    for (Iterator<String> rest = arguments.iterator(); rest.hasNext(); ) {
      String argument = rest.next();
      boolean holdsValue = argument.contains("=");
      if (delete.stream().anyMatch(argument::startsWith)) {
        if (!holdsValue && rest.hasNext()) {
          rest.next();
        }
        continue;
      }
      Optional<Map.Entry<String, String>> match =
          replace.entrySet().stream().filter(it -> argument.startsWith(it.getKey())).findFirst();
      if (match.isEmpty()) {
        edited.add(argument);
        continue;
      }
      String flag = match.get().getKey();
      String value = expand.apply(match.get().getValue());
      if (!replaced.add(flag)) {
        throw invalid("its command has " + quote(flag) + " twice, so it cannot be replaced");
      }
      if (holdsValue) {
        edited.add(flag + "=" + value);
      } else if (rest.hasNext()) {
        rest.next();
        edited.addAll(List.of(argument, value));
      } else {
        throw invalid("its command ends in " + quote(flag) + ", with no value to replace");
      }
    }
    for (String flag : replace.keySet()) {
      if (!replaced.contains(flag)) {
        throw invalid("its command has no " + quote(flag) + " to replace");
      }
    }
    return edited;
  }

  private static void requireNew(Set<String> seen, String flag) {
    if (!seen.add(flag)) {
      throw invalid(quote(flag) + " may be only one of added, deleted and replaced");
    }
  }
}
