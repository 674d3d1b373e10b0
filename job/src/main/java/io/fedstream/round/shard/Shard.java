package io.fedstream.round.shard;

import io.fedstream.aggregate.Recipe;
import io.fedstream.aggregate.privacy.Noise;
import io.fedstream.proto.Manifest;
import io.fedstream.round.machine.Outbox;
import io.fedstream.round.machine.Stage;
import io.fedstream.round.proto.Note;
import io.fedstream.round.proto.ShardState;
import io.fedstream.round.proto.Work;
import io.fedstream.round.spec.RoundSpec;
import io.fedstream.wire.Sha256;

/** What a {@link Pass} is given, and its way out. Usable only while its key is the current one. */
public final class Shard {
  /** Keys what a round without noise draws by chance, which anyone may then repeat. */
  private static final byte[] PUBLIC_KEY = {0};

  private final Stage stage;
  private final Work work;
  private final Division division;
  private final RoundSpec spec;
  private final Sources sources;
  private final Outbox out;
  private final ShardState.Builder state;

  Shard(Stage stage, ShardState state, Work work, Sources sources, Outbox out) {
    this.stage = stage;
    this.state = state.toBuilder();
    this.work = work;
    this.division = new Division(work.getShards());
    this.spec = RoundSpec.of(work.getManifest().getStart());
    this.sources = sources;
    this.out = out;
  }

  /** All that was sent to it. */
  public Work work() {
    return work;
  }

  /** Only a round that reads its members again has them here. */
  public Manifest manifest() {
    return work.getManifest();
  }

  public RoundSpec spec() {
    return spec;
  }

  /** A round with an FCP Configuration has none. */
  public Recipe recipe() {
    return spec.aggregation().recipe().orElseThrow();
  }

  public Division division() {
    return division;
  }

  public Sources sources() {
    return sources;
  }

  public boolean isFirst() {
    return state.getShard() == 0;
  }

  /** Where its share of this many things begins. */
  public int first(int total) {
    return Division.first(total, state.getShard(), division.count(stage));
  }

  public int end(int total) {
    return Division.first(total, state.getShard() + 1, division.count(stage));
  }

  /** 0 at first. It is checkpointed together with what the pass has sent. */
  public int cursor() {
    return state.getCursor();
  }

  public void moveCursor(int cursor) {
    state.setCursor(cursor);
  }

  /** A replay draws the same. Another round, Start or membership never does. */
  public Noise noise() {
    Manifest manifest = manifest();
    byte[] context =
        Manifest.newBuilder()
            .setTask(manifest.getTask())
            .setRound(manifest.getRound())
            .setMessage(Sha256.of(manifest.getStart()))
            .setStartedAtMs(manifest.getStartedAtMs())
            .setClosedAtMs(manifest.getClosedAtMs())
            .setBaseSha256(work.getBase().getSha256())
            .addAllMembers(manifest.getMembersList())
            .build()
            .toByteArray();
    return spec.isNoisy() ? sources.noise().apply(context) : Noise.of(PUBLIC_KEY, context);
  }

  /** A note for Publish, unless it is given an address. */
  public Note.Builder note() {
    return Stage.note(state.getTask(), state.getRound());
  }

  public void send(Note note) {
    out.send(note);
  }

  public void toPublish(Work.Builder part) {
    send(note().setWork(part).build());
  }

  public void toReceivers(Work.Builder part) {
    Work built = part.build();
    division.receivers(stage).forEach(to -> send(note().setTo(to).setWork(built).build()));
  }

  ShardState state() {
    return state.build();
  }
}
