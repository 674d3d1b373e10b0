package io.fedstream.gateway.api;

import com.google.common.base.Splitter;
import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import io.fedstream.client.broker.Broker;
import io.fedstream.client.broker.Deadline;
import io.fedstream.client.broker.Pool;
import io.fedstream.client.broker.Records;
import io.fedstream.client.broker.TopicReader;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.Reply;
import io.fedstream.gateway.http.Route;
import io.fedstream.gateway.http.Waiters;
import io.fedstream.proto.Event;
import io.fedstream.proto.Position;
import io.fedstream.wire.Topic;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.apache.kafka.common.TopicPartition;

/** Gives a coordinator its task's events, a page at a time. */
public final class EventRoutes implements AutoCloseable {
  private static final int PAGE_EVENTS = 1_000;
  private static final Duration PAGE_TIME = Duration.ofSeconds(5);
  private static final Duration FETCH = Duration.ofMillis(20);

  private record Subject(String task) {}

  private record Page(JsonArray events, Map<TopicPartition, Long> next, boolean isAtEnd) {}

  private final Broker broker;
  private final Pool<TopicReader> readers;
  private final Cache<String, Position> newest =
      CacheBuilder.newBuilder().expireAfterWrite(Duration.ofMinutes(10)).build();

  public EventRoutes(Broker broker, TaskFeed feed, Waiters waiters) {
    this.broker = broker;
    this.readers = new Pool<>(() -> TopicReader.seeking(broker, Topic.EVENTS), TopicReader::close);
    feed.events()
        .listen(
            record -> {
              newest.put(Records.key(record), Records.position(record));
              waiters.wake(new Subject(Records.key(record)));
            });
  }

  public List<Route> routes() {
    return List.of(new Route("GET", "tasks/{task}/events", Route.COORDINATOR, this::events));
  }

  @Override
  public void close() {
    readers.close();
  }

  private CompletableFuture<Reply> events(Call call) {
    Duration patience = call.patience(Duration.ZERO);
    Page page = read(call, cursor(call.query().getOrDefault("from", "start")));
    if (!page.events().isEmpty() || !page.isAtEnd()) {
      return reply(page).now();
    }
    return call.await(
            new Subject(call.task()),
            () ->
                Optional.ofNullable(newest.getIfPresent(call.task()))
                    .filter(event -> isUnread(event, page)),
            patience)
        .thenApply(news -> reply(news.isPresent() ? read(call, page.next()) : page));
  }

  private static boolean isUnread(Position event, Page page) {
    return page.next().entrySet().stream()
        .anyMatch(
            next ->
                next.getKey().partition() == event.getPartition()
                    && next.getValue() <= event.getOffset());
  }

  /** An offset for each partition, in their order. */
  private Map<TopicPartition, Long> cursor(String text) {
    if (text.equals("start") || text.equals("now")) {
      return text.equals("now")
          ? broker.endOffsets(Topic.EVENTS)
          : broker.startOffsets(Topic.EVENTS);
    }
    List<TopicPartition> partitions = broker.partitions(Topic.EVENTS);
    List<String> offsets = Splitter.on('.').splitToList(text);
    if (offsets.size() != partitions.size()
        || !offsets.stream().allMatch(offset -> offset.matches("[0-9]{1,18}"))) {
      throw Problem.malformed("from must be start, now, or the next of an earlier answer");
    }
    return partitions.stream()
        .collect(Collectors.toMap(p -> p, p -> Long.parseLong(offsets.get(p.partition()))));
  }

  private Page read(Call call, Map<TopicPartition, Long> from) {
    Map<TopicPartition, Long> ends = broker.endOffsets(Topic.EVENTS);
    JsonArray events = new JsonArray();
    if (TopicReader.hasReached(from, ends)) {
      return new Page(events, from, true);
    }
    return call.occupying(
        () ->
            readers.use(
                reader -> {
                  reader.seekTo(from);
                  Deadline deadline = new Deadline(PAGE_TIME);
                  do {
                    reader.poll(
                        FETCH,
                        record ->
                            Optional.of(record)
                                .filter(own -> Records.hasKey(own, call.task()))
                                .flatMap(own -> Records.decode(own, Event.getDefaultInstance()))
                                .ifPresent(event -> events.add(Reply.toJson(event))));
                  } while (events.size() < PAGE_EVENTS
                      && !deadline.passed()
                      && !TopicReader.hasReached(reader.positions(), ends));
                  return new Page(
                      events, reader.positions(), TopicReader.hasReached(reader.positions(), ends));
                }));
  }

  private static Reply reply(Page page) {
    JsonObject json = new JsonObject();
    json.add("events", page.events());
    json.addProperty(
        "next",
        page.next().entrySet().stream()
            .sorted(Comparator.comparing(next -> next.getKey().partition()))
            .map(next -> next.getValue().toString())
            .collect(Collectors.joining(".")));
    return Reply.json(200, json);
  }
}
