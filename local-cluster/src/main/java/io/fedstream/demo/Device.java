package io.fedstream.demo;

import io.fedstream.client.Turn;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;

/** A simulated client. Its images never leave it: it sends only the model that they trained. */
record Device(String id, List<Digit> images, Fault fault, Random random) {
  /** What a device does wrong in every round. */
  enum Fault {
    NONE,
    SENDS_NAN,
    SENDS_TWICE,
    /** Sign flipping. The update is finite and well formed, so only a rule can keep it out. */
    POISONS
  }

  static final int POISON_BOOST = 10;
  static final String METRIC = "accuracy";

  private static final int EPOCHS = 2;
  private static final float LEARNING_RATE = 0.05f;

  Network train(Network model) {
    // An infinite step makes training diverge, as it does on real devices.
    float rate = fault == Fault.SENDS_NAN ? Float.POSITIVE_INFINITY : LEARNING_RATE;
    Network trained = model.trainedOn(images, EPOCHS, rate, random);
    return fault == Fault.POISONS ? model.plus(-POISON_BOOST, trained.changeFrom(model)) : trained;
  }

  /** Scores the round's model on its own images, and trains it. Throws if the job rejects that. */
  void takePart(Turn turn, Consumer<Network> onSent) {
    Network model = Network.of(turn.model().orElseThrow().tensors());
    // The goal leaves it out, so whether its last score came in time would be a matter of luck.
    if (fault != Fault.SENDS_NAN) {
      turn.score(metricsOf(model), images.size());
    }
    if (turn.trains()) {
      Network trained = train(model);
      for (int copies = fault == Fault.SENDS_TWICE ? 2 : 1; copies > 0; copies--) {
        turn.send(trained.tensors(), images.size(), metricsOf(trained));
      }
      onSent.accept(trained);
    }
  }

  private Map<String, Double> metricsOf(Network model) {
    double accuracy = model.accuracy(images);
    double loss = model.loss(images);
    return Double.isFinite(loss)
        ? Map.of(METRIC, accuracy, "loss", loss)
        : Map.of(METRIC, accuracy);
  }
}
