package ironbloom;

import static org.junit.jupiter.api.Assertions.assertTrue;

import ironbloom.harness.Cluster;
import ironbloom.harness.Programs;
import ironbloom.harness.Redis;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The jar that scripts/package makes needs no library but the application's own client. */
class PackageTest {
    static List<String> javaBlocks(String page) throws IOException {
        return Pattern.compile("```java\n(.*?)```", Pattern.DOTALL)
                .matcher(Files.readString(Path.of(page)))
                .results()
                .map(block -> block.group(1))
                .toList();
    }

    @Test
    void theManualsExampleRuns() throws Exception {
        try (var redis = Redis.start()) {
            String example = javaBlocks("docs/java.md").get(0).replace("redis://localhost:6379", redis.url());
            assertRuns(example, libraries("jedis"));
        }
    }

    @Test
    void anOldJedisWorksOnACluster() throws Exception {
        try (var cluster = new Cluster()) {
            assertRuns("""
                    var server = Server.of(new JedisCluster(new HostAndPort("%s", %d)));
                    RedisFilter<String> seen = RedisFilter.bloom(server, "seen", 1000, 0.01);
                    seen.put("apple");
                    """.formatted(Programs.HOST, cluster.first.port), "target/java/oldest/jedis.jar");
        }
    }

    private static String libraries(String names) throws IOException {
        return Stream.of(Files.readString(Path.of("target/java/classpath")).split(File.pathSeparator))
                .filter(path -> path.matches(".*/(" + names + ")-[^/]*"))
                .collect(Collectors.joining(File.pathSeparator));
    }

    /** Compiles and runs statements that put an apple in the filter {@code seen}. */
    private static void assertRuns(String statements, String jedis) throws Exception {
        String jar = Objects.requireNonNull(System.getenv("IRONBLOOM_JAR"), "run this test through scripts/test");
        String needs = libraries("commons-pool2|slf4j-api|slf4j-nop|gson|json|redis-authx-core");
        Path source = Files.writeString(Programs.newFolder().resolve("Example.java"), """
                import ironbloom.*;
                import java.time.Duration;
                import java.util.*;
                import redis.clients.jedis.*;

                class Example {
                    public static void main(String[] arguments) {
                        %s
                        // As Spring does to its beans.
                        List.of(Server.class, RedisFilter.class, Guard.class).forEach(Class::getDeclaredMethods);
                        System.out.println(seen.mightContainEach(List.of("apple", "grape")));
                    }
                }
                """.formatted(statements));
        String classpath = String.join(File.pathSeparator, jar, jedis, needs);
        String printed = Programs.run(Programs.JAVA, "-XX:TieredStopAtLevel=1", "-cp", classpath, source);
        assertTrue(printed.endsWith("[true, false]\n"), printed);
    }
}
