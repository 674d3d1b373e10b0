package io.fedstream.gateway;

import static io.fedstream.gateway.TestGateway.model;
import static io.fedstream.gateway.TestGateway.start;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ObjectArrays;
import io.fedstream.cli.Run;
import io.fedstream.cli.render.Terminal;
import io.fedstream.client.Connection;
import io.fedstream.client.Coordinator;
import io.fedstream.cluster.LocalCluster;
import io.fedstream.cluster.SharedCluster;
import io.fedstream.gateway.access.Role;
import io.fedstream.tensor.Bytes;
import io.fedstream.wire.Sha256;
import java.io.IOException;
import java.net.Socket;
import java.net.http.HttpRequest.BodyPublishers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.yaml.snakeyaml.Yaml;

/** Who may do what, and what each is shown. */
@ExtendWith(SharedCluster.class)
class AccessIT {
  private static TestGateway gateway;

  private final String task = SharedCluster.newTask();
  private final String path = "tasks/" + task;

  @BeforeAll
  static void serve(Connection kafka) {
    gateway = new TestGateway(kafka);
  }

  @AfterAll
  static void stop() {
    gateway.close();
  }

  @Test
  @SuppressWarnings("unchecked")
  void everyRouteAdmitsExactlyTheRolesThatTheOpenApiFileLists() throws IOException {
    Api lead = gateway.coordinator(task);
    Api site = gateway.site(task, "a");
    lead.command(task, start(1, 1, ", 'goal': 1")).is(200);
    site.put(path + "/rounds/1/update", model(1, 1)).is(200);
    String digest = Sha256.of(site.get(path + "/rounds/1/result").is(200).response().body());
    // The site comes last, since it may delete the upload that the others try.
    Map<Role, Api> own = new TreeMap<>(Comparator.reverseOrder());
    List<Api> foreign = new ArrayList<>();
    for (Role role : Role.values()) {
      own.put(role, gateway.as(task, "a", role));
      foreign.add(gateway.as(task + "-other", "a", role));
    }
    Api revoked = gateway.site(task, "gone");
    gateway.invitations().revoke(task, "gone");
    Api expired =
        new Api(gateway.url(), gateway.invitations().invite(task, "a", Role.SITE, Duration.ZERO));

    Map<String, Object> file = new Yaml().load(Files.readString(Api.SPECIFICATION));
    Set<String> listed = new TreeSet<>();
    ((Map<String, Map<String, Object>>) file.get("paths"))
        .forEach(
            (template, operations) ->
                operations.forEach(
                    (verb, operation) -> {
                      if (verb.equals("parameters")) {
                        return;
                      }
                      String method = verb.toUpperCase(Locale.ROOT);
                      listed.add(method + " " + template.substring(1));
                      String upload = site.begin(0, "task", task, "round", 1);
                      String target =
                          template
                              .substring(1)
                              .replace("uploads/{id}", upload)
                              .replace("{task}", task)
                              .replace("{round}", "1")
                              .replace("{sha256}", digest)
                              .replace("{invitee}", "gone")
                              .replace("{client}", "a");
                      Function<Api, Api.Answer> attempt = api -> attempt(api, method, target);
                      for (Api stranger :
                          List.of(
                              new Api(gateway.url(), ""),
                              new Api(gateway.url(), "fs_guess"),
                              revoked,
                              expired)) {
                        assertThat(attempt.apply(stranger).is(401).header("WWW-Authenticate"))
                            .startsWith("Bearer");
                      }
                      if (!Set.of("/token", "/tasks").contains(template)
                          && !method.equals("OPTIONS")) {
                        foreign.forEach(api -> attempt.apply(api).is(403));
                      }
                      List<String> roles =
                          (List<String>) ((Map<String, Object>) operation).get("x-roles");
                      own.forEach(
                          (role, api) ->
                              assertThat(attempt.apply(api).status())
                                  .as("%s %s as a %s", method, template, role)
                                  .isIn(
                                      roles.contains(role.toString())
                                          ? template.endsWith("/best")
                                              ? List.of(409)
                                              : template.endsWith("/request")
                                                  ? List.of(404)
                                                  : List.of(200, 201, 204, 422)
                                          : List.of(403)));
                    }));
    assertThat(gateway.routes()).containsExactlyInAnyOrderElementsOf(listed);
  }

