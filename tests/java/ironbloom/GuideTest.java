package ironbloom;

import static ironbloom.harness.Programs.HOST;
import static ironbloom.harness.Programs.waitUntil;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ironbloom.harness.MySql;
import ironbloom.harness.Programs;
import ironbloom.harness.Redis;
import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import org.junit.jupiter.api.Test;

/** Runs the guide's Spring Boot program. scripts/test builds it outside the checkout, after {@code mvn install}. */
class GuideTest {
    final HttpClient http = HttpClient.newHttpClient();
    final int port = Programs.freePort();

    GuideTest() throws IOException {}

    @Test
    void noRowIsHiddenThroughACrashOfRedis() throws Exception {
        String jar = Objects.requireNonNull(System.getenv("SPRING_GUIDE"), "run this test through scripts/test");
        try (var redis = Redis.coexisting();
                var mysql = new MySql()) {
            mysql.execute(Files.readString(Path.of("docs/recipes/spring/src/main/resources/schema.sql")));
            mysql.execute("INSERT INTO users VALUES ('josé@a.example', 'José'), ('ann@a.example', 'Ann')");
            Process program = Programs.start(
                    Programs.newFolder(),
                    Programs.JAVA,
                    "-XX:TieredStopAtLevel=1",
                    "-XX:+UseSerialGC",
                    "-jar",
                    jar,
                    "--server.address=" + HOST,
                    "--server.port=" + port,
                    "--MYSQL_PORT=" + mysql.port,
                    "--REDIS_URL=" + redis.url());
            try {
                waitUntilFloodsMiss(mysql);
                assertEquals("José", find("JOSE@a.example").body());
                assertEquals(200, register("bob@a.example", "Bob"));
                assertEquals("Bob", find("bob@a.example").body());

                // It comes back with a snapshot that lacks the next row.
                redis.run("SAVE");
                assertEquals(200, register("eve@a.example", "Eve"));
                redis.crash();
                assertEquals("Ann", find("ann@a.example").body());
                assertEquals(500, register("refused@a.example", "Nobody"));
                redis.restart();

                waitUntil("the guard is back", () -> {
                    assertEquals("Eve", find("eve@a.example").body());
                    redis.run("DEL", "users::eve@a.example");
                    return redis.run("IBF.GUARD", "{users}:filter", "nobody")
                            .toString()
                            .contains("absent");
                });
                waitUntilFloodsMiss(mysql);
                assertEquals("Eve", find("Eve@a.example").body());
                assertEquals(404, find("refused@a.example").statusCode());
            } finally {
                program.destroyForcibly().waitFor();
            }
        }
    }

    @Test
    void theGuideShowsLinesOfTheProgram() throws IOException {
        String program = "";
        for (String name : new String[] {"Application", "Users"}) {
            program += Files.readString(Path.of("docs/recipes/spring/src/main/java/example", name + ".java"));
        }
        var shown = PackageTest.javaBlocks("docs/recipes/spring.md").stream()
                .flatMap(String::lines)
                .toList();
        assertTrue(shown.size() > 5);
        for (String line : shown) {
            assertTrue(program.contains(line.strip()), line);
        }
    }

    /** Of 50 lookups of absent keys, only the checks and a rare false positive may reach the database. */
    private void waitUntilFloodsMiss(MySql mysql) {
        waitUntil("absent keys stay away from the database", () -> {
            Thread.sleep(1000);
            long before = mysql.selects();
            for (int n = 0; n < 50; n++) {
                assertEquals(404, find("nobody" + n).statusCode());
            }
            return mysql.selects() - before <= 5;
        });
    }

    private HttpResponse<String> find(String email) throws Exception {
        return send("GET", email, "");
    }

    private int register(String email, String name) throws Exception {
        return send("POST", email, "&name=" + name).statusCode();
    }

    private HttpResponse<String> send(String method, String email, String rest) throws Exception {
        URI address = URI.create(
                "http://%s:%d/users?email=%s%s".formatted(HOST, port, URLEncoder.encode(email, UTF_8), rest));
        var request = HttpRequest.newBuilder(address).method(method, HttpRequest.BodyPublishers.noBody());
        return http.send(request.build(), HttpResponse.BodyHandlers.ofString());
    }
}
