package io.fedstream.interop;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;

/**
 * A virtual environment of the tests. It is made on first use, by {@code python3} or the
 * interpreter that {@code -Dpython} names, and kept until the requirements change.
 */
final class PythonEnvironment {
  private static final Path MODULE = Path.of("").toAbsolutePath();

  static final Path REPOSITORY = MODULE.getParent();
  static final Path EXAMPLES = REPOSITORY.resolve("examples");
  static final Path PROGRAMS = MODULE.resolve("src/test/python");

  private static final Path INSTALLER = MODULE.resolve("target/uv");
  private static final long TIMEOUT_MINUTES = 10;
  private static final PythonEnvironment MAIN = new PythonEnvironment("python", "requirements.txt");

  private final Path home;
  private final Path interpreter;
  private final Path requirements;
  private final List<String> pipOptions;

  /** The requirements file lies beside the test programs. */
  private PythonEnvironment(String name, String requirements, String... pipOptions) {
    this.home = MODULE.resolve("target").resolve(name);
    this.interpreter = home.resolve("bin/python");
    this.requirements = PROGRAMS.resolve(requirements);
    this.pipOptions = List.of(pipOptions);
  }

  /** Has what the package in {@code schemas/python} needs. */
  static PythonEnvironment client() {
    return new PythonEnvironment("python-client", "requirements-client.txt");
  }

  static PythonEnvironment flower(String release) {
    return new PythonEnvironment(
        "flower-" + release, "requirements-flower-" + release + ".txt", "--no-deps");
  }

  /** Like {@link #run}, in the environment that most tests share. */
  static String python(Path folder, Object... arguments) throws IOException, InterruptedException {
    return MAIN.run(folder, arguments);
  }

  /** Runs the interpreter in a folder and returns its stdout. Fails the test unless it exits 0. */
  String run(Path folder, Object... arguments) throws IOException, InterruptedException {
    install();
    return execute(folder, interpreter, arguments);
  }

  /** Runs uv, which installs several times faster than pip, and from one cache. */
  static void uv(Object... arguments) throws IOException, InterruptedException {
    Path uv = INSTALLER.resolve("bin/uv");
    synchronized (INSTALLER) {
      if (!Files.exists(uv)) {
        execute(MODULE, System.getProperty("python", "python3"), "-m", "venv", INSTALLER);
        execute(MODULE, INSTALLER.resolve("bin/pip"), "install", "--quiet", "uv");
      }
    }
    execute(INSTALLER, uv, arguments);
  }

  private synchronized void install() throws IOException, InterruptedException {
    Path installed = home.resolve("installed-requirements.txt");
    if (Files.exists(interpreter)
        && Files.exists(installed)
        && Files.mismatch(requirements, installed) == -1) {
      return;
    }
    System.out.println("Installing the Python packages into " + home);
    uv("venv", "--clear", "--python", INSTALLER.resolve("bin/python"), home);
    List<Object> pip =
        new ArrayList<>(List.of("pip", "install", "--python", interpreter, "-r", requirements));
    pip.addAll(pipOptions);
    uv(pip.toArray());
    Files.copy(requirements, installed, StandardCopyOption.REPLACE_EXISTING);
  }

  private static String execute(Path folder, Object program, Object... arguments)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(List.of(program.toString()));
    List.of(arguments).forEach(argument -> command.add(argument.toString()));
    Path stdout = Files.createTempFile("python", ".out");
    Path stderr = Files.createTempFile("python", ".err");
    ProcessBuilder builder =
        new ProcessBuilder(command)
            .directory(folder.toFile())
            .redirectOutput(stdout.toFile())
            .redirectError(stderr.toFile());
    builder.environment().put("PYTHONPATH", EXAMPLES.toString());
    // Compiling just what is imported, once, is far quicker than compiling all that is installed.
    builder.environment().put("PYTHONPYCACHEPREFIX", MODULE.resolve("target/bytecode").toString());
    builder.environment().remove("PYTHONDONTWRITEBYTECODE");
    builder.environment().put("FLWR_TELEMETRY_ENABLED", "0");
    builder.environment().put("OMP_NUM_THREADS", "1"); // Idle threads of NumPy spin.
    builder.environment().put("UV_SYSTEM_CERTS", "1");
    Process process = builder.start();
    try {
      String outcome =
          process.waitFor(TIMEOUT_MINUTES, MINUTES) ? "exit " + process.exitValue() : "timeout";
      String output = Files.readString(stdout);
      assertThat(outcome)
          .as("%s%n%s%s", command, output, Files.readString(stderr))
          .isEqualTo("exit 0");
      return output;
    } finally {
      process.destroyForcibly();
      Files.delete(stdout);
      Files.delete(stderr);
    }
  }
}
