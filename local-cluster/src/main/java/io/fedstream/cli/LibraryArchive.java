package io.fedstream.cli;

import static java.io.OutputStream.nullOutputStream;

import com.google.common.collect.Lists;
import com.google.common.reflect.ClassPath;
import io.fedstream.cli.render.Terminal;
import io.fedstream.client.Connection;
import io.fedstream.client.broker.KafkaSettings;
import io.fedstream.proto.Manifest;
import io.fedstream.wire.Encoding;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.KafkaConsumer;

/**
 * A step of the build. It makes the JVM's archive of the library classes that short commands load,
 * which takes a second off each. The launcher runs without it too.
 */
public final class LibraryArchive {
  private static final Pattern KAFKA_CLIENT =
      Pattern.compile("org\\.apache\\.kafka\\.(clients|common)\\.(?!.*JsonConverter).*");

  private LibraryArchive() {}

  /** Takes the build's folder. With no argument it only loads the classes. */
  public static void main(String[] args) throws IOException, InterruptedException {
    if (args.length == 0) {
      loadClasses();
      return;
    }
    Path target = Path.of(args[0]);
    String libraries = Files.readString(target.resolve("classpath.txt")).strip();
    Path archive = target.resolve("libraries.jsa");
    Path origin = target.resolve("libraries.origin");
    String wanted = Runtime.version() + " " + System.getProperty("java.home") + " " + libraries;
    if (Files.exists(archive) && Files.exists(origin) && Files.readString(origin).equals(wanted)) {
      return;
    }
    Path list = target.resolve("libraries.classes");
    if (java(
            "-XX:DumpLoadedClassList=" + list,
            "-XX:TieredStopAtLevel=1",
            "-cp",
            System.getProperty("java.class.path"),
            LibraryArchive.class.getName())
        && java(
            "-Xshare:dump",
            "-XX:SharedClassListFile=" + list,
            "-XX:SharedArchiveFile=" + archive,
            "-cp",
            libraries)) {
      Files.writeString(origin, wanted);
    } else {
      Files.deleteIfExists(archive);
    }
  }

  /** It connects to nothing. */
  private static void loadClasses() throws IOException {
    Main.run(Terminal.redirected(nullOutputStream(), nullOutputStream()), "completion");
    Encoding.JSON.encode(Manifest.getDefaultInstance());
    new KafkaConsumer<>(KafkaSettings.consumer(Connection.to("127.0.0.1:9092"))).close();
    for (var found : ClassPath.from(LibraryArchive.class.getClassLoader()).getAllClasses()) {
      if (KAFKA_CLIENT.matcher(found.getName()).matches()) {
        try {
          var unused = found.load();
        } catch (NoClassDefFoundError optional) {
          // It needs a library that fedstream does without.
        }
      }
    }
  }

  private static boolean java(String... arguments) throws IOException, InterruptedException {
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    return new ProcessBuilder(Lists.asList(java, arguments))
            .redirectErrorStream(true)
            .redirectOutput(Redirect.DISCARD)
            .start()
            .waitFor()
        == 0;
  }
}
