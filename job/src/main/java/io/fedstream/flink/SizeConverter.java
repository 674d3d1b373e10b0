package io.fedstream.flink;

import io.fedstream.Text;
import org.apache.flink.configuration.MemorySize;
import picocli.CommandLine;

/** Reads a size as Flink's configuration spells it. */
public final class SizeConverter implements CommandLine.ITypeConverter<Long> {
  @Override
  public Long convert(String text) {
    try {
      return MemorySize.parseBytes(text);
    } catch (IllegalArgumentException e) {
      throw new CommandLine.TypeConversionException(
          Text.quote(text) + " is not a size, such as 512m or 4g");
    }
  }
}
