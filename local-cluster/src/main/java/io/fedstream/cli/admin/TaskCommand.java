package io.fedstream.cli.admin;

import picocli.CommandLine.Command;

@Command(
    name = "task",
    description = "List or delete a cluster's tasks.",
    synopsisSubcommandLabel = "COMMAND",
    subcommands = {TaskListCommand.class, TaskDeleteCommand.class})
public final class TaskCommand {}
