package io.fedstream.gateway.access;

import com.google.gson.JsonObject;
import io.fedstream.gateway.proto.Grant;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;

/**
 * What a token stands for. Only its hash is known.
 *
 * @param issuer the hash of the token that made this one, or empty
 */
public record Invitation(
    String tokenHash,
    String task,
    String client,
    Role role,
    Instant created,
    Instant expires,
    boolean revoked,
    String issuer) {
  public static final Duration DEFAULT_LIFETIME = Duration.ofDays(365);

  /** No task has this name. */
  static final String EVERY_TASK = "";

  /** The operator is a coordinator of every task. */
  public boolean isOperator() {
    return task.equals(EVERY_TASK);
  }

  Invitation asRevoked() {
    return new Invitation(tokenHash, task, client, role, created, expires, true, issuer);
  }

  public boolean isValid(Instant now) {
    return !revoked && now.isBefore(expires);
  }

  /** Without the hash. */
  public JsonObject toJson() {
    JsonObject json = new JsonObject();
    json.addProperty("task", task);
    json.addProperty("client", client);
    json.addProperty("role", role.toString());
    json.addProperty("expires", expires.toString());
    return json;
  }

  static Optional<Invitation> of(String tokenHash, Grant grant) {
    return Role.named(grant.getRole())
        .filter(role -> !grant.getTask().equals(EVERY_TASK))
        .map(
            role ->
                new Invitation(
                    tokenHash,
                    grant.getTask(),
                    grant.getClient(),
                    role,
                    Instant.ofEpochMilli(grant.getCreatedMs()),
                    Instant.ofEpochMilli(grant.getExpiresMs()),
                    grant.getRevoked(),
                    grant.getIssuer()));
  }

  Grant.Builder toGrant() {
    return Grant.newBuilder()
        .setTask(task)
        .setClient(client)
        .setRole(role.toString())
        .setCreatedMs(created.toEpochMilli())
        .setExpiresMs(expires.toEpochMilli())
        .setRevoked(revoked)
        .setIssuer(issuer);
  }
}
