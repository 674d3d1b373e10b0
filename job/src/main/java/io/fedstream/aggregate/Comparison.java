package io.fedstream.aggregate;

import io.fedstream.aggregate.kernel.Sums;
import io.fedstream.aggregate.rule.Distances;
import io.fedstream.aggregate.rule.OrderStatistic;
import io.fedstream.aggregate.rule.Rule;
import io.fedstream.aggregate.rule.Selector;
import io.fedstream.tensor.Spool;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * Spools every update by slices, and then works through one slice of all of them at a time. What
 * does not fit its {@link Gathering.Room} is asked for again.
 */
final class Comparison implements Gathering {
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Stored(
      String client, Map<Integer, Spool.Block> pages, double[] weights, double[] divisors) {}

  /** Slices share pages, or else the handles of many clients' thin slices would fill the heap. */
  private static final int PAGE_BYTES = Room.LEAST_BYTES_EACH;

  private record Place(int page, int offset, int length) {}

  private final List<Place> places = new ArrayList<>();
  private final List<Integer> pageLengths = new ArrayList<>();
  private final Recipe recipe;
  private final Plan plan;
  private final List<Slice> slices;
  private final Spool spool;
  private final Consumer<List<String>> selection;
  private final int widestRun;
  private final Room room;
  private final int pagesAtOnce;
  private final Map<String, Stored> byClient = new TreeMap<>();
  private List<Stored> clients = List.of();
  private int firstPage;

  Comparison(
      Recipe recipe,
      Plan plan,
      int clients,
      Spool spool,
      Room room,
      Consumer<List<String>> selection) {
    this.room = room;
    this.recipe = recipe;
    this.plan = plan;
    this.slices = plan.slicesAcross(clients);
    this.spool = spool;
    this.selection = selection;
    this.widestRun =
        slices.stream()
            .flatMap(slice -> slice.runs().stream())
            .mapToInt(Slice.Run::elements)
            .max()
            .orElse(0);
    for (Slice slice : slices) {
      int length = slice.runs().stream().mapToInt(Comparison::inputBytes).sum();
      if (pageLengths.isEmpty() || pageLengths.get(pageLengths.size() - 1) + length > PAGE_BYTES) {
        pageLengths.add(0);
      }
      int page = pageLengths.size() - 1;
      places.add(new Place(page, pageLengths.get(page), length));
      pageLengths.set(page, pageLengths.get(page) + length);
    }
    this.pagesAtOnce = (int) Math.min(pageLengths.size(), 1 + room.bytes() / clients / PAGE_BYTES);
  }

  @Override
  public void add(Update update) {
    Map<Integer, Spool.Block> blocks =
        byClient
            .computeIfAbsent(
                update.client(),
                client -> new Stored(client, new HashMap<>(), update.weights(), update.divisors()))
            .pages();
    int slice = 0;
    for (int index = 0; index < Math.min(pageLengths.size(), firstPage + pagesAtOnce); index++) {
      byte[] page = new byte[index < firstPage ? 0 : pageLengths.get(index)];
      for (; slice < slices.size() && places.get(slice).page() == index; slice++) {
        int offset = places.get(slice).offset();
        for (Slice.Run run : index < firstPage ? List.<Slice.Run>of() : slices.get(slice).runs()) {
          update.contents()[run.output()].copyTo(
              run.first() * run.from().size(), page, offset, inputBytes(run));
          offset += inputBytes(run);
        }
      }
      blocks.put(index, spool.add(page));
    }
  }

  @Override
  public void finish(Work work, Consumer<Reduced> receiver) {
    // By name, so that neither ties nor rounding depend on who came first.
    clients = List.copyOf(byClient.values());
    long bytesEach = (long) clients.size() * Plan.SLICE_BYTES;
    recipe
        .ruleOf(Selector.class)
        .ifPresent(
            selector -> {
              Distances distances = new Distances(clients.size());
              double[][] scratch = Columns.scratch(clients.size(), widestRun);
              work.thenEach(slices.size(), bytesEach, i -> measure(i, scratch, distances));
              work.then(
                  0,
                  () -> {
                    clients = selector.select(distances).stream().map(clients::get).toList();
                    selection.accept(clients.stream().map(Stored::client).toList());
                  });
            });
    SliceValues values = new SliceValues(spool);
    work.then(
        0,
        () -> {
          Totals divisors = new Totals(plan.outputs().size());
          clients.forEach(client -> divisors.add(client.divisors()));
          double[][] scratch = Columns.scratch(clients.size(), widestRun);
          work.thenEach(slices.size(), bytesEach, i -> values.add(reduce(i, scratch, divisors)));
        });
    work.then(0, () -> receiver.accept(values.of(plan)));
  }

  private void measure(int slice, double[][] scratch, Distances distances) {
    Columns columns = new Columns(load(slice), scratch, recipe.exactMeans());
    int offset = 0;
    for (Slice.Run run : slices.get(slice).runs()) {
      if (run.from().isFloat() && rule(run) instanceof Selector) {
        columns.measure(run, offset, distances);
      }
      offset += inputBytes(run);
    }
  }

  private Slice.Values reduce(int index, double[][] scratch, Totals divisors) {
    List<byte[]> packed = load(index);
    Columns columns = new Columns(packed, scratch, recipe.exactMeans());
    ByteBuffer out =
        ByteBuffer.allocate(slices.get(index).valueBytes()).order(ByteOrder.LITTLE_ENDIAN);
    List<Integer> overflowed = new ArrayList<>();
    int offset = 0;
    for (Slice.Run run : slices.get(index).runs()) {
      if (rule(run) instanceof OrderStatistic statistic) {
        columns.reduce(run, offset, statistic, out);
      } else if (fold(run, packed, offset, divisors.get(run.output()), out)) {
        overflowed.add(run.output());
      }
      offset += inputBytes(run);
    }
    return new Slice.Values(out.flip(), overflowed);
  }

  /** Returns whether a value did not fit. */
  private boolean fold(
      Slice.Run run, List<byte[]> packed, int offset, double totalWeight, ByteBuffer out) {
    Slice alone = new Slice(List.of(run));
    Sums sums = alone.zeros();
    for (int i = 0; i < clients.size(); i++) {
      double factor = run.rule().factor(clients.get(i).weights()[run.output()]);
      alone.fold(0, packed.get(i), offset, run.elements(), 0, factor, sums);
    }
    Slice.Values values = alone.finish(sums, unused -> totalWeight);
    out.put(values.bytes());
    return !values.overflowedOutputs().isEmpty();
  }

  private List<byte[]> load(int slice) {
    Place place = places.get(slice);
    if (place.page() < firstPage || place.page() >= firstPage + pagesAtOnce) {
      byClient.values().forEach(client -> client.pages().clear());
      firstPage = place.page();
      room.addAllAgain().run();
    }
    return clients.stream()
        .map(
            client ->
                Objects.requireNonNull(client.pages().get(place.page()))
                    .read(place.offset(), place.length()))
        .toList();
  }

  private Rule rule(Slice.Run run) {
    return recipe.parts().get(run.output()).rule();
  }

  private static int inputBytes(Slice.Run run) {
    return run.elements() * run.from().size();
  }
}
