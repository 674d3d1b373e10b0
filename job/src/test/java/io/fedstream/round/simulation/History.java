package io.fedstream.round.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.fedstream.proto.Abort;
import io.fedstream.proto.AddClients;
import io.fedstream.proto.CloseClient;
import io.fedstream.proto.Code;
import io.fedstream.proto.Command;
import io.fedstream.proto.Complete;
import io.fedstream.proto.GetStatus;
import io.fedstream.proto.Start;
import io.fedstream.round.harness.Draft;
import io.fedstream.round.harness.Rig;
import io.fedstream.round.simulation.RandomStarts.Theme;
import io.fedstream.wire.FormatVersion;
import io.fedstream.wire.Headers;
import io.fedstream.wire.Topic;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.random.RandomGenerator;

/**
 * What coordinators, clients and a forger write. Each write gets a tick, and the ticks of rounds,
 * tasks and chunks overlap. So updates come early and late, and commands race.
 */
final class History {
  private static final int ROUND_TICKS = 100;

  private record Write(int tick, Runnable action) {}

  private final Rig rig;
  private final Model model;
  private final Forger forger;
  private final RandomStarts starts;
  private final RandomGenerator random;
  private final int clients;
  private final List<Write> writes = new ArrayList<>();
  private int uploads;
  private boolean hasFirstFormat;
  private int version = FormatVersion.CURRENT;

  History(Rig rig, Model model, int clients, RandomGenerator random) {
    this.rig = rig;
    this.model = model;
    this.forger = new Forger(rig.broker(), model, random);
    this.starts = new RandomStarts(clients, random);
    this.clients = clients;
    this.random = random;
  }

  List<Runnable> draw() {
    hasFirstFormat = oneIn(4);
    if (hasFirstFormat) {
      at(-200, () -> submit(FormatVersion.FIRST));
      at(random.nextInt(3 * ROUND_TICKS), () -> submit(FormatVersion.CURRENT));
    } else if (!oneIn(10)) {
      at(-100, rig::allowNoise);
    }
    while (oneIn(4)) {
      long limit = random.nextInt(1, 3);
      at(
          random.nextInt(-50, 200),
          () -> rig.submit(version, limits -> limits.setUploadsPerLane(limit)));
    }
    int tasks = oneIn(6) ? 2 : 1;
    for (int task = 0; task < tasks; task++) {
      if (oneIn(6)) {
        addStudies("task" + task);
      } else {
        addTask("task" + task);
      }
    }
    writes.sort(Comparator.comparingInt(Write::tick));
    return writes.stream().map(Write::action).toList();
  }

  void complete(RoundModel round) {
    write(last(Command.newBuilder().setTask(round.task).setRound(round.number).build()).build());
  }

  private void submit(int format) {
    version = format;
    rig.submit(format, UnaryOperator.identity());
  }

  private void addTask(String task) {
    Theme theme = starts.theme();
    int tick = random.nextInt(ROUND_TICKS);
    long number = random.nextInt(2);
    int rounds = (oneIn(2) ? 1 : oneIn(6) ? 3 : 2) + (theme == Theme.OPTIMISED ? 1 : 0);
    for (int i = 0; i < rounds; i++) {
      Command round = Command.newBuilder().setTask(task).setRound(number).build();
      SimulatedRule rule = starts.rule(theme);
      Start start = starts.draw(theme, rule, number, i == 0).build();
      addStart(round, start, tick);
      if (oneIn(16)) {
        addStart(round, starts.draw(theme, rule, number, i == 0).build(), around(tick));
      }
      addRound(round, start, tick);
      tick += ROUND_TICKS + random.nextInt(-2, 30);
      number += start.hasAsync() ? random.nextInt(3, 12) : oneIn(8) ? 2 : 1;
    }
  }