  @Test
  void aSiteLearnsNothingOfAnother() {
    Api lead = gateway.coordinator(task);
    Api site = gateway.site(task, "own");
    Api other = gateway.site(task, "hidden-site");
    String roster =
        ", 'roster': ['own', {'client': 'hidden-site', 'maxWeight': 987654}], 'exclude':"
            + " ['hidden-too']";
    lead.command(task, start(1, 1, roster)).is(200);
    other
        .put(
            path + "/rounds/1/update?weight=876543&metrics=" + Api.encode("{\"hidden\": 0.78125}"),
            model(2, 1))
        .is(422);
    other
        .put(
            path + "/rounds/1/update?weight=876543&metrics=" + Api.encode("{\"hidden\": 0.78125}"),
            model(1, 1))
        .is(200);
    site.put(path + "/rounds/1/update?weight=0&client=hidden-site", model(1, 1)).is(200);
    lead.command(task, "{\"round\": 1, \"complete\": {}}").is(200);
    site.get(path + "/rounds/1/result").is(200);
    lead.command(task, start(2, 1, "")).is(200);
    site.put(path + "/rounds/2/update", model(1, 1)).is(200);
    lead.command(task, "{\"round\": 2, \"abort\": {\"message\": \"hidden-site cheats\"}}").is(200);
    site.get(path + "/rounds/2/result").is(410);
    lead.command(task, start(3, 1, "")).is(200);

    for (String part :
        List.of("/state", "/rounds/1/manifest", "/rounds/2/manifest", "/rounds/2/result")) {
      assertThat(lead.get(path + part).text()).contains("hidden");
    }
    for (String part :
        List.of(
            "",
            "/state",
            "/rounds/1/manifest",
            "/rounds/2/manifest",
            "/rounds/2/result",
            "/rounds/1/receipt",
            "/rounds/2/receipt",
            "/rounds/1/receipts/own")) {
      assertThat(site.get(path + part).text())
          .as(part)
          .doesNotContain("hidden", "987654", "876543", "78125");
    }
    assertThat(site.get(path + "/rounds/1/manifest").json().getAsJsonArray("members"))
        .singleElement()
        .asString()
        .contains("own");
    site.get(path + "/rounds/2/receipt").is(422);
    gateway.site(task, "absent").get(path + "/rounds/2/receipt").is(404);
    site.get(path + "/rounds/1/receipts/hidden-site").is(403);
    site.head(other.begin(5, "task", task, "round", 3)).is(403);
    assertThat(gateway.as(task, "v", Role.VIEWER).get(path + "/history").text())
        .contains("\"round\":1,", "\"members\":2,", "0.78125")
        .doesNotContain("hidden-site");
  }

