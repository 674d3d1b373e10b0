package io.fedstream.cli;

import io.fedstream.FedstreamException;
import io.fedstream.proto.Code;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Lets another thread stop a piece of work, without interrupting what comes before or after. */
public final class Interruptible {
  private @Nullable Thread worker;
  private @Nullable FedstreamException reason;

  /** Ctrl-C and SIGTERM interrupt the work. */
  public static <T> T untilSignal(Supplier<T> work) {
    Interruptible task = new Interruptible();
    try (Signals unused = new Signals(task::cancel)) {
      return task.run(work);
    }
  }

  /** Throws the reason for stopping, in place of whatever the interrupt caused. */
  public <T> T run(Supplier<T> work) {
    try {
      enter();
      return work.get();
    } catch (RuntimeException e) {
      throw reasonOr(e);
    } finally {
      leave();
    }
  }

  public void cancel() {
    stop(new FedstreamException(Code.CANCELLED, "the command was stopped"));
  }

  synchronized void stop(FedstreamException why) {
    if (reason == null) {
      reason = why;
      if (worker != null) {
        worker.interrupt();
      }
    }
  }

  private synchronized void enter() {
    if (reason != null) {
      throw reason;
    }
    worker = Thread.currentThread();
  }

  private synchronized void leave() {
    worker = null;
    Thread.interrupted();
  }

  private synchronized RuntimeException reasonOr(RuntimeException failure) {
    return reason == null ? failure : reason;
  }
}