  /** Sites keep to the clock, and so are often ahead of the round that the job has opened. */
  private void addStudies(String task) {
    Theme theme = oneIn(5) ? Theme.PRIVATE : starts.theme();
    boolean sampled = oneIn(3);
    int tick = random.nextInt(ROUND_TICKS);
    long number = random.nextInt(2);
    for (int part = 0, parts = random.nextInt(1, 3); part < parts; part++) {
      int rounds = random.nextInt(2, 6);
      Start start = starts.study(theme, number, rounds, part == 0, sampled);
      Command first = Command.newBuilder().setTask(task).setRound(number).build();
      addStart(first, start, tick);
      for (int i = 0; i <= rounds; i++, number++, tick += ROUND_TICKS) {
        addStudyRound(first.toBuilder().setRound(number).build(), start, tick);
      }
      if (oneIn(3)) {
        command(tick - random.nextInt(oneIn(2) ? 3 : 2 * ROUND_TICKS), last(first));
      }
      tick += random.nextInt(-2, 30);
    }
  }

  private void addStudyRound(Command round, Start start, int first) {
    for (int i = oneIn(8) ? 0 : random.nextInt(1, 4); i > 0; i--) {
      addScore(round, start, first + random.nextInt(-30, 10));
    }
    for (int i = oneIn(5) ? 0 : (int) start.getGoal() + random.nextInt(1, 4); i > 0; i--) {
      addUpdate(round, start, client(), first + random.nextInt(40));
    }
    if (oneIn(12)) {
      command(
          around(first),
          round.toBuilder().setCloseClient(CloseClient.newBuilder().setClient(client())));
    }
    if (oneIn(20)) {
      command(around(first), round.toBuilder().setAbort(Abort.getDefaultInstance()));
    }
    if (oneIn(8)) {
      at(around(first), () -> forger.forge(round));
    }
    command(first + ROUND_TICKS - 5, complete(round));
  }

  private void addScore(Command round, Start start, int tick) {
    Draft score =
        Draft.score(client(), "{'" + RandomStarts.METRIC + "': " + random.nextInt(3) + "}")
            .with(Headers.TASK, round.getTask())
            .round(round.getRound())
            .weight(weight());
    Map<String, String> base = new LinkedHashMap<>();
    if (oneIn(5)) {
      String other = Shelf.drawUpload(random).sha256();
      at(tick - 1, () -> base.put(Headers.BASE, knownBase(round, start, other)));
    }
    addRecords(
        List.of(oneIn(10) ? score.without(Headers.METRICS) : score), base, partition(), tick);
  }

  /** Its base is mostly uploaded in time. Some name instead a result that is there by then. */
  private void addStart(Command round, Start start, int tick) {
    Shelf.Upload base = Shelf.upload(start.getBase());
    if (base != null && oneIn(10)) {
      at(tick, () -> write(round.toBuilder().setStart(fromEarlierResult(start)).build()));
      return;
    }
    command(tick, round.toBuilder().setStart(start));
    if (base != null && !oneIn(20)) {
      at(oneIn(4) ? tick + random.nextInt(2 * ROUND_TICKS) : tick - 1, () -> put(base));
    }
  }

  private Start fromEarlierResult(Start start) {
    List<String> results = model.shelf.results();
    String base = results.isEmpty() ? "none" : results.get(random.nextInt(results.size()));
    return start.toBuilder().setBase(base).build();
  }

  /** No job closes and finishes a round within a millisecond, as this one can. */
  private void put(Shelf.Upload base) {
    rig.broker().advance(1);
    rig.putModel(base.tensors());
  }

