package io.fedstream.gateway.api;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import io.fedstream.FedstreamException;
import io.fedstream.Text;
import io.fedstream.gateway.access.Invitation;
import io.fedstream.gateway.access.Invitations;
import io.fedstream.gateway.access.Role;
import io.fedstream.gateway.http.Call;
import io.fedstream.gateway.http.Problem;
import io.fedstream.gateway.http.Reply;
import io.fedstream.gateway.http.Route;
import io.fedstream.gateway.proto.Invite;
import io.fedstream.proto.Code;
import io.fedstream.tensor.Spool;
import io.fedstream.wire.WrittenDuration;
import io.fedstream.wire.WrittenJson;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Lets a coordinator invite and revoke in its task. What it makes ends with its own token, and only
 * the operator has a say over coordinators.
 */
public final class InvitationRoutes {
  /** Ended ones count too, since Kafka and every gateway keep them. */
  private static final int MAX_PER_ISSUER = 1_000;

  private static final int MAX_BODY_BYTES = 4 << 10;

  private final Invitations invitations;

  public InvitationRoutes(Invitations invitations) {
    this.invitations = invitations;
  }

  public List<Route> routes() {
    return List.of(
        new Route("GET", "tasks/{task}/invitations", Route.COORDINATOR, call -> list(call).now()),
        new Route(
            "POST",
            "tasks/{task}/invitations",
            Route.COORDINATOR,
            call -> call.occupying(() -> invite(call, read(call))).now()),
        new Route(
            "DELETE",
            "tasks/{task}/invitations/{invitee}",
            Route.COORDINATOR,
            call -> call.occupying(() -> revoke(call)).now()));
  }

  private Reply list(Call call) {
    JsonArray list = new JsonArray();
    invitations
        .valid(call.task())
        .sorted(Comparator.comparing(Invitation::client).thenComparing(Invitation::created))
        .forEach(one -> list.add(one.toJson()));
    return Reply.json(200, list);
  }

  private static Invite read(Call call) {
    try (Spool spool = Spool.onHeap()) {
      byte[] json = call.body("the invitation", MAX_BODY_BYTES).readInto(spool).toArray();
      return WrittenJson.read(WrittenJson.text(json), Invite.newBuilder()).build();
    }
  }

  /** One at a time, so that each is counted before the next. */
  private synchronized Reply invite(Call call, Invite asked) {
    Role role = roleOf(asked);
    Duration lifetime = lifetimeOf(asked);
    requireSayOver(call, role);
    String issuer = call.caller().tokenHash();
    if (invitations.all().stream().filter(one -> one.issuer().equals(issuer)).count()
        >= MAX_PER_ISSUER) {
      throw Problem.conflict(
          "the token has made " + MAX_PER_ISSUER + " invitations, which is as many as one may");
    }
    // A second token would act in a site's name without the site ever noticing.
    if (tokensOf(call, asked.getClient()).findAny().isPresent()) {
      throw Problem.conflict(
          "client " + Text.quote(asked.getClient()) + " has a valid token: revoke that first");
    }
    String token =
        writing(
            () ->
                invitations.inviteFor(
                    call.caller(), call.task(), asked.getClient(), role, lifetime));
    JsonObject json = invitations.find(token).orElseThrow().toJson();
    json.addProperty("token", token);
    return Reply.json(201, json);
  }

  private Reply revoke(Call call) {
    String client = call.variable("invitee");
    tokensOf(call, client).forEach(one -> requireSayOver(call, one.role()));
    JsonObject json = new JsonObject();
    json.addProperty("revoked", writing(() -> invitations.revoke(call.task(), client)));
    return Reply.json(200, json);
  }

  private Stream<Invitation> tokensOf(Call call, String client) {
    return invitations.valid(call.task()).filter(one -> one.client().equals(client));
  }

  private static void requireSayOver(Call call, Role role) {
    if (role == Role.COORDINATOR && !call.caller().isOperator()) {
      throw Problem.forbidden("only the operator may invite or revoke a coordinator");
    }
  }

  private static Role roleOf(Invite asked) {
    return asked.getRole().isEmpty()
        ? Role.SITE
        : Role.named(asked.getRole())
            .orElseThrow(
                () ->
                    Problem.malformed(
                        "the role must be site, viewer, holder or coordinator, unlike "
                            + Text.quote(asked.getRole())));
  }

  private static Duration lifetimeOf(Invite asked) {
    return asked.getExpires().isEmpty()
        ? Invitation.DEFAULT_LIFETIME
        : WrittenDuration.parse(asked.getExpires())
            .filter(time -> time.compareTo(Duration.ZERO) > 0)
            .orElseThrow(
                () ->
                    Problem.malformed(
                        "expires must be a time above 0, such as 12h or 30d, unlike "
                            + Text.quote(asked.getExpires())));
  }

  /** On secured brokers a gateway may be allowed only to read the tokens, which is no outage. */
  private static <T> T writing(Supplier<T> work) {
    try {
      return work.get();
    } catch (FedstreamException e) {
      if (e.code() == Code.PERMISSION_DENIED) {
        throw Problem.forbidden(
            "Kafka does not let this gateway write tokens: ask its operator to run fedstream invite"
                + " or revoke");
      }
      throw e;
    }
  }
}
