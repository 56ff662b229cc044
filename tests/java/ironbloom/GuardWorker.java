package ironbloom;

import static java.nio.charset.StandardCharsets.UTF_8;

import ironbloom.harness.Client;
import ironbloom.harness.Client.Topology;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.URI;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** Java's worker for tests/python/test_guard_scenarios.py, which describes its arguments and its lines. */
public final class GuardWorker {
    private final String url;
    private final String table;
    private final Connection database;
    private final AtomicInteger scans = new AtomicInteger();

    private GuardWorker(URI address, String table) throws SQLException {
        this.url = "jdbc:%s://%s:%d%s?user=%s%s"
                .formatted(
                        address.getScheme(),
                        address.getHost(),
                        address.getPort(),
                        address.getPath(),
                        address.getUserInfo(),
                        address.getScheme().equals("postgresql") ? "&stringtype=unspecified" : "");
        this.table = table;
        this.database = DriverManager.getConnection(url);
    }

    public static void main(String[] arguments) throws Exception {
        var topology = Topology.valueOf(arguments[0].toUpperCase(Locale.ROOT));
        int port = Integer.parseInt(arguments[1].split("[:,]")[1]);
        var worker = new GuardWorker(URI.create(arguments[2]), arguments[3]);
        try (var connected = Client.valueOf(System.getProperty("client", "JEDIS_RESP3"))
                        .connect(topology, port);
                Guard guard = Guard.builder(connected.server(), worker.table)
                        .keys(worker::keys)
                        .capacity(100_000)
                        .every(seconds(arguments[4]))
                        .grace(seconds(arguments[5]))
                        .checks(Double.parseDouble(arguments[6]))
                        .build()) {
            System.out.println("ready");
            var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
            for (String line; (line = input.readLine()) != null; ) {
                System.out.println(worker.answer(guard, line.split("\t", -1)));
            }
        }
    }

    private static Duration seconds(String text) {
        return Duration.ofMillis(Math.round(1000 * Double.parseDouble(text)));
    }

    private Stream<Object> keys() throws SQLException {
        scans.incrementAndGet();
        try (Connection fresh = DriverManager.getConnection(url);
                var rows = fresh.createStatement().executeQuery("SELECT k FROM " + table)) {
            List<Object> keys = new ArrayList<>();
            while (rows.next()) {
                keys.add(rows.getObject(1));
            }
            return keys.stream();
        }
    }

    private Object answer(Guard guard, String[] words) throws Exception {
        return switch (words[0]) {
            case "ask" -> guard.ask(words[1]).name().toLowerCase(Locale.ROOT);
            case "get" -> get(guard, words[1]);
            case "write" -> write(guard, seconds(words[1]), words[2], words[3]);
            case "scans" -> scans;
            case "refill" -> {
                guard.refill();
                yield "ok";
            }
            default -> throw new IllegalArgumentException(words[0]);
        };
    }

    private String get(Guard guard, String wanted) throws SQLException {
        var wasAsked = new AtomicBoolean();
        Optional<String> row = guard.get(wanted, key -> {
            wasAsked.set(true);
            try (var query = database.prepareStatement("SELECT 1 FROM " + table + " WHERE k = ?")) {
                query.setString(1, key);
                return query.executeQuery().next() ? Optional.of("found") : Optional.empty();
            }
        });
        return row.orElse(wasAsked.get() ? "none" : "skipped");
    }

    private String write(Guard guard, Duration delay, String key, String sql) throws Exception {
        database.setAutoCommit(false);
        try (var statement = database.createStatement()) {
            statement.execute(sql);
            guard.adding(key, () -> {
                Thread.sleep(delay.toMillis());
                database.commit();
            });
            return "ok";
        } catch (FilterException failure) {
            database.rollback();
            return "failed";
        } finally {
            database.setAutoCommit(true);
        }
    }
}
