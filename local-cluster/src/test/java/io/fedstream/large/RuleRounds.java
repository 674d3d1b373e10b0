package io.fedstream.large;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.client.Sender;
import io.fedstream.client.Starts;
import io.fedstream.proto.Start;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.wire.Encoding;

/** Plays rounds of a {@link Model} under a rule that is given as the JSON of a Start. */
public record RuleRounds(
    Coordinator coordinator,
    Sender sender,
    String task,
    Model model,
    int clients,
    String settings) {
  public static final String MEDIAN = "{\"rule\": {\"median\": {}}}";
  public static final String KRUM = "{\"rule\": {\"krum\": {\"malicious\": 2}}}";
  public static final String FED_ADAM = "{\"rule\": {\"fedAdam\": {}}}";
  public static final String CLIPPED = "{\"privacy\": {\"clipNorm\": 1}}";

  /** Returns once the job has judged every update. Round 1 gets a base, if it needs one. */
  public Round fill(int number) {
    Start.Builder start = Starts.like(model.update(0));
    start.mergeFrom(Encoding.JSON.decode(settings.getBytes(UTF_8), Start.newBuilder()).build());
    if (number == 1 && RoundSpec.of(start.build()).needsBase()) {
      start.setBase(coordinator.putModel(task, model.bytes(clients)));
    }
    Round round = coordinator.start(task, number, start.build());
    for (int client = 0; client < clients; client++) {
      sender.send(round.update("clinic-" + client, model.bytes(client)));
    }
    sender.flush();
    assertThat(round.status().getNumInputsAggregatedAndIncluded()).isEqualTo(clients);
    return round;
  }

  /** Returns the seconds from Complete to the manifest. */
  public double finish(Round round) {
    long began = System.nanoTime();
    round.requestCompletion();
    assertThat(round.awaitManifest().getMembersCount()).isEqualTo(clients);
    return (System.nanoTime() - began) / 1e9;
  }
}
