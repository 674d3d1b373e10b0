package io.fedstream.cli.access;

import io.fedstream.cli.ClusterCommand;
import io.fedstream.client.broker.Broker;
import io.fedstream.gateway.access.Invitations;
import io.fedstream.kafka.TopicSetup;
import io.fedstream.wire.Topic;
import java.util.List;

/** A command on the invitations. It needs Kafka and the job's topics, but no gateway. */
abstract class AccessCommand extends ClusterCommand {
  abstract void actOn(Invitations invitations);

  @Override
  public void run() {
    // A mistyped prefix must not get a topic of its own, with tokens that no gateway knows.
    try (Broker kafka = new Broker(connection())) {
      kafka.requireTopic(Topic.TASKS);
    }
    TopicSetup.prepareForGateway(broker.access(), List.of(Topic.ACCESS));
    try (Invitations invitations = new Invitations(connection())) {
      actOn(invitations);
    }
  }
}