  private void addRound(Command round, Start start, int first) {
    for (int i = start.hasClients() ? random.nextInt(3) : 0; i > 0; i--) {
      AddClients.Builder add = AddClients.newBuilder().setCount(random.nextInt(1, 4));
      command(
          around(first),
          round.toBuilder().setAddClients(add).setCommandId(oneIn(2) ? "" : "add" + i));
    }
    if (oneIn(4)) {
      CloseClient.Builder close =
          CloseClient.newBuilder().setClient(client()).setCode(oneIn(2) ? Code.OK : Code.ABORTED);
      command(around(first), round.toBuilder().setCloseClient(close));
    }
    if (oneIn(6)) {
      command(around(first), round.toBuilder().setStatus(GetStatus.getDefaultInstance()));
    }
    int updates =
        start.hasAsync() ? random.nextInt(4, 20) : random.nextInt(Math.min(clients, 6) + 3);
    for (int i = 0; i < updates; i++) {
      addUpdate(round, start, client(), around(first));
    }
    if (start.getConfiguration().isEmpty() && oneIn(8)) {
      addScore(round, start, around(first));
    }
    // Krum needs many clients, and the order of addition matters only with three lanes' sums.
    SimulatedRule rule = SimulatedRule.of(start);
    boolean allSend = rule.selects() || (rule == SimulatedRule.FCP_SUM && oneIn(2));
    for (int i = 0; allSend && i < clients; i++) {
      addUpdate(round, start, Integer.toString(i), around(first));
    }
    while (oneIn(3)) {
      at(around(first), () -> forger.forge(round));
    }
    if (start.hasAsync()) {
      addEndOfRun(round, first);
    } else {
      addClosing(round, first + ROUND_TICKS);
    }
  }

  private void addEndOfRun(Command round, int first) {
    while (oneIn(3)) {
      at(around(first), () -> write(complete(newest(round)).build()));
    }
    if (oneIn(5)) {
      Abort abort = Abort.getDefaultInstance();
      at(first + ROUND_TICKS, () -> write(newest(round).toBuilder().setAbort(abort).build()));
    }
    if (!oneIn(12)) {
      command(first + ROUND_TICKS, last(round));
    }
  }

  private Command newest(Command round) {
    return round.toBuilder().setRound(model.newestRound(round.getTask(), round.getRound())).build();
  }

  private static Command.Builder last(Command round) {
    return round.toBuilder().setComplete(Complete.newBuilder().setLast(true));
  }

  private void addClosing(Command round, int last) {
    if (!oneIn(12)) {
      command(last - random.nextInt(3), complete(round));
    }
    if (oneIn(5)) {
      command(last - random.nextInt(3), round.toBuilder().setAbort(Abort.getDefaultInstance()));
    }
  }

  private static Command.Builder complete(Command round) {
    return round.toBuilder().setComplete(Complete.getDefaultInstance());
  }

  private void addUpdate(Command round, Start start, String client, int tick) {
    SimulatedRule rule = SimulatedRule.of(start);
    boolean isTame =
        (RoundModel.needsBase(start) || rule.selects() || rule == SimulatedRule.GROUP_BY)
            && !oneIn(20);
    Payload payload =
        start.hasCompression() && !oneIn(3)
            ? Payload.drawCompressed(start.getCompression(), random)
            : Payload.draw(rule, isTame, random);
    Map<String, String> headers = new LinkedHashMap<>();
    headers.put(Headers.TASK, round.getTask());
    headers.put(Headers.ROUND, Long.toString(round.getRound()));
    if (rule == SimulatedRule.Q_FED_AVG && !oneIn(12)) {
      headers.put(Headers.METRICS, "{\"train_loss\": " + random.nextInt(8) / 2.0 + "}");
    }
    Map<String, String> version = new LinkedHashMap<>();
    if (start.hasAsync() || oneIn(100)) {
      at(tick - 1, () -> chooseVersion(newest(round).getRound(), version));
    } else if (!rule.isFcp() && oneIn(5)) {
      boolean isRight = oneIn(2);
      String other = Shelf.drawUpload(random).sha256();
      at(
          tick - 1,
          () -> version.put(Headers.BASE, isRight ? knownBase(round, start, other) : other));
    }
    headers.put(Headers.FORMAT, payload.format());
    headers.put(Headers.WEIGHT, weight());
    boolean isChunked = oneIn(3);
    boolean hasDigest = isChunked && oneIn(2);
    if (hasDigest && !hasFirstFormat && oneIn(2)) {
      headers.put(
          Headers.CRC32,
          "%08x".formatted(Hashing.crc32().hashBytes(payload.bytes().toByteArray()).asInt()));
    } else if (hasDigest) {
      headers.put(Headers.SHA256, payload.sha256());
    }
    Draft whole = new Draft(client, 0, payload.bytes().toByteArray(), headers);
    List<Draft> records =
        isChunked ? whole.chunks("u" + uploads++, random.nextInt(2, 4)) : List.of(whole);
    int partition = partition();
    addRecords(records, version, partition, tick);
    if (oneIn(8)) {
      addRecords(records, version, partition(), tick + random.nextInt(20));
    }
    if (hasDigest && oneIn(4)) {
      Draft chunk = records.get(random.nextInt(records.size()));
      byte[] tampered = chunk.value().clone();
      tampered[0] ^= 1;
      addRecords(
          List.of(new Draft(chunk.client(), 0, tampered, chunk.headers())),
          version,
          partition,
          tick);
    }
  }

