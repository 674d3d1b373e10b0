package io.fedstream.cli;

import io.fedstream.cli.render.Terminal;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

/** What every command extends. {@link Main} and picocli set the fields before it runs. */
@SuppressWarnings("NullAway.Init")
public abstract class Subcommand implements Runnable {
  protected Terminal terminal;
  @Spec protected CommandSpec spec;
}
