package io.fedstream.demo;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.commons.io.IOUtils;
import org.apache.commons.io.function.Uncheck;

/** The UCI handwritten digits. digits-NOTICE.txt gives their credit, licence and layout. */
record Digits(List<Digit> training, List<Digit> test) {
  /** Fixed, so that accuracy is comparable between seeds and can be checked elsewhere. */
  static final int TEST_STRIDE = 4;

  static final int FULL_INK = 16;

  private static final String RESOURCE = "/io/fedstream/demo/digits.bin";

  static Digits load() {
    List<Digit> training = new ArrayList<>();
    List<Digit> test = new ArrayList<>();
    ByteBuffer bytes = ByteBuffer.wrap(Uncheck.get(() -> IOUtils.resourceToByteArray(RESOURCE)));
    for (int i = 0; bytes.hasRemaining(); i++) {
      (i % TEST_STRIDE == 0 ? test : training).add(next(bytes));
    }
    return new Digits(List.copyOf(training), List.copyOf(test));
  }

  private static Digit next(ByteBuffer bytes) {
    int label = bytes.get();
    float[] pixels = new float[Digit.PIXELS];
    for (int i = 0; i < pixels.length; i++) {
      pixels[i] = bytes.get() / (float) FULL_INK;
    }
    return new Digit(label, pixels);
  }
}