  /** The newest result may still be on its way, and this one then turns out stale. */
  private String knownBase(Command round, Start start, String otherwise) {
    RoundModel newest =
        model.round(round.getTask(), model.newestRound(round.getTask(), round.getRound()));
    String base = start.getBase().length() == 64 ? start.getBase() : newest.newestResult();
    return base.isEmpty() ? otherwise : base;
  }

  /** A client of an asynchronous task sees which round is open when it begins to train. */
  private void chooseVersion(long open, Map<String, String> headers) {
    boolean isCurrent = !oneIn(6);
    headers.put(
        Headers.ROUND, isCurrent ? Headers.ROUND_CURRENT : Long.toString(open + random.nextInt(2)));
    if (!oneIn(isCurrent ? 30 : 2)) {
      int staleness =
          oneIn(2) ? 0 : oneIn(15) ? -1 : random.nextInt(RandomStarts.MAX_STALENESS + 2);
      headers.put(Headers.BASE, Long.toString(open - 1 - staleness));
    }
  }

  private void send(Draft record, Map<String, String> version, int partition) {
    Map<String, String> headers = new LinkedHashMap<>(record.headers());
    headers.putAll(version);
    rig.send(new Draft(record.client(), partition, record.value(), headers));
  }

  /** Each may be dropped, repeated, or overtaken by the next. */
  private void addRecords(
      List<Draft> records, Map<String, String> version, int partition, int tick) {
    for (Draft record : records) {
      for (int copies = oneIn(16) ? 0 : oneIn(10) ? 2 : 1; copies > 0; copies--) {
        at(tick + random.nextInt(oneIn(6) ? 40 : 12), () -> send(record, version, partition));
      }
    }
  }

  private String weight() {
    return switch (random.nextInt(40)) {
      case 0 -> "-1";
      case 1 -> "NaN";
      case 2 -> "1e16";
      case 3, 4 -> "0";
      default -> oneIn(2) ? "1" : Integer.toString(random.nextInt(2, 10));
    };
  }

  private void command(int tick, Command.Builder builder) {
    Command command = builder.build();
    at(tick, () -> write(command));
    if (oneIn(10)) {
      at(tick + random.nextInt(oneIn(2) ? 10 : 2 * ROUND_TICKS), () -> write(command));
    }
  }

  private void write(Command command) {
    byte[] key = command.getTask().getBytes(UTF_8);
    rig.broker().append(Topic.COMMANDS, 0, key, command.toByteArray(), List.of());
  }

  private void at(int tick, Runnable action) {
    writes.add(new Write(tick, action));
  }

  /** Mostly while the round is open. */
  private int around(int first) {
    return first + random.nextInt(-30, ROUND_TICKS + 15);
  }

  private String client() {
    return Integer.toString(random.nextInt(clients));
  }

  private int partition() {
    return random.nextInt(rig.broker().lanes());
  }

  private boolean oneIn(int odds) {
    return random.nextInt(odds) == 0;
  }
}
