package io.fedstream.gateway;

import static io.fedstream.gateway.TestGateway.model;
import static io.fedstream.gateway.TestGateway.start;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import io.fedstream.cli.render.Terminal;
import io.fedstream.client.Connection;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.gateway.access.Invitation;
import io.fedstream.gateway.access.Role;
import java.io.IOException;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The routes behind the page: the operator, invitations, progress and downloads by a form. */
@ExtendWith(SharedCluster.class)
class CoordinatorsIT {
  private static TestGateway gateway;

  private final String task = SharedCluster.newTask();
  private final String path = "tasks/" + task;
  private final String invitations = path + "/invitations";

  @BeforeAll
  static void serve(Connection kafka) {
    gateway = new TestGateway(kafka);
  }

  @AfterAll
  static void stop() {
    gateway.close();
  }

  @Test
  void theOperatorHasEveryTaskOnItsOwnGatewayAlone(Connection kafka) throws IOException {
    Api operator = gateway.operator();
    operator.command(task, start(1, 1, "")).is(200);
    operator.command(task + "-other", start(1, 1, "")).is(200);
    operator.post(path + "/commands", "{'task': 'another', 'round': 1, 'abort': {}}").is(403);
    operator.put(path + "/rounds/1/update", model(1, 1)).is(403);
    operator.get("tasks/" + "x".repeat(257) + "/state").is(400);
    operator.get(path + "-other/state").is(200);
    assertThat(operator.get("tasks").text()).contains(task + '"', task + "-other");
    assertThat(gateway.site(task, "a").get("tasks").text()).contains(task).doesNotContain("-other");

    Api lead = invited(operator, "{'client': 'lead', 'role': 'coordinator'}");
    assertThat(gateway.invitations().all()).noneMatch(Invitation::isOperator);
    Path log = Path.of(Terminal.logFile());
    assertThat(Files.exists(log) && Files.readString(log, ISO_8859_1).contains(operator.token()))
        .isFalse();
    try (TestGateway second = new TestGateway(kafka)) {
      operator.at(second.url()).get("token").is(401);
      lead.at(second.url()).get(invitations).is(200);
    }
    revoke(operator, "lead").is(200);
    lead.get("token").is(401);
    operator.post(path + "/commands", "{'round': 1, 'abort': {}}").is(200);
    operator.post(path + "-other/commands", "{'round': 1, 'abort': {}}").is(200);
  }

  @Test
  void whatACoordinatorMakesNeitherOutlastsNorExceedsIt() {
    Api lead = gateway.coordinator(task);
    gateway.as(task, "peer", Role.COORDINATOR);
    Api site = invited(lead, "{'client': 'a', 'expires': '3000d'}");
    assertThat(site.get("token").field("expires")).isEqualTo(lead.get("token").field("expires"));
    assertThat(lead.get(invitations).text()).contains("\"a\"").doesNotContain(site.token());
    lead.post(invitations, "{'client': 'twin', 'role': 'coordinator'}").is(403);
    lead.post(invitations, "{'client': 'a'}").is(409);
    revoke(lead, "peer").is(403);
    revoke(lead, "typo").is(404);

    var waiting = site.sendLater("GET", path + "?wait=300", BodyPublishers.noBody());
    gateway.awaitWaiting(1);
    gateway.invitations().revoke(task, "lead");
    assertThat(waiting.join().is(401).field("detail")).contains("revoked");
    site.get("token").is(401);
  }

  @Test
  void invitationsHaveLimits() {
    Api lead = gateway.coordinator(task);
    Map.of(
            "{}",
            "client id is missing",
            "{'client': 'a', 'role': 'root'}",
            "the role must be",
            "{'client': 'a', 'expires': '0s'}",
            "above 0",
            "{'client': 'a', 'task': 'another'}",
            "task",
            "{'client': '" + "x".repeat(257) + "'}",
            "the limit is 256")
        .forEach(
            (body, why) ->
                assertThat(lead.post(invitations, body).is(400).field("detail")).contains(why));
    lead.post(invitations, " ".repeat(5_000) + "{}").is(413);

    Invitation issuer = gateway.invitations().find(lead.token()).orElseThrow();
    for (int made = 0; made < 999; made++) {
      gateway.invitations().inviteFor(issuer, task, "old", Role.SITE, Duration.ZERO);
    }
    invited(lead, "{'client': 'last'}");
    assertThat(lead.post(invitations, "{'client': 'more'}").is(409).field("detail"))
        .contains("1000");
  }

