package io.fedstream.flink;

import io.fedstream.FedstreamException;
import io.fedstream.kafka.Deployment;
import io.fedstream.round.machine.LogRecord;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.runtime.state.StateInitializationContext;

/**
 * Makes the submission take effect before its Sequencer opens. Only here is it certain whether the
 * job has state, and how much room a TaskManager has. The other subtasks wait for this as they
 * open, so a job that runs has its topics and has logged its settings.
 */
final class SequencerOperator extends MachineOperator<LaneKey, LogRecord> {
  private static final long serialVersionUID = 1L;

  private final Deployment deployment;

  SequencerOperator(Deployment deployment, MachineOperator.Factory<LogRecord> factory) {
    super(factory);
    this.deployment = deployment;
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    super.initializeState(context);
    // A scheduler may add subtasks.
    if (getRuntimeContext().getTaskInfo().getIndexOfThisSubtask() != 0) {
      return;
    }
    // A wrong file can be replaced while the job restarts. The refusals below are for good.
    var unused = deployment.secret().bytes();
    var environment = getContainingTask().getEnvironment();
    Configuration config = new Configuration(environment.getTaskManagerInfo().getConfiguration());
    config.addAll(environment.getJobConfiguration());
    try {
      deployment.begin(
          context.isRestored(),
          StateRoom.budget(config, environment.getTaskManagerInfo().getTmpWorkingDirectory()));
    } catch (FedstreamException e) {
      throw new SuppressRestartsException(e);
    }
  }
}
