package io.fedstream.cli.round;

import io.fedstream.Text;
import io.fedstream.client.Coordinator;
import io.fedstream.client.Round;
import io.fedstream.proto.Code;
import java.util.Arrays;
import picocli.CommandLine.Command;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;

@Command(name = "close-client", description = "Shut out a client that has not been judged yet.")
final class CloseClientCommand extends RoundAction {
  @Option(names = "--client", required = true, paramLabel = "ID", description = "The client.")
  String client = "";

  @Option(
      names = "--code",
      paramLabel = "CODE",
      converter = CodeName.class,
      description =
          "A gRPC status. OK counts the client as discarded, others as failed. Default:"
              + " ${DEFAULT-VALUE}.")
  Code code = Code.CANCELLED;

  @Option(names = "--message", paramLabel = "TEXT", description = "The reason, for the record.")
  String message = "";

  @Override
  void actOn(Coordinator coordinator, Round round) {
    round.closeClient(client, code, message);
    terminal.print(round + " takes nothing more from client " + Text.quote(client));
  }

  /** The generated enum has one more constant, which is no code. */
  static final class CodeName implements ITypeConverter<Code> {
    @Override
    public Code convert(String name) {
      return Arrays.stream(Code.values())
          .filter(code -> code != Code.UNRECOGNIZED && code.name().equalsIgnoreCase(name.strip()))
          .findFirst()
          .orElseThrow(
              () ->
                  new TypeConversionException(
                      Text.quote(name) + " is not a gRPC status such as OK or CANCELLED"));
    }
  }
}