  @Test
  void progressFollowsTheReceipts() {
    Api lead = gateway.coordinator(task);
    lead.command(task, start(1, 1, ", 'roster': ['a', 'b', 'c', 'd'], 'exclude': ['d']")).is(200);
    Api a = gateway.site(task, "a");
    Api b = gateway.site(task, "b");
    gateway.site(task, "stranger");
    String seen = lead.get(path + "/progress").field("version");
    assertThat(lead.get(path + "/progress?wait=0.01&seen=" + seen).field("version"))
        .isEqualTo(seen);
    var waiting =
        lead.sendLater("GET", path + "/progress?wait=300&seen=" + seen, BodyPublishers.noBody());
    gateway.awaitWaiting(1);
    a.put(path + "/rounds/1/update", model(1, 1)).is(200);
    assertThat(waiting.join().field("included")).isEqualTo("1");

    a.put(path + "/rounds/1/update", model(1, 2)).is(422);
    b.put(path + "/rounds/1/update", model(2, 1)).is(422);
    Api.Answer progress = lead.get(path + "/progress").is(200);
    assertThat(states(progress))
        .containsExactly(
            entry("b", "REJECTED"),
            entry("c", "WAITING"),
            entry("a", "SENT"),
            entry("d", "NOT_ADMITTED"),
            entry("stranger", "NOT_ADMITTED"));
    assertThat(progress.field("totalMissing")).isEqualTo("2");

    lead.post(path + "/commands", "{'round': 1, 'complete': {}}").is(200);
    a.get(path + "/rounds/1/result").is(200);
    assertThat(states(lead.get(path + "/progress"))).containsEntry("b", "IDLE");
    lead.command(task, start(2, 1, ", 'receipts': 'rejections'")).is(200);
    progress = lead.get(path + "/progress");
    assertThat(states(progress)).containsEntry("b", "UNKNOWN");
    assertThat(progress.text()).contains("WRONG_SHAPE");
    lead.post(path + "/commands", "{'round': 2, 'abort': {}}").is(200);
  }

  @Test
  void aFormDownloadsWhatItsTokenMayGet() throws Exception {
    Api lead = gateway.coordinator(task);
    Api site = gateway.site(task, "a");
    lead.command(task, start(1, 1, ", 'goal': 1")).is(200);
    site.put(path + "/rounds/1/update", model(1, 7)).is(200);

    String form = "filename=a%0D%0Ab+%22c&access_token=";
    HttpResponse<byte[]> file = postForm("/rounds/1/result", form + site.token());
    assertThat(file.body()).isEqualTo(model(1, 7));
    assertThat(file.headers().firstValue("Content-Disposition"))
        .contains("attachment; filename*=UTF-8''a%0D%0Ab%20%22c");
    assertThat(postForm("/history", form + site.token()).statusCode()).isEqualTo(403);
    assertThat(postForm("/history", form + "fs_guess").statusCode()).isEqualTo(401);
    assertThat(postForm("/history", "filename=x").statusCode()).isEqualTo(401);
    assertThat(postForm("/commands", form + lead.token()).statusCode()).isEqualTo(405);
  }

  private HttpResponse<byte[]> postForm(String part, String form) throws Exception {
    return HttpClient.newHttpClient()
        .send(
            HttpRequest.newBuilder(gateway.url().resolve("/v1/" + path + part))
                .header("Content-Type", "application/x-www-form-urlencoded")
                .POST(BodyPublishers.ofString(form))
                .build(),
            BodyHandlers.ofByteArray());
  }

  private Api invited(Api by, String body) {
    return new Api(gateway.url(), by.post(invitations, body).is(201).field("token"));
  }

  private Api.Answer revoke(Api by, String client) {
    return by.send("DELETE", invitations + "/" + client, BodyPublishers.noBody());
  }

  private static Map<String, String> states(Api.Answer progress) {
    Map<String, String> states = new LinkedHashMap<>();
    for (JsonElement element : progress.json().getAsJsonArray("sites")) {
      JsonObject site = element.getAsJsonObject();
      states.put(site.get("client").getAsString(), site.get("state").getAsString());
    }
    return states;
  }
}
