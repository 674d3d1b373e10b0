package io.fedstream.cli.model;

import picocli.CommandLine.Command;

@Command(
    name = "model",
    description = "Upload a base model, or fetch one to train from.",
    synopsisSubcommandLabel = "COMMAND",
    subcommands = {ModelPutCommand.class, ModelGetCommand.class})
public final class ModelCommand {}
