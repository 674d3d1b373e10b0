package io.fedstream.client.broker;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class FreshValueTest {
  /** Each caller writes and then asks, as a request follows an invitation. */
  @Test
  void anAnswerCoversWhatItsCallerDidBefore() {
    AtomicLong written = new AtomicLong();
    FreshValue<Long> end =
        new FreshValue<>(
            () -> {
              long seen = written.get();
              LockSupport.parkNanos(1); // Lets the others write meanwhile.
              return seen;
            });
    List<CompletableFuture<Boolean>> callers =
        Stream.generate(
                () ->
                    CompletableFuture.supplyAsync(
                        () ->
                            IntStream.range(0, 500)
                                .allMatch(turn -> written.incrementAndGet() <= end.get()),
                        task -> new Thread(task).start()))
            .limit(8)
            .toList();
    assertThat(callers).allMatch(CompletableFuture::join);
  }
}
