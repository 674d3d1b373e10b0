package io.fedstream.round.simulation;

import io.fedstream.proto.Cause;
import io.fedstream.proto.TaskState;
import io.fedstream.round.harness.Seams;
import io.fedstream.round.lane.UpdateLog;
import io.fedstream.round.machine.Codec;
import io.fedstream.round.machine.LogRecord;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Signer;
import io.fedstream.round.machine.StateStore;
import io.fedstream.round.proto.Marker;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.SumsOrigin;
import io.fedstream.round.update.LaneInput;
import io.fedstream.wire.Encoding;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/** Deliberate bugs, put in through the harness's seams, each with the promise that it breaks. */
enum Bug implements Seams {
  RESCAN_SKIPS_RECORDS(Promise.JUDGED) {
    @Override
    public UpdateLog log(UpdateLog log) {
      return before(
          UpdateLog.class,
          log,
          "next",
          call -> call[1] = Math.min((long) call[1] + 1, (long) call[2]));
    }
  },

  REFOLD_KEEPS_THE_LOSER(Promise.ONCE) {
    @Override
    public Outbox outbox(String operator, Outbox out) {
      return changing(
          out,
          note ->
              note.hasRefold()
                  ? note.toBuilder()
                      .setRefold(note.getRefold().toBuilder().clearWithoutClients())
                      .build()
                  : note);
    }
  },

  SUMS_ARE_NOT_PUT_BACK(Promise.WHOLE) {
    @Override
    public StateStore state(String operator, StateStore state) {
      return laneSums(
          operator,
          state,
          sums ->
              call -> {
                Object stored = sums.get((String) call[0]);
                call[1] = stored == null ? call[1] : stored;
              });
    }
  },

  UNFINISHED_UPLOAD_GETS_NO_RECEIPT(Promise.WHOLE) {
    @Override
    public Outbox outbox(String operator, Outbox out) {
      return changing(
          out,
          note ->
              note.getJudgement().getReceipt().getCause() == Cause.INCOMPLETE
                  ? note.toBuilder()
                      .setJudgement(note.getJudgement().toBuilder().setAlreadyAnnounced(true))
                      .build()
                  : note);
    }
  },

  ORDER_OF_MERGING_DEPENDS_ON_THE_CLOCK(Promise.SAME_BYTES) {
    @Override
    public Outbox outbox(String operator, Outbox out) {
      return changing(
          out,
          note -> {
            if (!note.hasSliceVerdict()) {
              return note;
            }
            List<SumsOrigin> use = new ArrayList<>(note.getSliceVerdict().getUseList());
            Collections.rotate(use, (int) (out.nowMs() % 7));
            return note.toBuilder()
                .setSliceVerdict(note.getSliceVerdict().toBuilder().clearUse().addAllUse(use))
                .build();
          });
    }
  },

  LANE_KEEPS_SUMS_FOR_EACH_CLIENT(Promise.SMALL_STATE) {
    @Override
    public StateStore state(String operator, StateStore state) {
      int[] copies = {0};
      return laneSums(operator, state, sums -> call -> sums.put("copy " + copies[0]++, call[1]));
    }
  },

  ANY_SIGNATURE_WILL_DO(Promise.COMMANDS_ONLY) {
    @Override
    public Function<LogRecord, LaneInput> parser(Function<LogRecord, LaneInput> parser) {
      return record ->
          Signer.claimsSignature(record)
              ? new LaneInput.Signed(
                  record.partition(),
                  record.offset(),
                  record.timestampMs(),
                  Encoding.PROTOBUF.decode(record.value(), Marker.newBuilder()).build())
              : parser.apply(record);
    }
  },

  PUBLISHER_FORGETS_SPENT_BASES(Promise.ONCE) {
    @Override
    public StateStore state(String operator, StateStore state) {
      return beforePut(
          operator.equals("publish"), "spent-bases", state, table -> call -> call[0] = "");
    }
  },

  OPTIMISER_STATE_IS_NOT_CARRIED(Promise.WHOLE) {
    @Override
    public StateStore state(String operator, StateStore state) {
      return changingTask(state, TaskState.Builder::clearNewestState);
    }
  },

  STUDY_FORGETS_ITS_STANDING(Promise.WHOLE) {
    @Override
    public StateStore state(String operator, StateStore state) {
      return changingTask(state, TaskState.Builder::clearStudy);
    }
  },

  MERGE_WAITS_FOR_ONE_SUM_TOO_MANY(Promise.LIVENESS) {
    @Override
    public Outbox outbox(String operator, Outbox out) {
      return changing(
          out,
          note -> {
            Note.Builder changed = note.toBuilder();
            if (note.getSliceVerdict().getUseList().stream().anyMatch(SumsOrigin::getRefolded)) {
              int expected = note.getSliceVerdict().getExpectedSums();
              changed.getSliceVerdictBuilder().setExpectedSums(expected + 1);
            }
            return changed.build();
          });
    }
  };

  private final Promise breaks;

  Bug(Promise breaks) {
    this.breaks = breaks;
  }

  Promise breaks() {
    return breaks;
  }

  private static StateStore changingTask(
      StateStore state, UnaryOperator<TaskState.Builder> change) {
    return new StateStore() {
      @Override
      @SuppressWarnings("unchecked") // Only the cell's own values are put into it.
      public <T> Cell<T> cell(String name, Codec<T> codec) {
        return before(
            Cell.class,
            state.cell(name, codec),
            "set",
            call -> {
              if (call[0] instanceof TaskState task) {
                call[0] = change.apply(task.toBuilder()).build();
              }
            });
      }

      @Override
      public <T> Table<T> table(String name, Codec<T> codec) {
        return state.table(name, codec);
      }
    };
  }

  private static Outbox changing(Outbox out, UnaryOperator<Note> change) {
    return before(Outbox.class, out, "send", call -> call[0] = change.apply((Note) call[0]));
  }

  /** Runs something before each {@code put} into a lane's accumulators. */
  private static StateStore laneSums(
      String operator,
      StateStore state,
      Function<StateStore.Table<Object>, Consumer<Object[]>> beforePut) {
    return beforePut(operator.equals("lane"), "sums", state, beforePut);
  }

  private static StateStore beforePut(
      boolean applies,
      String tableName,
      StateStore state,
      Function<StateStore.Table<Object>, Consumer<Object[]>> beforePut) {
    return new StateStore() {
      @Override
      public <T> Cell<T> cell(String name, Codec<T> codec) {
        return state.cell(name, codec);
      }

      @Override
      @SuppressWarnings("unchecked") // Only the table's own values are put into it.
      public <T> Table<T> table(String name, Codec<T> codec) {
        Table<T> table = state.table(name, codec);
        return applies && name.equals(tableName)
            ? before(Table.class, table, "put", beforePut.apply((Table<Object>) table))
            : table;
      }
    };
  }

  /** The target, but {@code tamper} may change the arguments of one of its methods. */
  private static <T> T before(Class<T> type, T target, String method, Consumer<Object[]> tamper) {
    return type.cast(
        Proxy.newProxyInstance(
            type.getClassLoader(),
            new Class<?>[] {type},
            (proxy, called, arguments) -> {
              if (called.getName().equals(method)) {
                tamper.accept(arguments);
              }
              try {
                return called.invoke(target, arguments);
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            }));
  }
}
