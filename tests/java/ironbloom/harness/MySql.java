package ironbloom.harness;

import static ironbloom.harness.Programs.HOST;

import java.io.IOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.Objects;

/** A real MySQL, with an empty database named test. MYSQLD is its program. */
public final class MySql implements AutoCloseable {
    public final int port = Programs.freePort();
    private final Process process;
    private Connection connection;

    public MySql() throws IOException, InterruptedException, SQLException {
        String program = Objects.requireNonNull(System.getenv("MYSQLD"), "run this test through scripts/test");
        Path folder = Programs.newFolder();
        String user = "--user=" + System.getProperty("user.name");
        String data = "--datadir=" + folder.resolve("data");
        Programs.run(program, "--no-defaults", user, data, "--initialize-insecure");
        process = Programs.start(
                folder,
                program,
                "--no-defaults",
                user,
                data,
                "--bind-address=" + HOST,
                "--port=" + port,
                "--socket=socket",
                "--mysqlx=0",
                "--skip-log-bin",
                "--performance-schema=0");
        String url = "jdbc:mysql://%s:%d/test?user=root&createDatabaseIfNotExist=true".formatted(HOST, port);
        Programs.waitUntil("MySQL starts", () -> (connection = DriverManager.getConnection(url)) != null);
    }

    public void execute(String sql) throws SQLException {
        try (var statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    /** How many SELECT statements it has run. */
    public long selects() throws SQLException {
        try (var statement = connection.createStatement();
                var row = statement.executeQuery("SHOW GLOBAL STATUS LIKE 'Com_select'")) {
            row.next();
            return row.getLong(2);
        }
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
