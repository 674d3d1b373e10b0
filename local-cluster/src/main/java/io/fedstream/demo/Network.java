package io.fedstream.demo;

import io.fedstream.format.Formats;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/**
 * A classifier of digits with one hidden ReLU layer. It never changes: training gives a new one.
 */
record Network(Layer hidden, Layer output) {
  private static final int HIDDEN_UNITS = 64;

  static Network random(Random random) {
    return new Network(
        Layer.random(Digit.PIXELS, HIDDEN_UNITS, random),
        Layer.random(HIDDEN_UNITS, Digit.LABELS, random));
  }

  static Network of(Map<String, Tensor> tensors) {
    return new Network(Layer.read("hidden", tensors), Layer.read("output", tensors));
  }

  Map<String, Tensor> tensors() {
    Map<String, Tensor> tensors = new LinkedHashMap<>();
    hidden.write("hidden", tensors);
    output.write("output", tensors);
    return tensors;
  }

  Bytes file() {
    return Bytes.wrap(Formats.SAFETENSORS.toBytes(tensors()));
  }

  Network changeFrom(Network base) {
    return plus(-1, base);
  }

  Network plus(float factor, Network other) {
    return new Network(hidden.plus(factor, other.hidden), output.plus(factor, other.output));
  }

  /** Stochastic gradient descent on the cross-entropy, one image at a time. */
  Network trainedOn(List<Digit> images, int epochs, float rate, Random random) {
    Network trained = new Network(hidden.copy(), output.copy());
    List<Digit> order = new ArrayList<>(images);
    for (int epoch = 0; epoch < epochs; epoch++) {
      Collections.shuffle(order, random);
      order.forEach(image -> trained.learn(image, rate));
    }
    return trained;
  }

  /** The share of these images that it reads correctly, from 0 to 1. */
  double accuracy(List<Digit> images) {
    long correct = images.stream().filter(image -> read(image) == image.label()).count();
    return (double) correct / images.size();
  }

  /** The mean cross-entropy. */
  double loss(List<Digit> images) {
    return images.stream()
        .mapToDouble(image -> -Math.log(softmax(output.forward(features(image)))[image.label()]))
        .average()
        .orElse(Double.NaN);
  }

  private int read(Digit image) {
    return largest(output.forward(features(image)));
  }

  private void learn(Digit image, float rate) {
    float[] features = features(image);
    float[] scoreGradient = softmax(output.forward(features));
    scoreGradient[image.label()] -= 1;
    float[] featureGradient = output.descend(features, scoreGradient, rate);
    for (int i = 0; i < features.length; i++) {
      featureGradient[i] = features[i] > 0 ? featureGradient[i] : 0;
    }
    hidden.descend(image.pixels(), featureGradient, rate);
  }

  private float[] features(Digit image) {
    float[] features = hidden.forward(image.pixels());
    for (int i = 0; i < features.length; i++) {
      features[i] = Math.max(0, features[i]);
    }
    return features;
  }

  private static float[] softmax(float[] scores) {
    float top = scores[largest(scores)];
    float[] shares = new float[scores.length];
    float total = 0;
    for (int i = 0; i < scores.length; i++) {
      shares[i] = (float) Math.exp(scores[i] - top);
      total += shares[i];
    }
    for (int i = 0; i < shares.length; i++) {
      shares[i] /= total;
    }
    return shares;
  }

  private static int largest(float[] values) {
    int largest = 0;
    for (int i = 1; i < values.length; i++) {
      largest = values[i] > values[largest] ? i : largest;
    }
    return largest;
  }
}
