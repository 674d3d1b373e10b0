package io.fedstream.cli.render;

import java.io.IOException;
import java.io.OutputStream;

/** Bytes that are written as they are made. */
@FunctionalInterface
public interface Content {
  void writeTo(OutputStream out) throws IOException;
}
