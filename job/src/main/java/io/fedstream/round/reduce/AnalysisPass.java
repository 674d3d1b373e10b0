package io.fedstream.round.reduce;

import io.fedstream.FedstreamException;
import io.fedstream.aggregate.analytics.Analysis;
import io.fedstream.aggregate.analytics.UnfitColumns;
import io.fedstream.proto.Abort;
import io.fedstream.proto.Receipt;
import io.fedstream.round.ledger.Members;
import io.fedstream.round.machine.Batches;
import io.fedstream.round.proto.Tables;
import io.fedstream.round.proto.Work;
import io.fedstream.round.shard.Pass;
import io.fedstream.round.shard.Shard;
import io.fedstream.tensor.Bytes;
import io.fedstream.tensor.Tensor;
import io.fedstream.wire.Chunk;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

/**
 * Runs a round's group-bys and quantiles over its members, in the order of the log. It sends
 * nothing before its end, so after a restore it begins again.
 */
final class AnalysisPass implements Pass {
  private final Shard shard;
  private final MemberReader reader;
  private final Analysis.Run run;
  private final Iterator<Integer> members;
  private final List<Receipt> overLimit = new ArrayList<>();
  private boolean isDone;

  AnalysisPass(Shard shard, Analysis analysis) {
    this.shard = shard;
    this.reader = new MemberReader(shard, /* inWindows= */ false);
    this.run = analysis.begin(shard.noise());
    this.members = MemberReader.adding(shard).iterator();
  }

  @Override
  public boolean isDone() {
    return isDone;
  }

  @Override
  public long step() {
    if (!members.hasNext()) {
      finish();
      return 0;
    }
    int index = members.next();
    try (MemberReader.Contents contents = reader.open(index)) {
      run.add(contents.layout().columns(contents.update()));
      return Chunk.BYTES / 16 + 16 * contents.update().size();
    } catch (UnfitColumns e) {
      overLimit.add(
          Members.rejection(
              shard.manifest(), reader.member(index), e.reason(), e.code(), e.getMessage()));
      return Chunk.BYTES;
    }
  }

  private void finish() {
    isDone = true;
    Batches.forEach(
        overLimit,
        batch -> {
          shard.toReceivers(Work.newBuilder().addAllRejections(batch));
          shard.toPublish(Work.newBuilder().addAllRejections(batch));
        });
    try {
      Analysis.Outcome outcome = run.finish();
      outcome.tensors().forEach(this::send);
      send(Tables.newBuilder().addAllWrapped(outcome.wrapped()));
    } catch (FedstreamException e) {
      // Reduce goes on, since an overflow of a dense sum is reported before this.
      send(
          Tables.newBuilder()
              .setFailure(Abort.newBuilder().setCode(e.code()).setMessage(e.getMessage())));
    }
  }

  private void send(String name, Tensor tensor) {
    Bytes content = tensor.content();
    send(
        Tables.newBuilder()
            .addColumns(
                Tables.Column.newBuilder()
                    .setName(name)
                    .setDtype(tensor.dtype().toString())
                    .addAllShape(tensor.shape().dimensions())
                    .setBytes(content.size())));
    for (long at = 0; at < content.size(); at += Batches.BYTES) {
      send(
          Tables.newBuilder()
              .addContent(
                  content.slice(at, Math.min(Batches.BYTES, content.size() - at)).toByteString()));
    }
  }

  private void send(Tables.Builder part) {
    shard.toPublish(Work.newBuilder().setTables(part));
  }
}