  @Test
  void aDigestOpensNoModelOfAnotherTask(Coordinator direct) {
    byte[] theirs = model(3, task.hashCode());
    String digest = direct.putModel(task + "-other", Bytes.wrap(theirs));
    Api lead = gateway.coordinator(task);
    lead.get(path + "/models/" + digest).is(404);
    for (String field : List.of("base", "state")) {
      lead.command(
              task, start(1, 3, ", '" + field + "': ' " + digest.toUpperCase(Locale.ROOT) + "'"))
          .is(403);
    }
    lead.command(task, "{\"task\": \"" + task + "-other\", \"round\": 1, \"abort\": {}}").is(403);

    assertThat(lead.put(path + "/models", theirs).is(200).field("sha256")).isEqualTo(digest);
    Api site = gateway.site(task, "a");
    site.get(path + "/models/" + digest).is(403);
    lead.command(task, start(1, 3, ", 'base': '" + digest + "'")).is(200);
    assertThat(site.get(path + "/model").is(200).response().body()).isEqualTo(theirs);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"a/b", "../../x", "..", ".", "100% +%2F;x=1?#", "two\r\nX-Lines: \\\"", "病院 é🏥"})
  void namesStayText(String name, Coordinator direct) {
    Api site = gateway.site(name, name);
    String own = "tasks/" + Api.encode(name);
    gateway.coordinator(name).command(name, start(1, 1, ", 'goal': 1")).is(200);
    assertThat(site.get(own).is(200).field("task")).isEqualTo(name);
    assertThat(site.put(own + "/rounds/1/update", model(1, 7)).is(200).field("client"))
        .isEqualTo(name);
    String upload = site.begin(0, "task", name, "round", 1);
    assertThat(site.get(upload + "/receipt").is(422).field("task")).isEqualTo(name);
    assertThat(direct.round(name, 1).awaitManifest().getMembers(0).getClient()).isEqualTo(name);
    try (Coordinator remote =
        new Coordinator(Connection.to(gateway.url().toString()).withToken(site.token()))) {
      assertThat(remote.round(name, 1).awaitResult().bytes().toArray()).isEqualTo(model(1, 7));
      assertThat(remote.round(name, 1).verdict(name).orElseThrow().getAccepted()).isTrue();
    }
  }

  @Test
  void revokingEndsWhatIsUnderWayOnEveryGateway(Connection kafka) throws IOException {
    Object[] who = {"--bootstrap", kafka.bootstrap(), "--task", task, "--client", "a"};
    Run invited = Run.fedstream(ObjectArrays.concat("invite", who)).assertSucceeded();
    assertThat(invited.out()).matches("fs_\\S{43}\n");
    assertThat(Run.fedstream("invites", "--bootstrap", kafka.bootstrap(), "--task", task).out())
        .contains("site 'a', until")
        .doesNotContain(invited.out().strip());
    try (TestGateway second = new TestGateway(kafka)) {
      Api site = new Api(second.url(), invited.out().strip());
      var waiting = site.sendLater("GET", path + "?wait=300", BodyPublishers.noBody());
      second.awaitWaiting(1);
      try (Socket sending =
          site.open("PUT", path + "/rounds/1/update", 2, Bytes.wrap(new byte[1]))) {
        assertThat(Run.fedstream(ObjectArrays.concat("revoke", who)).out())
            .contains("revoked 1 token");
        site.at(gateway.url()).get(path).is(401);
        assertThat(waiting.join().is(401).field("detail")).contains("revoked");
        sending.getOutputStream().write(0);
        assertThat(Api.statusLine(sending)).contains("401");
      }
    }
    assertThat(Run.fedstream("invites", "--bootstrap", kafka.bootstrap(), "--task", task).out())
        .isEmpty();
    assertThat(
            Run.fedstream(
                    "invites", "--bootstrap", kafka.bootstrap(), "--task", task, "--all", "--json")
                .json()
                .get("revoked")
                .getAsBoolean())
        .isTrue();
    Run.fedstream("revoke", "--bootstrap", kafka.bootstrap(), "--task", task, "--client", "typo")
        .assertRefused("never invited");
  }

  @Test
  void noLogOrTopicHoldsAToken(LocalCluster cluster) throws IOException {
    Api site = gateway.site(task, "a");
    site.get(path + "?access_token=" + site.token()).is(200);
    for (String broken :
        List.of(
            "Authorization : Bearer ",
            "Authorization: \0Bearer ",
            "Host: ",
            "X: " + "x".repeat(70_000))) {
      try (Socket socket = new Socket(site.url().getHost(), site.url().getPort())) {
        socket
            .getOutputStream()
            .write(
                ("GET /v1/token HTTP/1.1\r\nHost: a\r\n"
                        + broken
                        + site.token()
                        + "\r\nConnection: close\r\n\r\n")
                    .getBytes(UTF_8));
        assertThat(new String(socket.getInputStream().readAllBytes(), UTF_8))
            .startsWith("HTTP/1.1 4")
            .contains("application/problem+json")
            .doesNotContain(site.token());
      }
    }
    String stored =
        Files.readString(
            cluster.brokerFolder().resolve("fedstream.access-0/00000000000000000000.log"),
            ISO_8859_1);
    assertThat(stored.contains(Sha256.of(site.token().getBytes(UTF_8)))).isTrue();
    assertThat(stored.contains(site.token())).isFalse();
    Path log = Path.of(Terminal.logFile());
    assertThat(Files.exists(log) && Files.readString(log, ISO_8859_1).contains(site.token()))
        .isFalse();
  }

  private Api.Answer attempt(Api api, String method, String target) {
    return switch (method) {
      case "PUT" -> api.put(target, target.endsWith("/score") ? new byte[0] : model(1, 1));
      case "PATCH" -> api.patch(target, 0, BodyPublishers.noBody());
      case "POST" ->
          target.equals("uploads")
              ? api.create(0, "task", task, "round", 1)
              : api.post(
                  target,
                  target.endsWith("/invitations")
                      ? "{'client': 'new'}"
                      : "{'round': 1, 'status': {}}");
      default -> api.send(method, target, BodyPublishers.noBody());
    };
  }
}
